"""Training on a folder of the user's own recordings, with no recipe to write."""
