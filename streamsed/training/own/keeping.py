"""Keeps the classes of the model that a run started from. Without their recordings, its networks must stay whole."""

from dataclasses import replace

from streamsed.detection.corrections import corrections_prefix
from streamsed.detection.model import Model, load_model
from streamsed.detection.stored import read_arrays, with_arrays
from streamsed.fusing.merging import merge_cards, merge_graphs, rename_classes
from streamsed.label_names import find_label
from streamsed.training.data.settings import OwnSettings
from streamsed.training.recipe import Recipe

OLD = "old_"


def kept_model(recipe: Recipe) -> Model | None:
    """The model whose classes the recipe keeps. One that it trains anew is off, and `dog` becomes `old_dog`."""
    if not (isinstance(recipe.data, OwnSettings) and recipe.data.keep_classes and recipe.start_from):
        return None
    model = load_model(recipe.start_from)
    names = {label: label for label in model.classes}
    replaced = [label for label in model.classes if find_label(label, recipe.classes)]
    if len(replaced) == len(names):
        return None
    for label in replaced:
        while find_label(names[label], [*model.classes, *recipe.classes]):
            names[label] = OLD + names[label]
    off = tuple(label for label in model.classes if label in {*model.card.off_by_default, *replaced})
    return rename_classes(replace(model, card=replace(model.card, off_by_default=off)), names)


def keep_classes(recipe: Recipe, trained: Model) -> Model:
    """Both models in one, if the recipe asks for that."""
    if not (earlier := kept_model(recipe)):
        return trained
    new = trained.card
    card = replace(
        merge_cards([earlier.card, new]),
        name=new.name,
        description=f"{new.description} Its other classes are those of {earlier.name}.",
        evaluation=new.evaluation,
        taught=earlier.card.taught,
        corrected={label: count for label, count in earlier.card.corrected.items() if label in earlier.classes},
    )
    model = replace(trained, card=card, proto=merge_graphs([earlier, trained], card))
    for prefix in map(corrections_prefix, card.corrected):
        model = with_arrays(model, prefix, **read_arrays(earlier, prefix))
    return model
