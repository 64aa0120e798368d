"""Puts the networks of several models into one model file."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from streamsed.detection.card import Card, ImportedMember, Member
from streamsed.detection.model import Model
from streamsed.detection.onnx_format import ModelProto
from streamsed.errors import ModelError
from streamsed.evaluation.names import match_classes
from streamsed.tuning.cards import lasting_notes


def rename_classes(model: Model, names: Mapping[str, str]) -> Model:
    """`names` has the new name of every class."""
    card = model.card

    def respell(labels: Iterable[str]) -> tuple[str, ...]:
        return tuple(names[label] for label in labels)

    def respell_member(member: Member) -> Member:
        if isinstance(member, ImportedMember):
            member = replace(member, head_classes=respell(member.head_classes))
        return replace(member, classes=respell(member.classes))

    card = replace(
        card,
        classes=respell(card.classes),
        members=tuple(map(respell_member, card.members)),
        decoder={names[label]: settings for label, settings in card.decoder.items()},
        off_by_default=respell(card.off_by_default),
        taught=tuple(replace(each, label=names[each.label]) for each in card.taught),
    )
    return replace(model, card=card)


def prepare_models(models: Sequence[Model]) -> list[Model]:
    """The models, checked, with `Running_water` and `running_water` spelt as the first to have the class does."""
    first = models[0]
    for number, model in enumerate(models):
        if any(model.digest == other.digest for other in models[:number]):
            raise ModelError(f"{model.path} is given twice: name each model once")
        if len(models) > 1 and (model.card.taught or model.card.corrected):
            what = "taught classes" if model.card.taught else "corrections"
            raise ModelError(f"{model.path} has {what}, which cannot be fused: fuse first, and then teach")
        if list(model.proto.opset_import) != list(first.proto.opset_import):
            raise ModelError(f"{first.name} and {model.name} are of different ONNX opsets: export both again")
    alike = [first]
    for model in models[1:]:
        known = [label for each in alike for label in each.classes]
        alike.append(rename_classes(model, match_classes(model.classes, known, {})))
    return alike


def _deduplicate(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, texts)))


def _join_texts(cards: Sequence[Card], field: str) -> str:
    """The members' texts. One that is not true of them all says whose it is."""
    texts = _deduplicate(getattr(card, field) for card in cards)
    owners = {text: [card.name for card in cards if getattr(card, field) == text] for text in texts}
    return " ".join(
        text if len(names) == len(cards) else f"[{', '.join(names)}] {text}" for text, names in owners.items()
    )


def merge_cards(cards: Sequence[Card]) -> Card:
    """One card whose members are the models' networks, in order, and still to be weighted."""
    classes = _deduplicate(label for card in cards for label in card.classes)
    members = [member for card in cards for member in card.members]
    names = [card.name for card in cards]
    return Card(
        name="+".join(names),
        classes=classes,
        members=tuple(replace(member, prefix=f"{number}/") for number, member in enumerate(members)),
        decoder={label: next(card for card in cards if label in card.classes).decoder[label] for label in classes},
        description=f"{', '.join(names[:-1])} and {names[-1]}, fused.",
        licence=_join_texts(cards, "licence"),
        credits=_join_texts(cards, "credits"),
        off_by_default=tuple(label for label in classes if not any(label in card.on_by_default for card in cards)),
        notes=_deduplicate(note for card in cards for note in lasting_notes(card)),
    )


def narrow_card(card: Card, wanted: Collection[str], every: Sequence[Card]) -> Card:
    """The card without its taggers' classes that are not `wanted`, and that no network among `every` card has."""
    trained = [label for each in every for member in each.trained_members for label in member.classes]
    kept = {*wanted, *trained, *(each.label for each in card.taught)}
    kept.update(member.classes[0] for member in card.members)  # so that none is left with nothing to score
    return replace(
        card,
        classes=tuple(label for label in card.classes if label in kept),
        members=tuple(member.only(kept) for member in card.members),
        off_by_default=tuple(label for label in card.off_by_default if label in kept),
    )


def widen_card(fitted: Card, whole: Card) -> Card:
    """The `fitted` card of narrowed models, with the other classes as `whole` has them."""
    members = []
    for own, original in zip(fitted.members, whole.members, strict=True):
        if own.classes != original.classes:
            weights = original.weights_by_label | own.weights_by_label
            own = replace(
                original, weight=own.weight, class_weights=tuple(each / own.weight for each in weights.values())
            )
        members.append(own)
    decoder = whole.decoder | fitted.decoder
    return replace(
        fitted, classes=whole.classes, members=tuple(members), decoder=decoder, off_by_default=whole.off_by_default
    )


def _add_network(merged: ModelProto, model: Model, old: str, new: str) -> None:
    part, graph = ModelProto.FromString(model.graph(old)).graph, merged.graph
    present = {weights.name for weights in graph.initializer}
    shared: dict[str, str] = {}  # weights are named by their content, so that equal ones are stored once
    for weights in part.initializer:
        name, weights.name = weights.name, ""
        shared[name] = weights.name = f"w{hashlib.sha256(weights.SerializeToString()).hexdigest()[:16]}"
        if weights.name not in present:
            present.add(weights.name)
            graph.initializer.append(weights)

    def renamed(name: str) -> str:
        return name and shared.get(name, new + name.removeprefix(old))

    for node in part.node:
        node.name = new + node.name.removeprefix(old)
        node.input[:], node.output[:] = map(renamed, list(node.input)), map(renamed, list(node.output))
    for value in (*part.input, *part.output):
        value.name = renamed(value.name)
    graph.node.extend(part.node)
    graph.input.extend(part.input)
    graph.output.extend(part.output)
    # Training goes on from a model's first network alone, so the others' weights for that are left behind.
    for stored in model.proto.graph.initializer:
        if stored.name.startswith(old) and not (new != "0/" and stored.name.startswith(f"{old}training/")):
            graph.initializer.append(stored)
            graph.initializer[-1].name = new + stored.name.removeprefix(old)


def merge_graphs(models: Sequence[Model], card: Card) -> ModelProto:
    """The graphs of `models`, under the prefixes of their merged `card`."""
    merged = ModelProto(
        ir_version=max(model.proto.ir_version for model in models),
        opset_import=models[0].proto.opset_import,
        producer_name=models[0].proto.producer_name,
    )
    merged.graph.name = card.name
    networks = [(model, member) for model in models for member in model.card.members]
    for (model, old), new in zip(networks, card.members, strict=True):
        _add_network(merged, model, old.prefix, new.prefix)
    return merged
