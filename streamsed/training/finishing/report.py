"""What a run or an export says when it is done."""

from streamsed.detection.card_text import card_text
from streamsed.detection.model import Model
from streamsed.training.recipe import Recipe


def report(model: Model, recipe: Recipe) -> str:
    figures = model.card.evaluation
    if not figures:
        return str(model.path)
    if recipe.data.kind == "own":
        return f"{card_text(model.card)}\n\nWritten to {model.path}. Run it with --model."
    return f"{model.path}: PSDS1 {figures['psds1']:.3f}, segment ER {figures['segment_er']:.3f}"
