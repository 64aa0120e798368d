"""Reads YAML settings and recipes into checked objects, naming the key at fault.

A settings file holds secrets, so no message here quotes a value.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import yaml
from pydantic import TypeAdapter, ValidationError

from streamsed.errors import SettingsError

MAX_MEGABYTES = 1
MAX_VALUES = 100_000
MAX_DEPTH = 50
_CHARACTERS_PER_VALUE = 100
_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)(?::-([^{}]*))?\}")
_MESSAGES = {
    "extra_forbidden": "no such setting; check its spelling and indentation",
    "dict_type": "must hold lines of `key: value`",
    "model_type": "must hold lines of `key: value`",
    "float_parsing": "must be a plain number with no unit, as in 0.5 or 1000",
    "int_parsing": "must be a plain whole number with no unit, as in 1000",
}


class _OverLimitError(yaml.MarkedYAMLError):
    pass


class _Extent(NamedTuple):
    values: int
    depth: int


class _Loader(yaml.SafeLoader):
    """Measures each node with its aliases written out, before anything is built of it."""

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._extents: dict[yaml.Node, _Extent] = {}
        self._depth = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        mark, is_alias = self.peek_event().start_mark, self.check_event(yaml.AliasEvent)  # type: ignore[no-untyped-call]
        too_deep = _OverLimitError(problem=f"it is nested over {MAX_DEPTH} deep, or within itself", problem_mark=mark)
        if self._depth >= MAX_DEPTH:
            raise too_deep
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if not is_alias:
            self._extents[node] = self._measure(node)
        if node not in self._extents or self._depth + self._extents[node].depth > MAX_DEPTH:
            raise too_deep
        if max(len(self._extents), self._extents[node].values) > MAX_VALUES:
            problem = f"it has over {MAX_VALUES:,} values, counting those that aliases repeat"
            raise _OverLimitError(problem=problem, problem_mark=mark)
        return node

    def _measure(self, node: yaml.Node) -> _Extent:
        if isinstance(node, yaml.ScalarNode):
            return _Extent(1 + len(node.value) // _CHARACTERS_PER_VALUE, 1)
        parts = node.value
        if isinstance(node, yaml.MappingNode):
            _check_keys([key for key, _ in node.value])
            parts = [part for pair in node.value for part in pair]
        within = [self._extents[part] for part in parts]
        return _Extent(1 + sum(each.values for each in within), 1 + max((each.depth for each in within), default=0))

    def get_single_node(self) -> yaml.Node | None:
        try:
            return super().get_single_node()
        except (ValueError, OverflowError):
            raise yaml.MarkedYAMLError(problem="a \\U escape is no character", problem_mark=self.get_mark()) from None

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, OverflowError):  # how PyYAML takes 2024-13-01 or `!!int a`
            problem = f"a value is no proper {node.tag.rpartition(':')[2]}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None


def _check_keys(keys: Sequence[yaml.Node]) -> None:
    """PyYAML would forget the first of two that are the same."""
    seen = set()
    for key in keys:
        if not isinstance(key, yaml.ScalarNode):
            raise yaml.MarkedYAMLError(problem="a key is in brackets or braces", problem_mark=key.start_mark)
        if key.value in seen:
            problem = f"the key `{_dotted((key.value,))}` comes twice"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        seen.add(key.value)


class _TextLoader(_Loader):
    """Leaves values as they were typed. YAML's own rules make 83 of the password 0123, and False of the name `no`."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_yaml(path: Path, as_text: bool = False) -> dict[str, Any]:
    """With `as_text`, numbers and truth values are left for `checked` to convert, where it expects them."""
    with path.open("rb") as file:  # a pipe has no size to ask for
        data = file.read(MAX_MEGABYTES * 10**6 + 1)
    if len(data) > MAX_MEGABYTES * 10**6:
        raise SettingsError(f"{path} is over {MAX_MEGABYTES} MB, the limit for settings; is it the right file?")
    try:
        tree = yaml.load(data, _TextLoader if as_text else _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        if isinstance(error, _OverLimitError):
            raise SettingsError(f"{path}{line}: {error.problem}; write it out more plainly") from None
        problem = re.sub(r"(alias|tag|handle) .*", r"\1", str(error.problem))
        remedy = "indent with spaces, and put values with symbols in 'quotes'"
        if "\N{NO-BREAK SPACE}".encode() in data:  # as text that was copied from a web page has
            remedy = f"retype its no-break spaces, {remedy}"
        raise SettingsError(f"{path}{line} is not valid YAML: {problem}; {remedy}") from None
    except yaml.YAMLError:
        raise SettingsError(f"{path} is not plain text; save it as UTF-8") from None
    if not isinstance(tree, dict):
        raise SettingsError(f"{path} must hold lines of `key: value`")
    return tree


def with_environment(tree: Any, origin: object, keys: tuple[object, ...] = ()) -> Any:
    """Fills in `${NAME}` and `${NAME:-default}` in every value. `$${NAME}` stands for `${NAME}` itself."""

    def fill(match: re.Match[str]) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        if default is None and name not in os.environ:
            raise SettingsError(f"{origin}: {_dotted(keys)}: the environment variable {name} is not set")
        return os.environ.get(name) or default or ""

    if isinstance(tree, dict):
        return {key: with_environment(value, origin, (*keys, key)) for key, value in tree.items()}
    if isinstance(tree, list):
        return [with_environment(value, origin, (*keys, index)) for index, value in enumerate(tree)]
    return _VARIABLE.sub(fill, tree) if isinstance(tree, str) else tree


def checked[Settings](kind: type[Settings], tree: object, origin: object) -> Settings:
    """Builds `kind`, a dataclass or a pydantic model, from plain data that came from `origin`."""
    try:
        return TypeAdapter(kind).validate_python(tree)
    except ValidationError as error:
        first = error.errors()[0]
        message = _MESSAGES.get(first["type"], first["msg"].removeprefix("Value error, "))
        raise SettingsError(": ".join(filter(None, [str(origin), _dotted(first["loc"]), message]))) from None


def _dotted(keys: tuple[object, ...]) -> str:
    # A URL becomes a key when the space after its key's colon is forgotten.
    shown = ".".join(re.sub(r"(?s)://.*", "://...", str(key)) for key in keys)
    return shown if shown.isprintable() else ascii(shown)
