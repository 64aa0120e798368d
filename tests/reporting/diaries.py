"""Writes tables as `tag` does, runs `report`, and reads what it wrote."""

import re
from datetime import datetime
from html.parser import HTMLParser
from zoneinfo import ZoneInfo

from streamsed.cli.main import main
from streamsed.detection.events import Event
from streamsed.recordings.inputs import Recording
from streamsed.recordings.manifest import Entry, Method, manifest_path, write_manifest
from streamsed.tagging.job import Outcome, Status
from streamsed.tagging.tables import TABLES, TableLayout
from tests.tagging.commands import rows

LONDON = ZoneInfo("Europe/London")
METHOD = Method("home", {"dog": 0.625, "siren": 0.5, "cat": 0.75})


def event(onset, offset, label="dog", lafmax=-20.0, unit="dBFS"):
    return Event(label, onset, offset, 0.9, -10.0, False, lafmax - 5, lafmax, lafmax - 30, unit)


def write_table(path, recordings, manifest=True):
    """`recordings` has each one's start with its offset from UTC, its hours and its events, by name."""
    entries = []
    with path.open("w", encoding="utf-8", newline="") as file:
        table = TABLES[path.suffix[1:]](file, TableLayout(0, 0, 16_000, None, LONDON))
        for name, (start, hours, events) in recordings.items():
            start, own = start and datetime.fromisoformat(start).timestamp(), path.parent / name
            table.add(Recording(own, name), Outcome(Status.OK, "", events, 3600 * hours, 16_000, start))
            entries.append(Entry(name, own, start, 3600 * hours, [], len(events), METHOD))
    if manifest:
        with manifest_path(path).open("w") as file:
            write_manifest(file, path.parent, str(LONDON), entries)
    return path


class Page(HTMLParser):
    """Has the text, the tags and links, each table's rows under the heading before it, and the chart's hours."""

    def __init__(self, html):
        super().__init__()
        self.html, self.text, self.tags, self.links, self.tables = html, "", set(), [], {}
        self._cell, self._heading, self._in_heading = None, "", False
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag in ("h2", "h3"):
            self._heading, self._in_heading = "", True
        elif tag == "a":
            self.links.append(dict(attributes)["href"])
        elif tag == "tr":
            self.tables.setdefault(self._heading, []).append([])
        elif tag in ("td", "th"):
            self._cell = ""

    def handle_endtag(self, tag):
        self._in_heading = False
        if tag in ("td", "th"):
            self.tables[self._heading][-1].append(self._cell.strip())
            self._cell = None

    def handle_data(self, data):
        self.text += data
        self._heading += data if self._in_heading else ""
        self._cell = None if self._cell is None else self._cell + data

    def chart_row(self, day):
        """A character for each hour: / not recorded, ~ in part, . quiet, - skipped, or else its shade."""
        row = re.search(rf'<text class="day"[^>]*>{day}</text>(.*?)</g>', self.html, re.DOTALL)[1]
        marks = ""
        for cell in row.split('<rect class="s')[1:]:
            missing = re.search(r'"missing".*? width="([\d.]+)"', cell)
            if "\N{EN DASH}" in cell:
                marks += "-"
                continue
            marks += cell[0] if cell[0] != "0" else "." if not missing else "/" if float(missing[1]) == 27 else "~"
        return marks


def make_page(folder, *arguments):
    assert main(["report", "--out", str(folder / "diary.html"), *map(str, arguments)]) == 0
    return Page((folder / "diary.html").read_text("utf-8"))


def list_bouts(folder, *arguments):
    assert main(["report", "--out", str(folder / "bouts.csv"), *map(str, arguments)]) == 0
    return rows((folder / "bouts.csv").read_bytes().decode())
