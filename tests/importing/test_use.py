"""A model with a tagger in it, in the engine and in each command."""

import json
from dataclasses import replace

import numpy as np
import pytest
import soxr
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.io import wavfile

import streamsed
from streamsed.cli.main import main
from streamsed.detection.classifier import Classifier
from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model, save_model
from streamsed.detection.options import StreamOptions
from tests.detection.feeding import RATE, demo, engine_of, gathered, hear
from tests.detection.test_chunking import assert_same
from tests.importing.taggers import onnx_tagger, scene, tone

ROUNDING = 1e-3  # the geometric mean takes a root, which magnifies the rounding of a network's scores near 0


def sound():
    return np.concatenate([demo(), scene((1000, 1, 1.5), (3000, 2, 4), seconds=9)])


def run(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture
def windows(monkeypatch):
    """The size of each batch that a tagger is given."""
    sizes, call = [], Classifier.__call__
    monkeypatch.setattr(Classifier, "__call__", lambda self, batch: sizes.append(len(batch)) or call(self, batch))
    return sizes


def test_the_tagger_rules_out_what_it_does_not_hear_and_leaves_other_classes_alone(plus):
    ours, alone = hear(engine_of(plus), demo()).closed, hear(engine_of("home"), demo()).closed
    assert "dog" in {event.label for event in alone}
    others = [event for event in alone if event.label not in load_model(plus).card.members[1].classes]
    assert len(others) >= 3
    assert ours == others


def test_an_event_that_is_borne_out_has_the_network_s_timing_and_comes_early(plus):
    samples = demo().copy()
    samples[round(5.4 * RATE) :][:640] = 0.2 * tone(500, 0.04)  # all that this tagger knows of dogs
    detector, stops = streamsed.Detector(RATE, plus, labels=["dog"]), range(1280, len(samples), 1280)
    (began, _), (_, event) = [(stop / RATE, e) for stop in stops for e in detector.feed(samples[stop - 1280 : stop])]
    (own,) = streamsed.tag(samples, sample_rate=RATE, labels=["dog"])
    assert (event.onset, event.offset) == pytest.approx((own.onset, own.offset), abs=0.13)
    assert began < own.onset + 0.6


@settings(max_examples=10)
@given(
    cuts=st.lists(st.integers(0, 22 * RATE), max_size=30), rate=st.sampled_from([RATE, 44_100]), patient=st.booleans()
)
@example(cuts=list(range(0, 22 * RATE, 1536)), rate=RATE, patient=False)
@example(cuts=list(range(700)), rate=RATE, patient=False)
def test_any_chunking_gives_the_same_scores_and_events(plus, cuts, rate, patient):
    samples = soxr.resample(sound(), RATE, rate)
    whole = hear(engine_of(plus), samples, rate=rate)
    assert {"speech", "doorbell", "smoke_detector"} <= {event.label for event in whole.closed}
    assert_same(hear(engine_of(plus), samples, cuts, rate, patient=patient), whole, ROUNDING)


@pytest.mark.parametrize("length", [0, 1, 100, 321, 3839, 3840, 3841, 4100, 7680, 16_001])
def test_scores_run_from_the_first_sample_to_the_last(plus, length):
    heard = hear(engine_of(plus), sound()[:length])
    assert heard.edges[-1] == pytest.approx(length / RATE, abs=1e-6)
    assert len(heard.scores) == len(heard.embeddings) == len(heard.edges) - 1
    assert ((heard.scores >= 0) & (heard.scores <= 1)).all()


def test_streams_share_the_tagger_s_batches_and_do_not_affect_each_other(plus, windows):
    engine, sounds = engine_of(plus), [sound(), sound()[::-1], 0.01 * np.column_stack([sound(), sound()[::-1]])]
    streams, buffers = [engine.open(RATE) for _ in sounds], [each[:1600].copy() for each in sounds]
    steps = []
    for start in range(0, 20 * RATE, 1600):
        for buffer, samples in zip(buffers, sounds, strict=True):
            buffer[:] = samples[start : start + 1600]  # as a sound card's driver does
        steps.append(engine.step(dict(zip(streams, buffers, strict=True))))
    steps.append(engine.step({}, streams))
    assert max(windows) == 3
    for stream, samples in zip(streams, sounds, strict=True):
        assert_same(gathered([step[stream] for step in steps]), hear(engine, samples[: 20 * RATE]), ROUNDING)


def test_a_class_scores_the_same_whichever_others_are_chosen(plus):
    engine = engine_of(plus)
    every, labels = hear(engine, sound()).scores, engine.model.card.on_by_default
    for label in ("dog", "speech", "doorbell"):
        own = hear(engine, sound(), options=StreamOptions([label])).scores
        np.testing.assert_allclose(own[:, 0], every[:, labels.index(label)], atol=1e-6)


@pytest.mark.parametrize(
    "change", [lambda x: x / 100, lambda x: x + 0.3, lambda x: np.column_stack([x, -x])], ids=["quiet", "DC", "opposed"]
)
def test_gain_offset_and_phase_make_no_difference_to_the_tagger(plus, change):
    samples, options = scene((1000, 2, 3)), StreamOptions(["doorbell"])
    usual, changed = (hear(engine_of(plus), each, options=options) for each in (samples, change(samples)))
    assert len(usual.closed) == 1
    np.testing.assert_allclose(changed.scores, usual.scores, atol=0.02)


def test_the_tagger_rests_while_nothing_changes_and_a_steady_sound_stays_one_event(plus, windows):
    (event,) = hear(engine_of(plus), scene((1000, 30, 50), seconds=60), options=StreamOptions(["doorbell"])).closed
    assert (event.onset, event.offset) == pytest.approx((30, 50), abs=0.1)
    quiet = sum(windows)
    windows.clear()
    hear(engine_of(plus), np.resize(demo()[RATE : 4 * RATE], 60 * RATE))
    assert 60 / 4 <= quiet < 0.5 * sum(windows)


def test_a_name_keeps_a_model_among_the_user_s(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("STREAMSED_MODELS", str(tmp_path / "mine"))
    command = "import", onnx_tagger(tmp_path / "t.onnx"), "--classes", tmp_path / "t.txt", "--with", "home"
    assert run("models", "home-plus") == 1
    assert "streamsed import yamnet --with home --name home-plus" in capsys.readouterr().err
    assert [run(*command, "--name", name) for name in ("home", "../up", "home-plus")] == [2, 2, 0]
    assert run(*command) == 2
    assert [each.name for each in (tmp_path / "mine").iterdir()] == ["home-plus.onnx"]
    assert run("models") == 0
    assert "| home-plus " in capsys.readouterr().out
    for number in range(2):
        wavfile.write(tmp_path / f"{number}.wav", RATE, scene((1000, 2, 3)))
    assert run("tag", *tmp_path.glob("*.wav"), "--model", "home-plus", "--format", "tsv", "--jobs", 2) == 0
    assert capsys.readouterr().out.count("\tdoorbell\n") == 2


def test_the_card_names_the_source_and_its_classes_can_be_searched(plus, capsys):
    assert run("models", plus) == 0
    assert "Imported from tones.onnx" in " ".join(capsys.readouterr().out.split())
    assert run("models", plus, "--search", "DING") == 0
    assert [row.split()[1] for row in capsys.readouterr().out.splitlines()[2:]] == ["doorbell", "ding_dong"]
    with pytest.raises(streamsed.StreamsedError, match=r"did you mean smoke_alarm or smoke_detector\?"):
        streamsed.Detector(RATE, plus, labels=["smoke"])


@pytest.fixture
def labelled(tmp_path):
    (tmp_path / "audio").mkdir()
    rows = ["filename\tonset\toffset\tevent_label"]
    for number in range(3):
        wavfile.write(tmp_path / "audio" / f"{number}.wav", RATE, np.r_[demo(), scene((1000, 1 + number, 3 + number))])
        start = len(demo()) / RATE + number
        sounds = (0.8, 4.4, "speech"), (5.3, 6, "dog"), (start + 1, start + 3, "doorbell")
        rows += [f"{number}.wav\t{onset}\t{offset}\t{label}" for onset, offset, label in sounds]
    (tmp_path / "truth.tsv").write_text("\n".join(rows))
    return tmp_path / "truth.tsv", tmp_path / "audio"


@pytest.mark.parametrize("others", [None, [], ["home-10s"]], ids=["tune", "fuse alone", "fuse"])
def test_tune_and_fuse_give_a_model_that_evaluate_agrees_with(plus, labelled, tmp_path, capsys, others):
    (truth, audio), out, labels = labelled, tmp_path / "out.onnx", ["--labels", "speech,dog,doorbell"]
    command = ["tune", "--model", plus] if others is None else ["fuse", plus, *others]
    assert run(*command, "--truth", truth, "--audio", audio, "--out", out, *labels) == 0
    capsys.readouterr()
    assert run("evaluate", truth, "--audio", audio, "--model", out, "--format", "json", *labels) == 0
    figures, card = json.loads(capsys.readouterr().out), load_model(out).card
    assert figures["classes"]["doorbell"]["overlap_recall"] == 1
    assert set(load_model(plus).classes) <= set(card.classes)
    assert streamsed.tag(scene((3000, 1, 2)), sample_rate=RATE, model=out, labels=["smoke_detector"])
    if others is not None:
        assert card.evaluation["segment_er"] == pytest.approx(figures["segment_er"])


def test_teach_uses_the_tagger_s_embedding_and_may_take_the_name_of_one_of_its_classes(plus, tmp_path):
    model, out = load_model(plus), tmp_path / "mine.onnx"
    save_model(replace(model, card=replace(model.card, off_by_default=("doorbell",)), path=out))
    chord = 2000, 3400, 4450  # to this tagger, some of the synthetic reference sounds are the same as any single tone
    for number in range(3):
        wavfile.write(tmp_path / f"{number}.wav", RATE, scene(*((hz, 1 + number / 3, 2.5) for hz in chord), seconds=4))
    assert run("teach", "dog", *tmp_path.glob("*.wav"), "--out", out) == 2
    assert run("teach", "doorbell", *tmp_path.glob("*.wav"), "--out", out) == 0
    assert load_model(out).card.taught[0].member == 1
    samples, engine = scene((1000, 1, 2), *((hz, 5, 6) for hz in chord)), Engine(load_model(out), embed=True)
    heard = hear(engine, samples)
    (event,) = (each for each in heard.closed if each.label == "doorbell")
    assert event.onset == pytest.approx(5, abs=0.15)
    assert 5.85 < event.offset < 7  # the sound stays in the embedding for a window
    assert_same(hear(engine, samples, range(0, len(samples), 1536)), heard)
    assert run("import", onnx_tagger(tmp_path / "t.onnx"), "--classes", tmp_path / "t.txt", "--out", out) == 2


def test_a_taught_class_is_kept_when_a_tagger_joins_its_model(tmp_path):
    samples, mine, out = scene((2000, 1, 2), seconds=4), tmp_path / "mine.onnx", tmp_path / "out.onnx"
    wavfile.write(tmp_path / "bell.wav", RATE, samples)
    assert run("teach", "Doorbell", tmp_path / "bell.wav", "--out", mine) == 0
    tagger = onnx_tagger(tmp_path / "t.onnx")
    assert run("import", tagger, "--classes", tmp_path / "t.txt", "--with", mine, "--out", out) == 0
    before, after = (streamsed.tag(samples, sample_rate=RATE, model=each, labels=["doorbell"]) for each in (mine, out))
    assert before == after != []
