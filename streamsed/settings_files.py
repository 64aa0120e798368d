"""Reads YAML settings and recipes into checked objects, naming the key at fault."""

from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import TypeAdapter, ValidationError

from streamsed.errors import SettingsError

Settings = TypeVar("Settings")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        tree = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise SettingsError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(tree, dict):
        raise SettingsError(f"{path} must hold lines of `key: value`")
    return tree


def checked(kind: type[Settings], tree: object, origin: object) -> Settings:
    """Builds `kind`, a dataclass or a pydantic model, from plain data that came from `origin`."""
    try:
        return TypeAdapter(kind).validate_python(tree)
    except ValidationError as error:
        first = error.errors()[0]
        raise SettingsError(f"{origin}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
