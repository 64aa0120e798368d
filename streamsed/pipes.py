"""Tells when the reader of a pipe has gone."""

import errno
import os
import stat
from typing import IO, Any


def is_closed_pipe(error: OSError, file: IO[Any]) -> bool:
    """Whether `error` can have come of that, on writing to `file`. Windows reports it as an invalid argument."""
    if isinstance(error, BrokenPipeError):
        return True
    try:
        return error.errno == errno.EINVAL and not error.filename and stat.S_ISFIFO(os.fstat(file.fileno()).st_mode)
    except (OSError, ValueError):  # it is no file of the system's
        return False
