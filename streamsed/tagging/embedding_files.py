"""Writes a recording's embeddings as NumPy's .npz, without holding them in memory."""

import shutil
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


class _SpooledArray:
    """Grows by rows in a temporary file, since the header that comes first holds their number."""

    def __init__(self, folder: Path, files: ExitStack) -> None:
        self._file = files.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        self._header: dict[str, Any] = {}
        self.rows = 0

    def add(self, rows: NDArray[Any]) -> None:
        self.rows += len(rows)
        self._header = {"descr": rows.dtype.str, "fortran_order": False, "shape": (self.rows, *rows.shape[1:])}
        self._file.write(rows.tobytes())

    def store(self, archive: zipfile.ZipFile, name: str) -> None:
        self._file.seek(0)
        with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
            np.lib.format.write_array_header_1_0(member, self._header)
            shutil.copyfileobj(self._file, member)


class EmbeddingWriter:
    """`embeddings` is (frames, units), and `edges` is (frames + 1,) seconds. `files` closes what it opens."""

    def __init__(self, folder: Path, files: ExitStack) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._edges, self._embeddings = _SpooledArray(folder, files), _SpooledArray(folder, files)

    def add(self, edges: NDArray[Any], embeddings: NDArray[Any]) -> None:
        self._edges.add(edges[1:] if self._edges.rows else edges)
        self._embeddings.add(embeddings)

    def write(self, path: Path) -> None:
        with zipfile.ZipFile(path, "w") as archive:
            self._edges.store(archive, "edges")
            self._embeddings.store(archive, "embeddings")
