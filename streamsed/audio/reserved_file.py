"""A file that takes its room on the disk before it needs it, so that it can be finished on a disk that is full."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from streamsed.atomic import is_device, written_whole


class ReservedFile:
    """For FFmpeg to write to, after the first `reserve`. An exception cannot pass through FFmpeg, so it is kept."""

    def __init__(self, path: Path) -> None:
        self.failure: OSError | None = None
        self._path, self._is_device = path, is_device(path)
        self._file: FileIO | None = None
        self._position = self._end = self._reserved = 0

    def reserve(self, size: int) -> None:
        """Makes room for that many more bytes. An earlier file is replaced only once there is some."""
        with self._keeping_failure():
            if self._is_device:
                self._file = self._file or FileIO(self._path, "w")
            elif self._file is None:
                if self._path.exists():
                    FileIO(self._path, "r+").close()  # its mode is kept, so one that is read-only must fail first
                with written_whole(self._path) as partial:
                    partial.write_bytes(bytes(size))
                self._file = FileIO(self._path, "r+")
            else:
                self._write_at(self._reserved, bytes(max(0, self._end + size - self._reserved)))
            self._reserved = max(self._reserved, self._end + size)

    def write(self, data: bytes) -> int:
        with self._keeping_failure():
            self._write_at(self._position, data)
            # Nothing counts that comes after a write that failed.
            if self._position <= self._end:
                self._end = max(self._end, self._position + len(data))
        self._position += len(data)
        return len(data)

    def seekable(self) -> bool:
        return not self._is_device

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._end}[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def finish(self) -> None:
        """Gives back the room that was not used."""
        assert self._file
        with self._keeping_failure(), self._file:
            if not self._is_device:
                self._file.truncate(self._end)

    def _write_at(self, position: int, data: bytes) -> None:
        assert self._file
        if not self._is_device:
            self._file.seek(position)
        while data:
            data = data[self._file.write(data) :]

    @contextmanager
    def _keeping_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error
