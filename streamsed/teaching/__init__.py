"""Adds a class to a model from a few recordings, without torch."""
