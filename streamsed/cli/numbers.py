"""A type for flags that take a number."""

import argparse
from collections.abc import Callable


def at_least(least: int, kind: type[int] | type[float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := kind(text)) < float("inf"):
            raise argparse.ArgumentTypeError(f"must be {least} or more")
        return value

    return number
