"""What decides the head, and which of a bank's clips are held out of it."""

from pathlib import Path

import yaml
from pydantic import Field, PositiveFloat, PositiveInt

from streamsed.bundled import RECIPES
from streamsed.detection.model import DEFAULT_MODEL
from streamsed.training.data.settings import BankSettings, SceneSettings
from streamsed.training.recipe_files import load_recipe
from streamsed.training.strict import Strict

RECIPE = RECIPES / "_yamnet-head.yaml"


class HeadRecipe(Strict):
    held_out: tuple[str, ...]
    scenes: PositiveInt
    held_out_scenes: PositiveInt
    steps: PositiveInt
    bfloat16: bool
    head_share: float = Field(gt=0, le=1)  # beside the tagger's own score, in a geometric mean
    false_alarm_cost: PositiveFloat
    early_odds: PositiveFloat
    weights: dict[str, PositiveFloat]
    synthetic: dict[str, PositiveFloat]
    labels: SceneSettings  # for what a kind implies, and what it is unsure of


def load_head_recipe(path: Path = RECIPE) -> HeadRecipe:
    """It holds out what the default model does, since the two are fitted together on that."""
    data = load_recipe(DEFAULT_MODEL).data
    assert isinstance(data, BankSettings)
    return HeadRecipe.model_validate(
        yaml.safe_load(path.read_bytes()) | {"held_out": data.held_out, "labels": data.scenes}
    )
