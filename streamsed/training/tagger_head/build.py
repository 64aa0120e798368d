"""Makes all that streamsed ships for YAMNet from a sound bank. A run that is stopped keeps its finished stages."""

import logging
from dataclasses import replace
from pathlib import Path

import onnx

from streamsed.atomic import written_whole
from streamsed.detection.model import Model, save_model
from streamsed.detection.stored import read_arrays
from streamsed.detection.taught import reference_prefix
from streamsed.importing.assembly import imported_model
from streamsed.importing.kit import ClassFit, Kit
from streamsed.importing.tagger import Tagger
from streamsed.teaching.reference import with_reference_sounds
from streamsed.training.data.bank import clips_in, kinds_in
from streamsed.training.tagger_head.examples import CLASSES, SCENES_PER_SHARD, ShardWriter
from streamsed.training.tagger_head.fitting import fit_classes
from streamsed.training.tagger_head.recipe import HeadRecipe
from streamsed.training.tagger_head.training import head_graph, train_head

CREDITS = "The head on YAMNet was trained on the public recordings that CREDITS.md, beside the bundled models, names."
log = logging.getLogger(__name__)


def _shards(recipe: HeadRecipe, tagger: Tagger, bank: Path, out: Path, held_out: bool) -> list[Path]:
    name, scenes = ("held-out", recipe.held_out_scenes) if held_out else ("heard", recipe.scenes)
    writer = ShardWriter(recipe, tagger, bank, held_out)
    paths = [out / "shards" / f"{name}-{number}.npz" for number in range(-(-scenes // SCENES_PER_SHARD))]
    for number, path in enumerate(paths):
        if not path.exists():
            log.info("Mixing %s", path.name)
            writer.write(path, [held_out, number])
    return paths


def _head(recipe: HeadRecipe, tagger: Tagger, shards: list[Path], path: Path) -> onnx.ModelProto:
    if not path.exists():
        log.info("Training %s", path.name)
        graph = head_graph(train_head(sorted(shards), recipe.steps, recipe.bfloat16), tagger.names, recipe.head_share)
        with written_whole(path) as partial:
            partial.write_bytes(graph.SerializeToString())
    return onnx.load(path)


def build_kit(recipe: HeadRecipe, tagger: Tagger, network: Model, bank: Path, out: Path) -> None:
    """Writes out/kit, whose head has heard all of the bank's training clips.

    It also writes out/held-out.onnx, to measure with: the same, with a head that has not heard the held-out ones.
    Nor may the `network` have, which it is fitted for.
    """
    heard, held_out = (_shards(recipe, tagger, bank, out, each) for each in (False, True))
    trial = _head(recipe, tagger, heard, out / "trial.onnx")
    kit = Kit(trial, dict.fromkeys(CLASSES, ClassFit()), network.card.licence, CREDITS)

    def assembled(kit: Kit) -> Model:
        model = imported_model(tagger, out / "held-out.onnx", network, kit)
        return replace(model, card=replace(model.card, name="home-plus, held out"))

    kit = replace(kit, classes=fit_classes(assembled(kit), network.card, recipe, bank))
    log.info("Hearing the reference sounds")
    model = with_reference_sounds(
        assembled(kit), (clip for _, kind in kinds_in(bank / "train") for clip in clips_in(kind))
    )
    save_model(model)
    reference = read_arrays(model, reference_prefix(model.card.members[-1]))
    replace(kit, head=_head(recipe, tagger, heard + held_out, out / "final.onnx"), reference=reference).save(
        out / "kit"
    )
