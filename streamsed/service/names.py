"""Names of streams and labels, in any script."""

import unicodedata
from collections.abc import Collection

from streamsed.label_names import JOINERS


def printable(name: str) -> str:
    return "".join(each if each.isprintable() or each in JOINERS else "_" for each in name)


def composed(name: str) -> str:
    """The same whether an accent was typed as part of its letter or after it."""
    return unicodedata.normalize("NFC", name)


def as_known(name: str, known: Collection[str]) -> str:
    """The known name that reads the same, if there is one."""
    return name if name in known else next((each for each in known if composed(each) == composed(name)), name)
