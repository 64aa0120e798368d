"""Fuses several models into one, fitted to labelled recordings. It needs no torch."""
