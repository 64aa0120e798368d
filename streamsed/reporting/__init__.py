"""`report`: bouts, counts by local hour and day, and the noise diary."""
