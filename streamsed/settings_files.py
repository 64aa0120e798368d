"""Reads YAML settings and recipes into checked objects, naming the key at fault.

A settings file holds secrets, so no message here quotes a value.
"""

import os
import re
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import TypeAdapter, ValidationError

from streamsed.errors import SettingsError

Settings = TypeVar("Settings")

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
_MESSAGES = {
    "extra_forbidden": "no such setting; check its spelling and indentation",
    "dict_type": "must hold lines of `key: value`",
    "model_type": "must hold lines of `key: value`",
}


class _Loader(yaml.SafeLoader):
    """Refuses a key that comes twice, where PyYAML would forget the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key `{key.value}` comes twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _TextLoader(_Loader):
    """Leaves values as they were typed. YAML's own rules make 83 of the password 0123, and False of the name `no`."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_yaml(path: Path, as_text: bool = False) -> dict[str, Any]:
    """With `as_text`, numbers and truth values are left for `checked` to convert, where it expects them."""
    try:
        tree = yaml.load(path.read_bytes(), _TextLoader if as_text else _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = re.sub(r"(alias|tag|handle) .*", r"\1", str(error.problem))
        raise SettingsError(
            f"{path}{line} is not valid YAML: {problem}; indent with spaces, and put values with symbols in 'quotes'"
        ) from None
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


def checked(kind: type[Settings], tree: object, origin: object) -> Settings:
    """Builds `kind`, a dataclass or a pydantic model, from plain data that came from `origin`."""
    try:
        return TypeAdapter(kind).validate_python(tree)
    except ValidationError as error:
        first = error.errors()[0]
        message = _MESSAGES.get(first["type"], first["msg"].removeprefix("Value error, "))
        raise SettingsError(": ".join(filter(None, [str(origin), _dotted(first["loc"]), message]))) from None


def _dotted(keys: tuple[object, ...]) -> str:
    # A URL becomes a key when the space after its key's colon is forgotten.
    return ".".join(re.sub(r"://.*", "://...", str(key)) for key in keys)
