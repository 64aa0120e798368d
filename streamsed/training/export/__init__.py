"""From a torch network to a model file."""
