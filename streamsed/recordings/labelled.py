"""Finds the recordings that a label file names, and runs a model over them."""

from collections.abc import Sequence
from pathlib import Path

from streamsed.detection.engine import Engine
from streamsed.detection.options import StreamOptions
from streamsed.evaluation.detector_output import DetectorOutput
from streamsed.evaluation.pairing import Truth
from streamsed.recordings.inputs import Recording, find_recordings
from streamsed.recordings.scoring import score_recordings


def labelled_recordings(truth: Truth, source: Path, classes: Sequence[str]) -> dict[str, Recording]:
    """By their names in `truth`, whose labels take the spelling of `classes`. `source` is a folder or a recording."""
    source.stat()  # so that a mistyped path is reported as that
    found = {recording.name: recording for recording in find_recordings([source])}
    matches = truth.require(found, source, "audio")
    truth.note_unlabelled(found, matches.values())
    truth.rename(classes)
    return {file: found[name] for file, name in matches.items()}


def from_audio(truth: Truth, source: Path, engine: Engine, options: StreamOptions) -> DetectorOutput:
    model = engine.model
    stream = engine.open(model.sample_rate, options)
    recordings = labelled_recordings(truth, source, model.classes)
    truth.check_classes(model.classes, stream.labels)
    # A recording that cannot be read to its end is missing: its later events would count as the model's misses.
    scores = score_recordings(engine, recordings, options, truth.skip, for_replay=False)
    return DetectorOutput(
        scores.classes,
        scores.events,
        scores.tables(scores.classes),
        scores.durations,
        {
            "audio": str(source),
            "model": model.name,
            "model_sha256": model.digest,
            "provider": engine.provider,
            "thresholds": dict(stream.thresholds),
        },
    )
