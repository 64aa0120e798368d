"""What each of the five mechanisms that keep one sound one event is worth: the figures with all, and without each.

Thresholds stay as they were tuned. Any overlap counts for precision and recall.
"""

from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from harness import RATE, run_cases, show

from streamsed.audio.blocks import Block
from streamsed.audio.media import read_audio
from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model
from streamsed.detection.options import StreamOptions
from streamsed.evaluation.event_metrics import event_figures
from streamsed.evaluation.labels import Label
from streamsed.recordings import scan
from streamsed.simulation.alarms import PIEZO_HZ

LONG_SECONDS, LEAD_SECONDS, CLIPS_PER_CLASS = 60, 5, 6
ALARMS, BURST_SECONDS, CYCLE_SECONDS = 10, 0.7, 5.7
PIECE_SECONDS, DROPOUT_SECONDS = 5, 0.1
FIGURES = {
    "events": "detections",
    "precision": "overlap_precision",
    "recall": "overlap_recall",
    "per_event": "detections_per_event",
    "collar_f1": "collar_f1",
    "segment_f1": "segment_f1",
}


def with_settings(model, **changes):
    decoder = {label: replace(own, **changes) for label, own in model.card.decoder.items()}
    return replace(model, card=replace(model.card, decoder=decoder))


def without_hold(model):
    def unheld(member):
        return replace(member, hold_odds=(1.0,) * len(member.hold_odds)) if member.kind == "streaming" else member

    return replace(model, card=replace(model.card, members=tuple(map(unheld, model.card.members))))


def ablations(model):
    yield "all", model
    yield "no hold", without_hold(model)
    yield "no release", with_settings(model, release_odds=1.0)
    yield "no gap", with_settings(model, gap_seconds=0.0)
    yield "no lasting", with_settings(model, lasting_release=1.0)


def detect(model, sounds):
    """`sounds` has each file's blocks."""
    scans = (scan.Scan(Path(name), sound=blocks) for name, blocks in sounds.items())
    return {
        name: each.events
        for name, each in zip(sounds, scan.run_scans(Engine(model), scans, StreamOptions()), strict=True)
    }


def show_figures(title, truth, events, model):
    labelled = {sound.label for sounds in truth.values() for sound in sounds}
    figures = event_figures(truth, events, [label for label in model.card.on_by_default if label in labelled]).overall
    show(f"{model.name}, {title}", **{name: round(float(figures[key]), 3) for name, key in FIGURES.items()})


def scenes(shared):
    """The dev scenes. Also counts the events that only the early head raised, and how many of those are true."""
    sounds = {name: [Block(shared.scene(name)[:, None], RATE, 0.0)] for name in shared.truth}
    for model in map(load_model, shared.models):
        for title, changed in ablations(model):
            events = detect(changed, sounds)
            show_figures(f"scenes, {title}", shared.truth, events, model)
            if changed is model:
                early = {name: [event for event in own if event.early_only] for name, own in events.items()}
                show_figures("scenes, early only", shared.truth, early, model)


def long_sounds(shared):
    """Dev clips of the steady classes, each going to and fro for a minute, after a few seconds of faint noise."""
    random = np.random.default_rng(0)
    for model in map(load_model, shared.models):
        sounds, truth = {}, {}
        for label in (label for label, own in model.card.decoder.items() if own.lasting_release < 1):
            for path in sorted(shared.bank.glob(f"dev/*/{label}/*.opus"))[:CLIPS_PER_CLASS]:
                clip = read_audio(path, RATE)
                long = 0.05 * np.resize(np.r_[clip, clip[::-1]], LONG_SECONDS * RATE) / clip.std()
                samples = np.pad(long, LEAD_SECONDS * RATE)
                samples += random.normal(0, 1e-3, len(samples))
                sounds[str(path)] = [Block(samples[:, None], RATE, 0.0)]
                truth[str(path)] = [Label(LEAD_SECONDS, LEAD_SECONDS + LONG_SECONDS, label)]
        for title, changed in ablations(model) if sounds else ():
            show_figures(f"long sounds, {title}", truth, detect(changed, sounds), model)


def patterns(shared):
    """Carbon monoxide alarms in faint noise: four beeps of 0.1 s and a pause of 5 s, five times over."""
    random, sounds, truth = np.random.default_rng(0), {}, {}
    time = np.arange(round((4 * CYCLE_SECONDS + BURST_SECONDS) * RATE)) / RATE
    on = (time % CYCLE_SECONDS < BURST_SECONDS) & (time % CYCLE_SECONDS % 0.2 < 0.1)
    for number, hz in enumerate(np.linspace(*PIEZO_HZ, ALARMS)):
        samples = np.pad(0.1 * on * np.sin(2 * np.pi * hz * time), LEAD_SECONDS * RATE)
        sounds[f"{number}"] = [Block((samples + random.normal(0, 1e-3, len(samples)))[:, None], RATE, 0.0)]
        truth[f"{number}"] = [Label(LEAD_SECONDS, LEAD_SECONDS + time[-1], "smoke_alarm")]
    for model in map(load_model, shared.models):
        for title, changed in ablations(model):
            show_figures(f"CO alarms, {title}", truth, detect(changed, sounds), model)


def dropouts(shared):
    """The dev scenes with a tenth of a second missing every five, so that detection starts anew each time."""
    size, kept = PIECE_SECONDS * RATE, round((PIECE_SECONDS - DROPOUT_SECONDS) * RATE)
    sounds = {
        name: [Block(samples[at : at + kept, None], RATE, at / RATE) for at in range(0, len(samples), size)]
        for name, samples in zip(shared.truth, map(shared.scene, shared.truth), strict=True)
    }
    for model in map(load_model, shared.models):
        show_figures("dropouts, all", shared.truth, detect(model, sounds), model)
        with patch.object(scan, "SEAM_SECONDS", -1.0):
            show_figures("dropouts, no seam", shared.truth, detect(model, sounds), model)


if __name__ == "__main__":
    run_cases(__doc__, {case.__name__: case for case in (scenes, long_sounds, patterns, dropouts)})
