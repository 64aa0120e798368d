"""Real-time sound event detection."""
