"""Training's progress goes to stderr."""

from rich.console import Console

CONSOLE = Console(stderr=True)
