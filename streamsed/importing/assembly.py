"""Makes a model of a tagger: alone, or as one more member of another model, whose events it then bears out."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from streamsed.detection.card import Card, DecoderSettings, ImportedMember, TrainedMember
from streamsed.detection.features import FrontEndSettings
from streamsed.detection.imported import GRAPH
from streamsed.detection.model import Model
from streamsed.detection.stored import with_arrays
from streamsed.detection.taught import reference_prefix
from streamsed.detection.thresholds import with_odds
from streamsed.errors import ModelError
from streamsed.importing.kit import ClassFit, Kit
from streamsed.importing.names import are_audioset_names, off_by_default, outputs_by_label
from streamsed.importing.tagger import Tagger
from streamsed.label_names import spelling
from streamsed.onnx_nodes import assemble

HOPS_PER_WINDOW = 4
LONGEST_LOOKAHEAD_SECONDS = 0.75  # unless one hop is longer
TAGGER_DECODER = DecoderSettings(min_seconds=0.16, gap_seconds=0.4)
RELEASE_ODDS = 2.0  # of a class that both score: a geometric mean swings less than a network's own score
HIGHEST_THRESHOLD = 0.999
SHARE_BESIDE_WEAK_CLASS = 0.9  # one that the network has off by default


def _level_front_end(rate: int) -> FrontEndSettings:
    """At 16 kHz it is that of the bundled networks, and so costs nothing beside one."""
    usual = FrontEndSettings()
    hop, scale = round(usual.frame_seconds * rate), rate / usual.sample_rate
    return replace(
        usual, sample_rate=rate, fft_size=2 * hop, window_size=2 * hop, hop_size=hop, high_hz=usual.high_hz * scale
    )


def _build_member(tagger: Tagger, prefix: str, spelt: Mapping[str, str]) -> ImportedMember:
    front_end, outputs = _level_front_end(tagger.sample_rate), outputs_by_label(tagger.names)
    window = tagger.signature.window_samples // (2 * front_end.hop_size)
    hop = 2 * max(1, round(window / HOPS_PER_WINDOW / 2))  # whole steps of a streaming network
    hops_ahead = max(1, int(LONGEST_LOOKAHEAD_SECONDS / (2 * hop * front_end.frame_seconds)))
    return ImportedMember(
        prefix=prefix,
        front_end=front_end,
        classes=tuple(spelt.get(label, label) for label in outputs),
        frames_per_score=2,
        signature=tagger.signature,
        origin=tagger.origin,
        names=tuple(tagger.names),
        outputs=tuple(outputs.values()),
        hop_frames=hop,
        lookahead_frames=hop * min(hops_ahead, window // hop - 1),
    )


def decoder_with(network: DecoderSettings | None, fit: ClassFit) -> DecoderSettings:
    """The settings of a tagger's class. If a network has it too, that network's timing stays, and its tuning counts."""
    if network is None:
        threshold = min(fit.bar, HIGHEST_THRESHOLD)
        return replace(
            TAGGER_DECODER, threshold=threshold, early_threshold=round(with_odds(threshold, fit.early_odds), 4)
        )

    threshold = round(float(min(network.threshold ** (1 - fit.share) * fit.bar**fit.share, HIGHEST_THRESHOLD)), 4)
    return replace(
        network,
        threshold=threshold,
        release_odds=min(network.release_odds, RELEASE_ODDS),
        early_threshold=1.0 if network.early_threshold == 1 else round(with_odds(threshold, fit.early_odds), 4),
    )


def _build_card(member: ImportedMember, fits: Mapping[str, ClassFit], beside: Card) -> Card:
    """`beside` with the tagger as its last member. It is empty for a tagger alone."""
    weights = [each.weights_by_label for each in beside.members]
    totals = [sum(own.get(label, 0) for own in weights) or 1.0 for label in member.classes]
    shares = [fits[label].share for label in member.classes]
    last = beside.members[-1] if beside.members else None
    member = replace(
        member,
        class_weights=tuple(round(total * share / (1 - share), 6) for total, share in zip(totals, shares, strict=True)),
        cued=isinstance(last, TrainedMember) and last.kind == "streaming",
    )
    taught, off = {each.label for each in beside.taught}, {*off_by_default([*map(spelling, member.classes)])}
    on = {*beside.on_by_default, *(label for label in member.classes if spelling(label) not in off)}
    decoder = beside.decoder | {
        label: decoder_with(beside.decoder.get(label), fits[label]) for label in member.classes if label not in taught
    }
    classes = tuple(dict.fromkeys([*beside.classes, *member.classes]))
    return replace(
        beside,
        classes=classes,
        members=(*beside.members, member),
        decoder=decoder,
        off_by_default=tuple(label for label in classes if label not in on),
        evaluation={},
    )


def _describe(card: Card, tagger: Tagger, beside: Card, kit: Kit | None) -> Card:
    source = tagger.origin.source
    terms = [
        (beside.name, beside.licence),
        (source, tagger.origin.licence.rstrip(".") + "."),
        (f"streamsed's head for {source}", kit.licence if kit and kit.licence != beside.licence else ""),
    ]
    return replace(
        card,
        description=f"{beside.name}, borne out by {source}, with the classes of both."
        if beside.members
        else f"{source}, imported.",
        licence=" ".join(f"[{owner}] {text}" for owner, text in terms if text),
        credits=" ".join(dict.fromkeys(filter(None, [beside.credits, kit.credits if kit else ""]))),
        notes=(),  # like the figures, they were about the network alone
    )


def imported_model(tagger: Tagger, path: Path, beside: Model | None = None, kit: Kit | None = None) -> Model:
    """Not yet saved."""
    model = beside or Model(Card(path.stem, (), (), {}), assemble([], {}, "imported"), path)
    if any(each.origin.sha256 == tagger.origin.sha256 for each in model.card.imported_members):
        raise ModelError(f"{model.name} holds {tagger.origin.source} already: give --with a model that does not")
    spelt = {spelling(label): label for label in model.classes}
    member, graph = _build_member(tagger, f"{len(model.card.members)}/", spelt), tagger.graph
    # Scores that add up to 1, or that were trained on a few even classes, are sure from 0.5. AudioSet's run lower.
    usual = ClassFit() if are_audioset_names(tagger.names) else ClassFit(bar=0.5)
    doubted = replace(usual, share=SHARE_BESIDE_WEAK_CLASS)
    fits = {label: doubted if label in model.card.off_by_default else usual for label in member.classes}
    if kit:
        own = {spelt.get(label, label): fit for label, fit in kit.classes.items()}
        signature, graph, fits = (
            replace(member.signature, frame_scores="frame_scores"),
            kit.joined_to(graph),
            fits | own,
        )
        member = replace(member, signature=signature, head_classes=tuple(own))
    card = _describe(_build_card(member, fits, model.card), tagger, model.card, kit)
    model = with_arrays(Model(card, model.proto, path), member.prefix, **{GRAPH: np.frombuffer(graph, np.uint8)})
    return with_arrays(model, reference_prefix(member), **kit.reference) if kit else model
