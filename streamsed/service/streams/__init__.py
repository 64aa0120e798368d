"""From sources to messages: a reader thread for each stream, and one thread that detects for all."""
