"""Fits a model's smoothing and thresholds to labelled recordings. It needs no torch."""
