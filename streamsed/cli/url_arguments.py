"""Keeps a URL out of the arguments that take none. As a path it would be shown, or made, with its password."""

import argparse
import os
import re
from collections.abc import Sequence

from streamsed.errors import UsageError

# By their `dest`: those that take a URL, and those that take any text.
TAKE_URLS = {"source", "stray", "cluster", "set", "description"}
_HIDDEN = "<URL>"
# With a scheme, or else with a login that has lost it: `rtsp:/me:secret@camera`, `me:secret@camera`.
_URL = re.compile(r"[A-Za-z][\w+.-]*://.*|(?:^|(?<==))[A-Za-z][\w+.-]+:[^@]*@.*", re.DOTALL)


def refuse_stray_urls(parser: argparse.ArgumentParser, argv: Sequence[str]) -> None:
    """Parses with every URL hidden, so that argparse's own errors repeat none either."""
    hidden = [word if os.path.lexists(word) else _URL.sub(_HIDDEN, word) for word in argv]
    if hidden == list(argv):
        return
    for name, value in vars(parser.parse_args(hidden)).items():
        if name not in TAKE_URLS and _HIDDEN in str(value):
            raise UsageError(
                f"`{name.replace('_', '-')}` cannot be a URL; give a file, or save a stream with `streamsed record`"
            )
