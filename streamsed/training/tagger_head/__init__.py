"""Trains the head that streamsed ships for a known tagger, and fits how that tagger bears out a network."""
