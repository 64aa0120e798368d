"""The links in the Markdown files, and the pages that the source names, lead somewhere."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
INDEX = ROOT / "docs/index.md"
FOLDERS = (
    "benchmarks",
    "configs",
    "deploy",
    "docs",
    "examples",
    "models",
    "scripts",
    "streamsed",
    "support",
    "training",
)
BINARY = {".flac", ".npz", ".onnx", ".png", ".pyc"}
FILES = [
    path
    for path in [*ROOT.glob("*.md"), *(path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))]
    if path.is_file() and path.suffix not in BINARY and not path.name.startswith(".")
]


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def list_links(page):
    inline = [child for token in parse(page) for child in token.children or ()]
    links = [token.attrs.get("href") or token.attrs.get("src") for token in inline]
    return [link for link in links if link and not urlsplit(link).scheme]


def list_anchors(page):
    """As GitHub makes them of the headings."""
    tokens = parse(page)
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def follow(link, page):
    """The file that the link leads to, or None if that or its anchor is missing."""
    path, _, anchor = unquote(link).partition("#")
    target = (page.parent / path).resolve() if path else page
    return target if target.exists() and (not anchor or anchor in list_anchors(target)) else None


def test_every_relative_link_and_anchor_exists():
    links = [(page, link) for page in FILES if page.suffix == ".md" for link in list_links(page)]
    assert len(links) > 100
    assert not [f"{page.relative_to(ROOT)}: {link}" for page, link in links if not follow(link, page)]


def test_every_docs_path_that_a_file_names_exists():
    pattern = re.compile(r"(?<![\w/.])docs/[\w/-]+\.\w+(?:#[\w-]+)?")
    named = [(file, path) for file in FILES for path in pattern.findall(file.read_text(encoding="utf-8"))]
    assert [file for file, _ in named if file.suffix == ".py"]
    assert not [f"{file.relative_to(ROOT)}: {path}" for file, path in named if not follow(path, ROOT / "README.md")]


def test_the_index_lists_every_page():
    listed = {follow(link, INDEX) for link in list_links(INDEX)}
    assert set(INDEX.parent.rglob("*.md")) - listed == {INDEX}
