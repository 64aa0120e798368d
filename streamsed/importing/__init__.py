"""`import`: makes a model of someone else's tagger."""
