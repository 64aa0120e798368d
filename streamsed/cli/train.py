"""`streamsed train`: from a recipe to a model file."""

import argparse
from pathlib import Path

from streamsed.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recipe", metavar="RECIPE", help="a YAML file, or a bundled recipe such as home")
    add("--out", type=Path, metavar="DIR", help="for the checkpoint, log, model and figures; a run there is resumed")
    add("--data", type=Path, metavar="DIR", help="the sound bank or data set that the recipe reads")
    add("--seed", type=int, metavar="N", help="in place of the recipe's")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change the recipe, as in optimiser.steps=500")
    add("--variant", metavar="NAME", help="one row of a sweep (default: all, each in its own folder under --out)")
    add("--cache", type=Path, metavar="DIR", help="for prepared data, which runs can share (default: DIR/cache)")
    add("--describe", action="store_true", help="print the layers, parameters and MACs, and train nothing")


def run(arguments: argparse.Namespace) -> int:
    from streamsed.training.recipe_files import load_recipes

    seed = [] if arguments.seed is None else [f"seed={arguments.seed}"]
    recipes = load_recipes(arguments.recipe, [*arguments.set, *seed], arguments.variant)
    if arguments.describe:
        from streamsed.training.describe import describe

        print("\n\n".join(f"{recipe.name}\n\n{describe(recipe)}" for recipe in recipes.values()))
        return 0
    for flag, meaning in (("out", "a folder for the run"), ("data", "the folder of the training data")):
        if getattr(arguments, flag) is None:
            raise UsageError(f"train needs --{flag}: {meaning}")
    from streamsed.training.run import train
    from streamsed.training.team import joined_team

    with joined_team() as team:
        for variant, recipe in recipes.items():
            out, cache = arguments.out / variant, arguments.cache or arguments.out / "cache"
            if model := train(recipe, arguments.data, out, cache, team):
                print(f"{model.path}: PSDS1 {model.card.evaluation['psds1']:.3f}")
    return 0
