"""`streamsed tune`. A minute stands for the night, so the rates are in the hundreds."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import poisson

from streamsed.detection.card_text import card_text
from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model, save_model
from streamsed.detection.options import StreamOptions
from streamsed.evaluation.labels import Label
from streamsed.evaluation.scores import FrameScores, peak_scores
from streamsed.recordings.inputs import find_recordings
from streamsed.recordings.replay import replay_events
from streamsed.tuning.cards import with_decoder
from streamsed.tuning.false_alarms import RecallCurve, rate_bound, score_background
from tests.audio_files.forms import write_wav
from tests.detection.feeding import RATE, demo

LABELS = ("dog", "cat", "glass_break", "knock")
CHOICE = ["--labels", ",".join(LABELS)]


def eager(path, peaks):
    """home, with low thresholds, and these peak scores for its true events."""
    model = load_model("home")
    decoder = {label: replace(own, threshold=0.3, early_threshold=0.4) for label, own in model.card.decoder.items()}
    by_class = {label: own | {"peak_scores": peaks} for label, own in model.card.evaluation["classes"].items()}
    card = replace(model.card, decoder=decoder, evaluation=model.card.evaluation | {"classes": by_class})
    save_model(replace(model, card=card, path=path))
    return path


def test_the_tuned_model_does_what_was_promised(scenes, tmp_path, command):
    def tagged(model):
        done = command("tag", scenes / "audio", "--model", model, *CHOICE, "--format", "jsonl", "--jobs", 1)
        return [json.loads(line) for line in done.out.splitlines()]

    model, out = eager(tmp_path / "eager.onnx", [1.0, 1.0]), tmp_path / "tuned.onnx"
    before = tagged(model)
    hours = (4 * len(demo()) / RATE + 6 * 0.37) / 3600
    rate = 1.01 * rate_bound(len(before) - 2, hours)
    done = command(
        "tune", "--audio", scenes / "audio", "--model", model, *CHOICE, "--out", out, "--false-alarms-per-hour", rate
    )
    after = tagged(out)
    assert 0 < len(after) <= len(before) - 2
    assert f" h: {len(after)}. " in done.out
    gone = [
        [old["file"], f"{old['onset']:.2f}"]
        for old in before
        if not any(
            (new["file"], new["label"]) == (old["file"], old["label"])
            and max(new["onset"], old["onset"]) < min(new["offset"], old["offset"])
            for new in after
        )
    ]
    assert gone
    assert [line.split()[:2] for line in done.out.splitlines() if ".wav" in line] == gone

    old, new = load_model(model).card, load_model(out).card
    raised = [label for label in old.classes if new.decoder[label] != old.decoder[label]]
    assert set(raised) <= set(LABELS)
    for label in raised:
        assert new.decoder[label].threshold > 0.3
        assert new.evaluation["classes"][label]["overlap_recall"] is None
    assert new.evaluation["classes"]["speech"] == old.evaluation["classes"]["speech"]
    assert (new.evaluation["overlap_precision"], new.evaluation["psds1"]) == (None, old.evaluation["psds1"])
    assert "streamsed tune" in card_text(new)


def test_a_rate_is_met_at_the_hop_of_listen(scenes, tmp_path, command):
    given = [scenes / "audio", "--model=home-10s", *CHOICE, "--threshold=0.01"]
    live, files = (command("tag", *given, "--format=jsonl", *flags).out.count("\n") for flags in (["--hop=1"], []))
    assert live != files
    done = command("tune", "--audio", *given, "--false-alarms-per-hour=100000", "--out", tmp_path / "tuned.onnx")
    assert f" h: {live}. " in done.out


def test_idle_stretches_are_dropped_and_gaps_kept(tmp_path):
    """Some sound is missing in the middle of the talk."""
    quiet = np.random.default_rng(0).normal(0, 1e-4, 50 * RATE)
    write_wav(tmp_path / "whole.wav", np.r_[demo(), quiet, demo()[: 4 * RATE]])
    pause = ["-af", "asetpts='PTS+gte(T,2.5)*0.3/TB'", "-c:a", "pcm_s16le"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", tmp_path / "whole.wav", *pause, tmp_path / "gap.mka"], check=True)
    recordings = {each.name: each for each in find_recordings([tmp_path])}
    background = score_background(Engine(load_model("home")), recordings, StreamOptions(["speech", "knock"]))
    assert len({stretch.clock.start_seconds for stretch in background.score_set.stretches}) == 2
    assert (
        sum(len(stretch.scores) for stretch in background.score_set.stretches) * background.score_set.frame_seconds
        < 0.8 * 3600 * background.hours
    )
    for file, events in replay_events(background.score_set, background.decoder).items():
        assert len(events) >= 2
        assert sorted(events) == sorted(
            (each.onset, each.offset, each.label) for each in background.score_set.events[file]
        )


def test_with_truth_the_f1_is_as_printed_and_no_worse(scenes, tmp_path, command, evaluated):
    model, out = eager(tmp_path / "eager.onnx", []), tmp_path / "tuned.onnx"
    truth = tmp_path / "truth.tsv"
    truth.write_text((scenes / "truth.tsv").read_text().replace("event_label", "what").replace("dog", "bark"))
    flags = ["--audio", scenes / "audio", "--label-column", "what", "--map", "bark=dog"]
    done = command("tune", "--truth", truth, *flags, "--model", model, "--out", out)
    before, after = (evaluated(truth, *flags, "--model", each)["segment_f1"] for each in (model, out))
    assert after >= before
    assert next(line.split() for line in done.out.splitlines() if line.startswith("all"))[2:4] == [
        f"{before:.3f}",
        f"{after:.3f}",
    ]
    assert load_model(out).card.decoder["siren"].threshold == 0.3


def test_refusals(scenes, tmp_path, command):
    model, out = eager(tmp_path / "eager.onnx", [0.3, 0.31]), tmp_path / "tuned.onnx"
    write_wav(tmp_path / "muted.wav", np.zeros(5 * RATE))
    for arguments, words in [
        ([], "--labels"),
        ([*CHOICE], "record 3 h or more"),
        ([*CHOICE, "--false-alarms-per-hour", 0], "more than 0"),
        ([*CHOICE, "--false-alarms-per-hour", 1000], "nearly deaf"),
        ([*CHOICE, "--audio", tmp_path / "muted.wav"], "digital silence"),
        ([*CHOICE, "--out", model], "also an input"),
    ]:
        done = command("tune", "--audio", scenes / "audio" / "0.wav", "--model", model, "--out", out, *arguments)
        assert done.status != 0
        assert words in done.error
    assert not out.exists()


@pytest.mark.parametrize("count", [0, 3, 40])
def test_the_bound_is_poisson_s(count):
    assert poisson.cdf(count, 8 * rate_bound(count, 8)) == pytest.approx(0.05)


def test_deafness_is_judged_from_the_measured_threshold_however_often_it_is_tuned(tmp_path):
    scores = np.float32([0.1, 0.3, 0.99, 0.5, 0.7, 0.9])[:, None]
    truth = {"a": [Label(0, 2, "dog"), Label(3, 4, "dog"), Label(4.2, 4.4, "dog"), Label(5, 9, "dog")]}
    (peaks,) = peak_scores(truth, {"a": FrameScores(np.arange(7.0), scores)}, ["dog"])
    card = load_model(eager(tmp_path / "eager.onnx", peaks)).card
    for threshold in (0.4, 0.6):
        card = with_decoder(card, {"dog": replace(card.decoder["dog"], threshold=threshold)})
        assert RecallCurve(card, "dog").kept(np.array([0.3, 0.6, 0.95])) == pytest.approx([1, 0.5, 0], abs=1e-3)
