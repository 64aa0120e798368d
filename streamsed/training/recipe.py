"""A recipe: everything that decides what a training run makes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from streamsed.bundled import RECIPES
from streamsed.detection.features import FrontEndSettings
from streamsed.errors import SettingsError
from streamsed.settings_files import checked, read_yaml
from streamsed.training.data.scenes import SceneSettings
from streamsed.training.networks.settings import NetworkSettings
from streamsed.training.strict import Strict
from streamsed.tuning.aims import Aims


class MixtureSettings(Strict):
    """Scenes drawn on the fly from a sound bank."""

    kind: Literal["mixtures"]
    batch_size: PositiveInt = 16
    clip_seconds: PositiveFloat = 10.0
    scenes: SceneSettings = SceneSettings()
    other_weight: NonNegativeFloat = 0.3  # of the loss on the bank's other kinds
    weak_weight: NonNegativeFloat = 0.1
    early_weight: NonNegativeFloat = 0.7
    positive_weight: PositiveFloat = 3.0  # at 1, short and rare sounds are learnt several times more slowly


class OptimiserSettings(Strict):
    kind: Literal["muon", "adam"] = "muon"
    steps: PositiveInt
    rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.0
    warmup_steps: NonNegativeInt = 50
    static_share: float = Field(0.0, ge=0, lt=1)  # the first part of the run, in which kernel attention is off
    decay_share: float = Field(0.6, ge=0, le=1)  # the last part of the run, in which the rate falls to zero


class Recipe(Strict):
    name: str
    description: str = ""
    licence: str = ""
    credits: str = ""
    classes: tuple[str, ...] = Field(min_length=1)
    front_end: FrontEndSettings = FrontEndSettings()
    network: NetworkSettings
    data: MixtureSettings
    optimiser: OptimiserSettings
    median_frames: Literal[1, 3, 5, 7, 9, 11] = 5  # of the scores, until tuning sets a length for each class
    start_from: str | None = None  # a model, whose weights are taken wherever their names and shapes fit
    tuning: Aims = Aims()
    seed: NonNegativeInt = 0
    validate_every: PositiveInt = 1000

    @property
    def clip_frames(self) -> int:
        unit = self.network.cell_frames
        return unit * max(1, round(self.data.clip_seconds / self.front_end.frame_seconds / unit))

    @model_validator(mode="after")
    def _classes_differ(self) -> Self:
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("a class is named twice")
        return self


def _find(name: str) -> Path:
    for path in (Path(name), RECIPES / f"{name}.yaml"):
        if path.is_file():
            return path
    names = sorted(path.relative_to(RECIPES).with_suffix("").as_posix() for path in RECIPES.rglob("[!_]*.yaml"))
    raise SettingsError(f"there is no recipe {name}: give a YAML file, or one of {', '.join(names)}")


def _laid_over(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_trees = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _laid_over(base[key], value) if both_trees else value
    return merged


def _read_with_bases(path: Path, above: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path.resolve() in above:
        raise SettingsError(f"{path} is its own base: take `base` out of one of the recipes")
    tree = read_yaml(path)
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


def load_recipe(name: str, assignments: Sequence[str] = ()) -> Recipe:
    """Reads a YAML file or a bundled recipe, then applies each `a.b=value`."""
    path = _find(name)
    tree = {"name": path.stem} | _read_with_bases(path)
    for assignment in assignments:
        tree = _laid_over(tree, _change(assignment))
    return checked(Recipe, tree, path)
