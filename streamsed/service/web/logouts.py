"""The logins that were ended before their time. They are stored, so that a restart does not bring them back."""

import json
import logging
import secrets
import time
from pathlib import Path

from streamsed.atomic import text_written_whole
from streamsed.errors import DataError

VERSION = 1
log = logging.getLogger(__name__)


class Logouts:
    def __init__(self, path: Path | None = None) -> None:
        self._path, self._ended = path, dict[str, int]()  # with the time at which each would have run out
        self._given: set[str] | None = None  # by this run: all that can be trusted, if the file cannot be read
        try:
            self._ended = dict(json.loads(path.read_bytes())["logins"]) if path and path.exists() else {}
        except (LookupError, OSError, TypeError, ValueError):
            log.warning("cannot read %s, so earlier logins are not taken; mend or delete it", path)
            self._given = set()

    def new_name(self) -> str:
        name = secrets.token_hex(8)
        if self._given is not None:
            self._given.add(name)
        return name

    def allows(self, login: str) -> bool:
        return login not in self._ended and (self._given is None or login.partition("-")[2] in self._given)

    def add(self, login: str, until: int) -> None:
        self._ended = {each: end for each, end in {**self._ended, login: until}.items() if end > time.time()}

    def save(self) -> None:
        """Waits for the disk."""
        try:
            if self._path and self._given is None:
                with text_written_whole(self._path) as file:
                    json.dump({"version": VERSION, "logins": self._ended}, file)
        except OSError as error:
            raise DataError(
                f"cannot write {self._path} ({error.strerror}); the login is ended until a restart"
            ) from None
