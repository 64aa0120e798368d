"""Finds recordings, scores them, and keeps sets of scores: what the commands that read files share."""
