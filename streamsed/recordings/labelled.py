"""Runs a model over the labelled recordings, by the same path as `tag`."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

from streamsed.detection.engine import Engine
from streamsed.detection.options import StreamOptions
from streamsed.errors import AudioError
from streamsed.evaluation.detector_output import DetectorOutput
from streamsed.evaluation.pairing import Truth
from streamsed.evaluation.scores import FrameScores
from streamsed.recordings.inputs import Recording, find_recordings
from streamsed.recordings.progress import Progress
from streamsed.tagging.detect import Detections, detect_files


def _detect(
    truth: Truth, recordings: dict[str, Recording], engine: Engine, options: StreamOptions
) -> dict[str, Detections]:
    """A recording that cannot be read to its end is missing: its later events would count as the model's misses."""
    results = {}
    waiting = deque(recordings)
    progress = Progress(len(recordings), sum(recording.size for recording in recordings.values()))
    while waiting:
        try:
            for detections in detect_files(engine, [recordings[file].path for file in waiting], options):
                if detections.damage:
                    raise AudioError(f"{recordings[waiting[0]].path}: {detections.damage}")
                file = waiting.popleft()
                results[file] = detections
                progress.finish(0, [recordings[file]])
                progress.show()
        except AudioError as error:
            progress.hide()
            truth.skip([waiting.popleft()], str(error))
        finally:
            progress.hide()
    return results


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
    results = _detect(truth, recordings, engine, options)
    return DetectorOutput(
        stream.labels,
        {file: result.events for file, result in results.items()},
        {file: FrameScores(result.edges, result.scores) for file, result in results.items()},
        {file: result.duration_seconds for file, result in results.items()},
        {
            "audio": str(source),
            "model": model.name,
            "model_sha256": model.digest,
            "provider": engine.provider,
            "thresholds": dict(stream.thresholds),
        },
    )
