"""One thin module per command, imported only when it runs."""
