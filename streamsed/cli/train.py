"""`streamsed train`: from a folder of recordings, or from a recipe, to a model file."""

import argparse
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from streamsed.errors import UsageError

if TYPE_CHECKING:
    from streamsed.training.distributed import ProcessGroup
    from streamsed.training.recipe import Recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recipe", metavar="DATA_DIR|RECIPE", help="your recordings; or a YAML file, or a bundled recipe such as home")
    add("--out", type=Path, metavar="DIR", help="for the checkpoint, log, model and figures; a run there is resumed")
    add("--seed", type=int, metavar="N", help="in place of the recipe's")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change the recipe, as in optimiser.steps=500")
    add("--describe", action="store_true", help="print the layers, parameters and MACs, and train nothing")
    add = parser.add_argument_group("with a folder of recordings").add_argument
    add("--model", metavar="NAME|PATH", help="the model to start from (default: home)")
    add("--only-new-classes", action="store_true", help="drop that model's other classes, which halves the cost to run")
    add("--from-scratch", action="store_true", help="start from no model, so that none of our licence binds yours")
    add("--sample-rate", type=int, metavar="HZ", help="train from scratch at this rate, for sounds above 8 kHz")
    add("--partial-labels", action="store_true", help="unlabelled stretches may hold the sounds too, and are not used")
    add("--label-column", metavar="NAME", help="the column of the tables that holds the labels")
    add = parser.add_argument_group("with a recipe").add_argument
    add("--data", type=Path, metavar="DIR", help="the sound bank or data set that the recipe reads")
    add("--variant", metavar="NAME", help="one row of a sweep (default: all, each in its own folder under --out)")
    add("--cache", type=Path, metavar="DIR", help="for prepared data, which runs can share (default: DIR/cache)")


def _recipes(arguments: argparse.Namespace) -> "dict[str, Recipe]":
    """For a folder of recordings, it also sets `arguments.data`."""
    from streamsed.training.own.plan import FolderOptions, own_recipe
    from streamsed.training.recipe_files import load_recipes

    changes = [*arguments.set, *([] if arguments.seed is None else [f"seed={arguments.seed}"])]
    choices = FolderOptions(
        arguments.model,
        arguments.sample_rate,
        arguments.partial_labels,
        arguments.label_column,
        arguments.from_scratch,
        arguments.only_new_classes,
    )
    folder = Path(arguments.recipe)
    if not folder.is_dir() or arguments.data or arguments.variant:
        recipes = load_recipes(arguments.recipe, changes, arguments.variant)
        if choices != FolderOptions():
            raise UsageError(
                "--model, --from-scratch, --sample-rate and the label and class flags are for a folder: "
                "with a recipe, use --set"
            )
        return recipes
    if arguments.out and arguments.out.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"--out lies in {folder}, where its files would be taken for labels: choose another folder")
    arguments.data = folder
    return {"": own_recipe(folder, choices, changes)}


def _train(recipe: "Recipe", data: Path, out: Path, cache: Path, group: "ProcessGroup") -> None:
    from streamsed.cli.out_model import check_nothing_lost, claimed_out
    from streamsed.training.checkpoint import FILE_NAME, recipe_to_resume
    from streamsed.training.finishing.report import report
    from streamsed.training.own.keeping import kept_model
    from streamsed.training.run import train

    # The claim on the model stands for the whole run's folder.
    with claimed_out(out / "model.onnx") if group.is_leader else nullcontext():
        check_nothing_lost(out / "model.onnx", kept_model(recipe), "move it, or choose another --out")
        with group.leader_first():
            recipe = recipe_to_resume(recipe, out / FILE_NAME)
        if model := train(recipe, data, out, cache, group):
            print(report(model, recipe))


def run(arguments: argparse.Namespace) -> int:
    if arguments.out is None and not arguments.describe:
        raise UsageError("train needs --out: a folder for the run")
    recipes = _recipes(arguments)
    if arguments.describe:
        from streamsed.training.describe import describe

        print("\n\n".join(f"{recipe.name}\n\n{describe(recipe)}" for recipe in recipes.values()))
        return 0
    if arguments.data is None:
        raise UsageError("train needs --data: the folder of the training data")
    from streamsed.training.distributed import join_process_group

    with join_process_group() as group:
        for variant, recipe in recipes.items():
            _train(recipe, arguments.data, arguments.out / variant, arguments.cache or arguments.out / "cache", group)
    return 0
