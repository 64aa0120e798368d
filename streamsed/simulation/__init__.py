"""Rooms, microphones and synthetic sounds, for `teach` and `train`."""
