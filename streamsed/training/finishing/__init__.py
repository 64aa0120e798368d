"""What follows training: export, tuning and measuring."""
