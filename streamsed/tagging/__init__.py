"""Finds the sounds in recordings: one file, or an archive on many cores or machines."""
