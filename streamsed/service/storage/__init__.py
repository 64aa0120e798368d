"""What is kept on disk: the history of events, and clips."""
