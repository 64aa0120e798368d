"""Turns the files, folders and wildcards that a user names into recordings with names of their own."""

import glob
import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from streamsed.atomic import LOCK_SUFFIX, PARTIAL_SUFFIX
from streamsed.audio.urls import is_url
from streamsed.errors import UsageError
from streamsed.fingerprints import change_stamp
from streamsed.label_names import as_file_name

# A file with one of these endings is expected to be a recording, so it is an error when it cannot be read.
MEDIA_SUFFIXES = re.compile(
    r"\.(3g2|3gp|3gpp|aac|ac3|aif|aifc|aiff|amr|ape|asf|au|avi|awb|bwf|caf|dav|dts|eac3|flac|flv|gsm|m2ts|m4a|m4b|m4v"
    r"|mka|mkv|mov|mp2|mp3|mp4|mpeg|mpg|mts|mxf|oga|ogg|ogv|opus|rf64|sph|spx|ts|tta|vob|w64|wav|wave|webm|wma|wmv|wv)",
    re.IGNORECASE,
)
# How the common containers begin, for recordings with another ending or none.
MEDIA_SIGNATURES = re.compile(
    rb"(RIFF|RF64|BW64)....(WAVE|AVI )|FORM....AIF|fLaC|OggS|ID3|caff|#!AMR|\x1a\x45\xdf\xa3"
    rb"|....ftyp(M4A|isom|mp4|qt|3gp)",
    re.DOTALL,
)
SYSTEM_FOLDERS = {"$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir"}
CLIP_NAME = re.compile(r"\d{5,}\.\d{3}_(.+)\.wav")
BOUT_CLIP_NAME = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_.+\.wav")
MANIFEST_SUFFIX = ".recordings.json"
RESUME_SUFFIX = ".streamsed-resume"
# Holds a note of digests for each output, so that workers on many machines need no lock. Ends in its format's version.
NOTES_FOLDER = ".streamsed-written-1"


@dataclass(frozen=True, slots=True)
class Recording:
    path: Path  # absolute
    name: str  # unique among the inputs: the path below the folder that holds them all
    size: int = 0
    stamp: str = ""  # changes when the file does
    named: bool = False  # by the user, as opposed to found in a folder
    skipped: str = ""  # why it is passed over
    error: str = ""  # why it cannot be read
    stem: str = ""  # what its outputs are called, below their folders


def absolute(path: str | os.PathLike[str]) -> Path:
    """Keeps links as they were typed, except where `..` follows one."""
    path = Path(path).absolute()
    return path.resolve() if ".." in path.parts else path


def note_path(folder: Path, name: str) -> Path:
    """Where it is noted that a command wrote the file of that name in an output folder."""
    return folder / NOTES_FOLDER / hashlib.sha256(os.fsencode(name)).hexdigest()[:32]


def common_folder(folders: Iterable[Path]) -> Path | None:
    """None if they are on several drives."""
    folders = set(folders)
    return Path(os.path.commonpath(folders)) if len({path.anchor for path in folders}) == 1 else None


def name_below(root: Path | None, path: Path) -> str:
    if root is None:
        parts = (re.sub(r"\W+", "_", path.anchor).strip("_"), *path.parts[1:])
    else:
        parts = path.parts[len(root.parts) :]
    return os.fsencode("/".join(parts) or ".").decode("utf-8", "backslashreplace")


class Inputs:
    """`exclude` holds the outputs, which must not be taken for inputs on the next run."""

    def __init__(self, arguments: Sequence[str | os.PathLike[str]], exclude: Sequence[Path] = ()) -> None:
        self._exclude = {str(absolute(path)) for path in exclude}
        self._starts = [start for argument in arguments for start in _expand(os.fspath(argument))]
        folders = (path if os.path.isdir(path) else path.parent for path, _ in self._starts)  # noqa: PTH112
        self.root = common_folder(folders)

    def __iter__(self) -> Iterator[tuple[int, Recording]]:
        """Each file, with the number of the argument that it came from, in the file system's own order."""
        for number, (path, named) in enumerate(self._starts):
            for recording in self._visit(path, named, ()):
                yield number, recording

    def reaches(self, folder: Path) -> bool:
        """Whether it is one of the folders to be searched, or lies in one."""
        return any(folder.is_relative_to(path) for path, _ in self._starts)

    def _visit(self, path: Path, named: bool, above: tuple[tuple[int, int], ...]) -> Iterator[Recording]:
        if _is_litter(path.name):
            return
        name = name_below(self.root, path)
        if not named and str(path) in self._exclude:
            yield Recording(path, name, skipped="an output of this command")
            return
        if not named and BOUT_CLIP_NAME.fullmatch(path.name) and note_path(path.parent, path.name).exists():
            yield Recording(path, name, skipped="a diary's clip")  # or its sound would count twice
            return
        expected = named or bool(MEDIA_SUFFIXES.fullmatch(path.suffix))
        try:
            status = path.stat()
            if not stat.S_ISDIR(status.st_mode):
                regular = stat.S_ISREG(status.st_mode)
                stamp = change_stamp(status) if regular else os.urandom(8).hex()
                is_audio = named or (regular and (expected or _begins_as_media(path)))
                yield Recording(path, name, status.st_size, stamp, named, "" if is_audio else "not audio")
            elif not named and (path.name.startswith(".") or path.name in SYSTEM_FOLDERS):
                yield Recording(path, name, skipped="a hidden or system folder")
            elif (identity := (status.st_dev, status.st_ino)) in above and status.st_ino:
                yield Recording(path, name, skipped="a link to a folder above it")
            else:
                expected = True
                with os.scandir(path) as entries:
                    for entry in entries:
                        yield from self._visit(Path(entry.path), False, (*above, identity))
        except OSError as error:
            cause = "no such file or folder; check the path" if isinstance(error, FileNotFoundError) else None
            cause = cause or f"{error.strerror}; check that this user can read it"
            yield Recording(path, name, error=cause) if expected else Recording(path, name, skipped=cause)


def _expand(argument: str) -> list[tuple[Path, bool]]:
    """Paths, and whether each was named. Windows' shells leave wildcards to the program."""
    if not os.path.lexists(argument):
        if is_url(argument) or argument == "-":  # a URL may hold a password, so it is not shown
            raise UsageError("this command reads files; save a URL or a pipe with `streamsed record`, or use `listen`")
        # Brackets are common in names, and no wildcard on Windows.
        matches = sorted(glob.glob(argument.replace("[", "[[]"), recursive=True))  # noqa: PTH207
        if matches:
            return [(absolute(match), False) for match in matches]
    return [(absolute(argument), True)]


def holds_recordings(folder: Path) -> bool:
    """Other than the clips that `tag` cuts."""
    names = (name for _, _, names in os.walk(folder) for name in names if not _is_litter(name))
    return any(MEDIA_SUFFIXES.fullmatch(Path(name).suffix) and not _is_clip(name) for name in names)


def _is_clip(name: str) -> bool:
    match = CLIP_NAME.fullmatch(name)
    return match is not None and match[1] == as_file_name(match[1])


def _is_litter(name: str) -> bool:
    return (
        name.startswith("._")
        or name.endswith((PARTIAL_SUFFIX, LOCK_SUFFIX, NOTES_FOLDER, MANIFEST_SUFFIX))
        or RESUME_SUFFIX in name
    )


def _begins_as_media(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(MEDIA_SIGNATURES.match(file.read(16)))


def find_recordings(arguments: Sequence[str | os.PathLike[str]]) -> list[Recording]:
    """All that `tag` would try to read, by name."""
    found = {recording.name: recording for _, recording in Inputs(arguments) if not recording.skipped}
    return [found[name] for name in sorted(found)]
