"""Draws the manual's picture of scores becoming an event: the default model on the bark in the demo recording."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from streamsed import Engine, StreamOptions
from streamsed.audio.media import read_audio
from streamsed.bundled import DEMO_RECORDING

LABEL, SHOWN_SECONDS = "dog", (4.9, 6.7)
STEP_SECONDS = 0.08  # as a microphone delivers
BLUE, AMBER, GREY = "#1f5fa8", "#c97a00", "#555555"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", type=Path, metavar="OUT.png")
out = parser.parse_args().out

engine = Engine()
rate, settings = engine.model.sample_rate, engine.model.card.decoder[LABEL]
samples, step = read_audio(DEMO_RECORDING, rate), round(STEP_SECONDS * rate)
stream = engine.open(rate, StreamOptions(labels=[LABEL]))
updates = {
    stop / rate: engine.step({stream: samples[stop - step : stop]})[stream] for stop in range(step, len(samples), step)
}
reported = [(at, event) for at, update in updates.items() for event in update.events]
(onset_reported, _), (offset_reported, event) = [each for each in reported if each[1].onset > SHOWN_SECONDS[0]][:2]
scores = np.concatenate([update.scores[:, 0] for update in updates.values()])
early_scores = np.concatenate([update.early_scores[:, 0] for update in updates.values()])
edges = np.arange(len(scores) + 1) * engine.frame_seconds

figure = Figure(figsize=(8.5, 4.6), layout="constrained")
sound, lane, result = figure.subplots(3, sharex=True, height_ratios=[1, 3, 1.2])
sound.plot(np.arange(len(samples)) / rate, samples, color=GREY, linewidth=0.4)
sound.set(ylabel="sound", yticks=[])

lane.stairs(scores, edges, color=BLUE, linewidth=2, label="score")
lane.stairs(early_scores, edges, color=BLUE, linestyle=":", label="early score")
lane.axvspan(event.onset, event.offset, color=AMBER, alpha=0.15, linewidth=0)
for name, level, style in (("threshold", settings.threshold, "--"), ("release level", settings.release, "-.")):
    lane.axhline(level, color=GREY, linestyle=style, linewidth=0.9)
    lane.text(SHOWN_SECONDS[1], level + 0.015, name, color=GREY, ha="right", va="bottom")
lane.set(ylabel=f"scores for {LABEL}", ylim=(0, 1.05))
lane.legend(loc="center left", frameon=False)

result.barh(0, event.offset - event.onset, left=event.onset, color=AMBER)
result.text((event.onset + event.offset) / 2, 0, LABEL, color="white", weight="bold", ha="center", va="center")
for name, seconds in (("onset reported", onset_reported), ("offset reported", offset_reported)):
    result.plot(seconds, -0.75, "^", color=GREY)
    result.text(seconds, -1.05, name, color=GREY, ha="center", va="top")
result.set(ylabel="event", yticks=[], ylim=(-1.9, 0.6), xlim=SHOWN_SECONDS, xlabel="seconds")
for axes in figure.axes:
    axes.spines[["top", "right"]].set_visible(False)
figure.savefig(out, dpi=110)
