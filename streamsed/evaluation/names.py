"""Matches the names in a label file with recordings, and its labels with a model's classes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from streamsed.errors import DataError
from streamsed.evaluation.cells import strip_extension
from streamsed.label_names import fold_case, spelling

Parts = tuple[str, ...]


def _as_written(name: str) -> Parts:
    return tuple(part for part in name.replace("\\", "/").split("/") if part not in ("", "."))


def _any_case(name: str) -> Parts:
    return _as_written(fold_case(name))


def _any_extension(name: str) -> Parts:
    return _any_case(strip_extension(name))


def _is_spelling_of(name: str, other: str) -> bool:
    """Whether they differ only in case, or in that one leaves out the extension."""
    return _any_case(name) in (_any_case(other), _any_extension(other)) or _any_extension(name) == _any_case(other)


def _make_finder(found: Iterable[str], parts_of: Callable[[str], Parts]) -> Callable[[str], list[str]]:
    """Looks up the found names that are a given name, or else end with it, or else are its longest ending."""
    whole, endings = defaultdict(list), defaultdict(list)
    for name in found:
        parts = parts_of(name)
        whole[parts].append(name)
        for start in range(1, len(parts)):
            endings[parts[start:]].append(name)

    def find(name: str) -> list[str]:
        parts = parts_of(name)
        shorter = (whole[parts[start:]] for start in range(1, len(parts)) if parts[start:] in whole)
        return whole.get(parts) or endings.get(parts) or next(shorter, [])

    return find


def match_files(names: Iterable[str], found: Collection[str]) -> dict[str, str]:
    """The found file that each name means, for the names that mean one. Leading folders, case and extension may differ.

    Two names get the same file only if they are two spellings of one name.
    """
    finders = [_make_finder(found, parts_of) for parts_of in (_as_written, _any_case, _any_extension)]
    fitting = {name: next(filter(None, (find(name) for find in finders)), []) for name in names}
    # A file that one name gives in full is not what another name, of a file that is absent, loosely means.
    owners = {files[0]: name for name, files in fitting.items() if files and _as_written(name) == _as_written(files[0])}
    matches: dict[str, str] = {}
    claims: dict[str, str] = {}
    for name, files in fitting.items():
        free = [file for file in files if _is_spelling_of(name, owners.get(file, name))]
        if len(free) > 1:
            raise DataError(f"{name} could be {free[0]} or {free[1]}: write its folder and extension too")
        if free:
            matches[name] = free[0]
            if not _is_spelling_of(name, rival := claims.setdefault(free[0], name)):
                raise DataError(f"both {rival} and {name} would be {free[0]}: give each its own recording")
    return matches


def match_classes(labels: Iterable[str], classes: Sequence[str], renamed: Mapping[str, str]) -> dict[str, str]:
    """What each label is called: as `renamed` says, then as it is spelled among `classes`, if it is one of them."""
    ours = {spelling(label): label for label in classes}
    theirs = {spelling(label): name for label, name in renamed.items()}
    names = {label: theirs.get(spelling(label), label) for label in labels}
    return {label: name if name in classes else ours.setdefault(spelling(name), name) for label, name in names.items()}


def some_of(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
