"""From samples to events, with no device, socket, thread or clock."""
