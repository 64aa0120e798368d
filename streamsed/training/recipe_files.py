"""Reads recipes: files that build on a `base`, sweeps of `variants`, and changes from the command line."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from streamsed.bundled import RECIPES
from streamsed.errors import SettingsError
from streamsed.settings_files import checked, read_yaml
from streamsed.training.recipe import Recipe


def _find(name: str) -> Path:
    for path in (Path(name), RECIPES / f"{name}.yaml"):
        if path.is_file():
            return path
    names = sorted(path.relative_to(RECIPES).with_suffix("").as_posix() for path in RECIPES.rglob("[!_]*.yaml"))
    raise SettingsError(
        f"there is no recipe {name}: give a folder of recordings, a YAML file, or one of {', '.join(names)}"
    )


def _laid_over(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """An empty tree empties the base's."""
    merged = dict(base)
    for key, value in changes.items():
        both_trees = isinstance(value, dict) and isinstance(base.get(key), dict)
        # Data or a network of another kind has other keys, so it takes none from the base.
        kinds = {base[key].get("kind", "crnn"), value.get("kind")} - {None} if both_trees else set()
        afresh = not both_trees or not value or (key in ("data", "network") and len(kinds) > 1)
        merged[key] = value if afresh else _laid_over(base[key], value)
    return merged


def _read_with_bases(path: Path, above: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path.resolve() in above:
        raise SettingsError(f"{path} is its own base: take `base` out of one of the recipes")
    tree = read_yaml(path)
    if above:
        tree.pop("variants", None)
    else:
        tree.setdefault("name", path.stem)
    if base := tree.pop("base", None):
        beside = path.parent / str(base)
        tree = _laid_over(
            _read_with_bases(beside if beside.is_file() else _find(str(base)), (*above, path.resolve())), tree
        )
    return tree


def _change(assignment: str) -> dict[str, Any]:
    keys, equals, text = assignment.partition("=")
    try:
        tree = yaml.safe_load(text)
    except yaml.YAMLError:
        equals = ""
    if not equals:
        raise SettingsError(f"--set {assignment} is not KEY=VALUE, as in optimiser.steps=500")
    for key in reversed(keys.split(".")):
        tree = {key: tree}
    return dict(tree)


def load_recipes(name: str, assignments: Sequence[str] = (), variant: str | None = None) -> dict[str, Recipe]:
    """A file's or a bundled name's recipes, by variant, with each `a.b=value` applied. A lone recipe's key is ""."""
    path = _find(name)
    tree = _read_with_bases(path)
    variants = checked(dict[str, dict[str, Any]], tree.pop("variants", {}), f"{path}: variants")
    if variant is not None and variant not in variants:
        raise SettingsError(f"{path} has no variant {variant}: it has {', '.join(variants) or 'none'}")
    trees = {key: _laid_over(tree | {"name": key}, changes) for key, changes in variants.items()} or {"": tree}
    if variant is not None:
        trees = {"": trees[variant]}
    return {key: changed_recipe(each, assignments, path) for key, each in trees.items()}


def changed_recipe(tree: dict[str, Any], assignments: Sequence[str], origin: Path) -> Recipe:
    return checked(Recipe, reduce(_laid_over, map(_change, assignments), tree), origin)


def load_recipe(name: str, assignments: Sequence[str] = ()) -> Recipe:
    (recipe,) = load_recipes(name, assignments).values()
    return recipe
