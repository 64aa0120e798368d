"""Keeps the classes of the model that a run started from. Without their recordings, its networks must stay whole."""

from dataclasses import replace

from streamsed.detection.card import Member
from streamsed.detection.model import Model, load_model
from streamsed.fusing.merging import merge_cards, merge_graphs, prepare_models
from streamsed.training.data.settings import OwnSettings
from streamsed.training.recipe import Recipe


def _without_say(member: Member, labels: tuple[str, ...]) -> Member:
    if set(labels).isdisjoint(member.classes):
        return member
    weights = member.weights_by_label
    return replace(
        member, class_weights=tuple(0.0 if each in labels else weights[each] / member.weight for each in weights)
    )


def kept_model(recipe: Recipe) -> Model | None:
    keeps = isinstance(recipe.data, OwnSettings) and recipe.data.keep_classes
    return load_model(recipe.start_from) if keeps and recipe.start_from else None


def keep_classes(recipe: Recipe, trained: Model) -> Model:
    """Both models in one, if the recipe asks for that. A class that both have is the new network's."""
    if not (earlier := kept_model(recipe)):
        return trained
    taught = earlier.card.taught
    # The new classes' spelling wins, as it is that of the user's labels.
    trained, earlier = prepare_models([trained, replace(earlier, card=replace(earlier.card, taught=()))])
    new = trained.card
    if set(earlier.classes) <= set(new.classes):
        return trained
    card = merge_cards([earlier.card, new])
    kept = [_without_say(member, new.classes) for member in card.members[:-1]]
    card = replace(
        card,
        name=new.name,
        description=f"{new.description} Its other classes are those of {earlier.name}.",
        members=(*kept, card.members[-1]),
        decoder=card.decoder | new.decoder,
        evaluation=new.evaluation,
        taught=tuple(each for each in taught if each.label in card.classes and each.label not in new.classes),
    )
    return replace(trained, card=card, proto=merge_graphs([earlier, trained], card))
