"""Training tasks: what a network is given, its loss and its validation."""
