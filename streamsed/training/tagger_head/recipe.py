"""What decides the head, and which of a bank's clips are held out of it."""

import csv
from collections import defaultdict
from pathlib import Path

import yaml
from pydantic import Field, PositiveFloat, PositiveInt

from streamsed.bundled import RECIPES
from streamsed.training.data.bank import source_of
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
    implies: dict[str, str]
    unsure: dict[str, tuple[str, ...]]

    def labels_of(self, kind: str) -> list[str]:
        return [kind, *filter(None, [self.implies.get(kind)])]

    def held_out_clips(self, bank: Path) -> list[Path]:
        """Of its train and dev splits alike."""
        collections = defaultdict(list)
        with (bank / "CREDITS.tsv").open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                collections[row["source"]].append(row["collection"])
        clips = sorted(clip for split in ("train", "dev") for clip in bank.glob(f"{split}/*/*/*.*"))
        return [
            clip
            for clip in clips
            if any(name in each for each in collections[source_of(clip)] for name in self.held_out)
        ]


def load_head_recipe(path: Path = RECIPE) -> HeadRecipe:
    return HeadRecipe.model_validate(yaml.safe_load(path.read_bytes()))
