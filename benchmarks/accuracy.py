"""Measures accuracy and delay on the dev scenes, at the default thresholds, and how a long stream fares."""

import numpy as np
import psutil
import soxr
from harness import RATE, STEP, run_cases, show

import streamsed
from streamsed.audio.media import read_audio
from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model
from streamsed.evaluation.delays import median_delays
from streamsed.evaluation.event_metrics import event_figures
from streamsed.evaluation.labels import Label, ReportedEvent
from streamsed.evaluation.psds import PSDS1, psds
from streamsed.evaluation.scores import FrameScores, events_above
from streamsed.tagging.detect import detect_files

HOURS = 24
LONG_SOUNDS = ("vacuum_cleaner", "blender", "running_water", "frying", "siren")
LONG_SECONDS = 600
PEER_PRECISION = 0.8


def event_summary(truth, events, classes):
    overall = event_figures(truth, events, classes).overall
    names = {"precision": "overlap_precision", "recall": "overlap_recall", "per_event": "detections_per_event"}
    return {name: overall[key] for name, key in names.items()}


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
        show_delays(f"fed live, {model}", shared.truth, events, load_model(model).classes)


def yamnet(shared):
    """Its score for a step is a mean over the windows that cover the step, the last of which ends a window later."""
    peer = shared.peer()
    model, classes, lag = peer.Yamnet(), list(peer.CLASSES), peer.WINDOW / RATE - STEP / RATE / 2
    scores = {name: model.scores(shared.scene(name), STEP) for name in shared.truth}
    tables = {name: FrameScores(np.arange(len(own) + 1) * STEP / RATE, own) for name, own in scores.items()}
    show("files, YAMNet", psds1=psds(shared.truth, tables, classes, PSDS1).value)
    for threshold in np.arange(0.05, 1, 0.025):
        found = {name: events_above(table, dict.fromkeys(classes, threshold)) for name, table in tables.items()}
        if event_summary(shared.truth, found, classes)["precision"] >= PEER_PRECISION:
            break
    events = {name: [ReportedEvent(*e, e.onset + lag, e.offset + lag) for e in own] for name, own in found.items()}
    show_delays(f"fed live, YAMNet at {threshold:.3f}", shared.truth, events, classes)


def files(shared):
    paths = [shared.bank / "dev_scenes" / "audio" / name for name in shared.truth]
    for model in map(load_model, shared.models):
        found = dict(zip(shared.truth, detect_files(Engine(model), paths), strict=True))
        tables = {name: FrameScores(each.edges, each.scores) for name, each in found.items()}
        summary = event_summary(shared.truth, {name: each.events for name, each in found.items()}, model.classes)
        show(f"files, {model.name}", psds1=psds(shared.truth, tables, model.classes, PSDS1).value, **summary)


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
    zero, classes = (rounds - 1) * starts[-1], engine.model.classes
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
    """Each dev background for a minute."""
    engine, events = Engine(load_model(shared.models[0])), 0
    clips = sorted((shared.bank / "dev" / "backgrounds").glob("*/*__0.*"))
    for clip in clips:
        stream, samples = engine.open(RATE), np.pad(read_audio(clip, RATE), (0, 60 * RATE), "symmetric")[: 60 * RATE]
        events += sum(event.offset is None for event in engine.step({stream: samples}, [stream])[stream].events)
    show("backgrounds alone", minutes=len(clips), false_alarms=events, per_hour=60 * events / len(clips))


if __name__ == "__main__":
    run_cases(__doc__, {case.__name__: case for case in (files, delay, yamnet, changes, day, long_sounds, backgrounds)})
