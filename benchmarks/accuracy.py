"""Measures accuracy and delay on the dev scenes, at the default thresholds, and how a long stream fares."""

from collections import Counter
from itertools import product

import numpy as np
import psutil
import soxr
from harness import RATE, STEP, run_cases, show

import streamsed
from streamsed.audio.media import read_audio
from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.evaluation.delays import median_delays
from streamsed.evaluation.event_metrics import event_figures
from streamsed.evaluation.labels import Label, ReportedEvent
from streamsed.evaluation.psds import PSDS1, PsdsSettings, psds
from streamsed.evaluation.scores import FrameScores, events_above
from streamsed.recordings.scoring import score_files
from streamsed.simulation.activity import active_spans
from streamsed.training.finishing.unmixed import average_precision

HOURS = 24
LONG_SOUNDS = ("vacuum_cleaner", "blender", "running_water", "frying", "siren")
LONG_SECONDS = 600
PEER_PRECISION = 0.8
MEAN_RECALL = PsdsSettings(dtc=0.1, gtc=0.1, alpha_st=0, max_per_hour=10)
BACKGROUND_MINUTES, BACKGROUND_DBFS = 3, (-20, -60)
TALK_CLIPS = 9


def event_summary(truth, events, classes):
    overall = event_figures(truth, events, classes).overall
    names = {"precision": "overlap_precision", "recall": "overlap_recall", "per_event": "detections_per_event"}
    return {name: overall[key] for name, key in names.items()}


def areas(truth, tables, classes):
    settings = {"psds1": PSDS1, "mean_recall": MEAN_RECALL}
    return {name: psds(truth, tables, classes, each).value for name, each in settings.items()}


def show_delays(name, truth, events, classes):
    delays = median_delays(truth, events, classes).overall
    summary = event_summary(truth, events, classes)
    show(name, **summary, onset_delay=delays["onset_delay_seconds"], offset_delay=delays["offset_delay_seconds"])


def reported(detector, samples):
    """Each event with the seconds of sound that had been fed when `feed` returned its onset and its offset."""
    began, events = {}, []
    for stop in [*range(STEP, len(samples) + STEP, STEP), None]:
        now = min(stop or len(samples), len(samples)) / RATE
        for event in detector.feed(samples[stop - STEP : stop]) if stop else detector.flush():
            if event.offset is None:
                began[event.label] = now
            else:
                events.append(ReportedEvent(event.onset, event.offset, event.label, began.pop(event.label, now), now))
    return events


def delay(shared):
    scenes = {name: shared.scene(name) for name in shared.truth}
    for model in shared.models:
        events = {name: reported(streamsed.Detector(RATE, model), samples) for name, samples in scenes.items()}
        show_delays(f"fed live, {model}", shared.truth, events, load_model(model).card.on_by_default)


def yamnet(shared):
    """Its score for a step is a mean over the windows that cover the step, the last of which ends a window later."""
    peer = shared.peer()
    model, classes, lag = peer.Yamnet(), list(peer.CLASSES), peer.WINDOW / RATE - STEP / RATE / 2
    scores = {name: model.scores(shared.scene(name), STEP) for name in shared.truth}
    tables = {name: FrameScores(np.arange(len(own) + 1) * STEP / RATE, own) for name, own in scores.items()}
    show("files, YAMNet", **areas(shared.truth, tables, classes))
    for threshold in np.arange(0.05, 1, 0.025):
        found = {name: events_above(table, dict.fromkeys(classes, threshold)) for name, table in tables.items()}
        if event_summary(shared.truth, found, classes)["precision"] >= PEER_PRECISION:
            break
    events = {name: [ReportedEvent(*e, e.onset + lag, e.offset + lag) for e in own] for name, own in found.items()}
    show_delays(f"fed live, YAMNet at {threshold:.3f}", shared.truth, events, classes)


def files(shared):
    paths = [shared.bank / "dev_scenes" / "audio" / name for name in shared.truth]
    for model in map(load_model, shared.models):
        found = dict(zip(shared.truth, score_files(Engine(model, RunOptions(files=True)), paths), strict=True))
        tables = {name: FrameScores(each.edges, each.scores) for name, each in found.items()}
        classes = model.card.on_by_default
        summary = event_summary(shared.truth, {name: each.events for name, each in found.items()}, classes)
        show(f"files, {model.name}", **areas(shared.truth, tables, classes), **summary)


def changes(shared):
    """Every fourth scene, changed as recordings are."""
    scenes = {name: shared.scene(name) for name in list(shared.truth)[::4]}
    forms = {
        "as it is": (RATE, 1),
        "-30 dB": (RATE, 10**-1.5),
        "8 kHz": (8000, 1),
        "44.1 kHz": (44_100, 1),
        "48 kHz": (48_000, 1),
    }
    for model in map(load_model, shared.models):
        engine, clean = Engine(model), None
        for form, (rate, gain) in forms.items():
            events = {}
            for name, samples in scenes.items():
                stream, pcm = (
                    engine.open(rate),
                    (soxr.resample(samples, RATE, rate) * gain * 32767).round().astype(np.int16),
                )
                events[name] = [e for e in engine.step({stream: pcm}, [stream])[stream].events if e.offset is not None]
            clean = clean or events
            same = event_figures(clean, events, model.classes).overall["segment_f1"]
            truth = {name: shared.truth[name] for name in scenes}
            show(f"{form}, {model.name}", **event_summary(truth, events, model.classes), f1_against_unchanged=same)


def day(shared):
    """The scenes joined into one stream and repeated. The figures are the last round's."""
    scenes, engine = [shared.scene(name) for name in shared.truth], Engine(load_model(shared.models[0]))
    starts = np.cumsum([0, *map(len, scenes)]) / RATE
    joined = zip(starts, shared.truth.values(), strict=False)
    truth = {"all": [Label(start + on, start + off, label) for start, labels in joined for on, off, label in labels]}
    stream, rounds = engine.open(RATE, patient=True), int(np.ceil(HOURS * 3600 / starts[-1]))
    sizes = []
    for _ in range(rounds):
        updates = [engine.step({stream: samples})[stream] for samples in scenes]
        sizes.append(psutil.Process().memory_info().rss >> 20)
    zero, classes = (rounds - 1) * starts[-1], stream.labels
    closed = [event for update in updates for event in update.events if (event.offset or 0) > zero]
    events = {"all": [Label(max(0, event.onset - zero), event.offset - zero, event.label) for event in closed]}
    edges = np.concatenate([updates[0].edges[:1], *(update.edges[1:] for update in updates)]) - zero
    kept = edges[:-1] >= 0
    table = {"all": FrameScores(edges[np.r_[kept, True]], np.concatenate([update.scores for update in updates])[kept])}
    figures = {"psds1": psds(truth, table, classes, PSDS1).value} | event_summary(truth, events, classes)
    show(f"one stream, to hour {rounds * starts[-1] / 3600:.1f}", **figures, rss_mb_every_fourth_round=sizes[::4])


def long_sounds(shared):
    """Each dev clip of a steady class, going to and fro for ten minutes, after ten seconds of a quiet room."""
    engine = Engine(load_model(shared.models[0]))
    room = read_audio(next((shared.bank / "dev" / "backgrounds" / "room_tone").iterdir()), RATE)
    room = np.pad(room / room.std(), (0, (LONG_SECONDS + 10) * RATE), "symmetric")[: (LONG_SECONDS + 10) * RATE]
    for label in LONG_SOUNDS:
        counts, shares, clips = [], [], sorted((shared.bank / "dev" / "events" / label).glob("*__0.*"))[:8]
        for clip in clips:
            middle = read_audio(clip, RATE)[RATE // 2 : -RATE // 2]
            sound = np.pad(middle / middle.std(), (0, LONG_SECONDS * RATE), "symmetric")[: LONG_SECONDS * RATE]
            stream = engine.open(RATE)
            events = engine.step({stream: 0.005 * room + 0.05 * np.pad(sound, (10 * RATE, 0))}, [stream])[stream].events
            own = [event for event in events if event.label == label and event.offset is not None]
            if own and own[0].onset < 15:
                counts.append(len(own))
                shares.append(round(sum(event.offset - event.onset for event in own) / LONG_SECONDS, 2))
        show(f"ten minutes of {label}", clips=len(clips), heard_at_the_start=len(counts), events=counts, shares=shares)


def backgrounds(shared):
    """A clip of each dev background going to and fro for minutes, loud and soft, in 16 bits."""
    engine, alarms, length = Engine(load_model(shared.models[0])), Counter(), BACKGROUND_MINUTES * 60 * RATE
    clips = sorted((shared.bank / "dev" / "backgrounds").glob("*/*__0.*"))
    for clip, dbfs in product(clips, BACKGROUND_DBFS):
        samples = np.pad(read_audio(clip, RATE), (0, length), "symmetric")[:length]
        pcm = (samples * (10 ** (dbfs / 20) / samples.std() * 32767)).clip(-32767, 32767).round().astype(np.int16)
        stream = engine.open(RATE)
        alarms.update(event.label for event in engine.step({stream: pcm}, [stream])[stream].events if not event.offset)
    hours = len(clips) * len(BACKGROUND_DBFS) * BACKGROUND_MINUTES / 60
    show("backgrounds alone", hours=hours, per_hour=alarms.total() / hours, false_alarms=dict(alarms))


def clips(shared):
    """The dev clips as they were recorded, unmixed and ranked by their peak score."""
    paths = sorted((shared.bank / "dev").glob("*/*/*.opus"))
    kinds = np.array([path.parent.name for path in paths])
    for model in map(load_model, shared.models):
        found = list(score_files(Engine(model), paths))
        peaks = dict(zip(found[0].labels, np.stack([each.scores.max(0) for each in found], axis=1), strict=True))
        ranked = {label: average_precision(kinds == label, own) for label, own in peaks.items() if label in kinds}
        smoke = Counter(kinds[["smoke_alarm" in {event.label for event in each.events} for each in found]].tolist())
        figures = {label: ranked[label] for label in ("alarm", "baby_cry")} | {"mean": np.mean([*ranked.values()])}
        show(f"{len(paths)} clips, {model.name}", **figures, taken_for_smoke_alarms=dict(smoke))


def pauses(shared):
    """Dev speech, clip after clip, 20 dB over a quiet room: how well a low score finds the frames between its spans."""
    spoken = [read_audio(path, RATE) for path in sorted((shared.bank / "dev" / "events" / "speech").iterdir())]
    room = read_audio(next((shared.bank / "dev" / "backgrounds" / "room_tone").iterdir()), RATE)
    for model in map(load_model, shared.models):
        engine, paused, scores = Engine(model), [], []
        for first in range(0, len(spoken), TALK_CLIPS):
            parts = [0.05 * each / each.std() for each in spoken[first : first + TALK_CLIPS]]
            starts, talk = np.cumsum([0, *map(len, parts)]) / RATE, np.concatenate(parts)
            spans = np.vstack([active_spans(part, RATE) + start for part, start in zip(parts, starts, strict=False)])
            stream = engine.open(RATE, StreamOptions(labels=("speech",)))
            noise = 0.005 * np.pad(room / room.std(), (0, len(talk)), "symmetric")[: len(talk)]
            update = engine.step({stream: talk + noise}, [stream])[stream]
            centres = (update.edges[1:] + update.edges[:-1])[:, None] / 2
            paused.append(~((spans[:, 0] < centres) & (centres < spans[:, 1])).any(1))
            scores.append(update.scores[:, 0])
        paused, scores = np.concatenate(paused), np.concatenate(scores)
        show(f"pauses in talk, {model.name}", share=paused.mean(), average_precision=average_precision(paused, -scores))


if __name__ == "__main__":
    cases = files, delay, yamnet, changes, clips, pauses, day, long_sounds, backgrounds
    run_cases(__doc__, {case.__name__: case for case in cases})
