"""Which column of a label table holds what, in the layouts of DCASE, TUT, Audacity, Raven and `tag`."""

from collections.abc import Sequence

from streamsed.errors import DataError
from streamsed.evaluation.cells import column_key, is_time, quote
from streamsed.evaluation.tables import Columns

# Headings as `column_key` gives them. Where a table has several for one field, the first here is taken.
FILE_HEADINGS = (
    "filename",
    "file",
    "beginpath",
    "beginfile",
    "filepath",
    "path",
    "audiofile",
    "recording",
    "segmentid",
)
_HEADINGS = {
    "file": FILE_HEADINGS,
    "onset": ("onset", "eventonset", "onsettime", "begintime", "starttime", "start", "begin"),
    "offset": ("offset", "eventoffset", "offsettime", "endtime", "end", "stoptime", "stop"),
    "duration": ("duration", "deltatime"),
    "label": ("eventlabel", "label"),
    "selection": ("selection",),
    "file_offset": ("fileoffset",),
    "onset_reported": ("onsetreported",),
    "offset_reported": ("offsetreported",),
}
_OTHER_LABEL_HEADINGS = ("annotation", "class", "event", "sound", "species", "category", "tag")


def _find_column(keys: Sequence[str], headings: Sequence[str]) -> int | None:
    heading = next((heading for heading in headings if heading in keys), None)
    if heading is not None and keys.count(heading) > 1:
        raise DataError(f"two columns are named {heading!r}; rename or remove one")
    return None if heading is None else keys.index(heading)


def label_header(cells: Sequence[str], label_column: str | None) -> Columns | None:
    keys = [column_key(cell) for cell in cells]
    columns = {field: at for field, headings in _HEADINGS.items() if (at := _find_column(keys, headings)) is not None}
    if "onset" not in columns or not columns.keys() & {"offset", "duration"}:
        return None
    if label_column is not None or "label" not in columns:
        wanted = _OTHER_LABEL_HEADINGS if label_column is None else (column_key(label_column),)
        found = [at for at, key in enumerate(keys) if key in wanted]
        if len(found) != 1:
            cause = "cannot tell which column holds the labels"
            if label_column is not None:
                cause = f"{'several columns are' if found else 'no column is'} named {label_column!r}"
            others = [quote(cell) for at, cell in enumerate(cells) if at not in columns.values()]
            if not others and label_column is None:
                raise DataError("it has no column of labels; add one, headed event_label")
            raise DataError(f"{cause}; name one with --label-column: {', '.join(others) or 'there is none to choose'}")
        columns["label"] = found[0]
    return columns


def label_layout(cells: Sequence[str]) -> Columns | None:
    """The columns of a table without a header: `[file [scene]] onset offset label`, and in TUT's files more."""
    onset = next((at for at, cell in enumerate(cells[:3]) if is_time(cell)), None)
    if onset is None or len(cells) < onset + 2 or not is_time(cells[onset + 1]):
        return None
    if len(cells) > onset + 3 and onset < 2:
        return None  # decimal commas between commas, or spaces in a label between spaces
    columns = {"onset": onset, "offset": onset + 1, "label": onset + 2}
    return {"file": 0, **columns} if onset else columns


def duration_header(cells: Sequence[str]) -> Columns | None:
    keys = [column_key(cell) for cell in cells]
    file, duration = _find_column(keys, FILE_HEADINGS), _find_column(keys, ("duration", "length"))
    return None if file is None or duration is None else {"file": file, "duration": duration}


def duration_layout(cells: Sequence[str]) -> Columns | None:
    return {"file": 0, "duration": 1} if len(cells) == 2 and is_time(cells[1]) else None
