"""Classes that are off by default, and the card's text."""

import json
from dataclasses import replace

import pytest

import streamsed
from streamsed.bundled import DEMO_RECORDING
from streamsed.cli.main import main
from streamsed.detection.card_text import card_text
from streamsed.detection.model import load_model, save_model


@pytest.fixture(scope="module")
def without_speech(tmp_path_factory):
    home, path = load_model("home"), tmp_path_factory.mktemp("off") / "quiet.onnx"
    save_model(replace(home, card=replace(home.card, off_by_default=("speech",), notes=("A note.",)), path=path))
    return str(path)


def tagged(capsys, model, *flags):
    assert main(["tag", str(DEMO_RECORDING), "--model", model, "--format", "jsonl", *flags]) == 0
    return {json.loads(line)["label"] for line in capsys.readouterr().out.splitlines()}


def test_a_class_that_is_off_is_reported_only_when_named(without_speech, capsys):
    assert "speech" not in tagged(capsys, without_speech, "--threshold", "0.5")
    assert tagged(capsys, without_speech, "--labels", "speech", "--threshold", "speech=0.5") == {"speech"}
    assert "speech" not in streamsed.Detector(16_000, without_speech).labels


@pytest.mark.parametrize("labels", [None, ["dog"]])
def test_a_threshold_for_a_class_that_is_off_is_refused(without_speech, labels):
    with pytest.raises(streamsed.StreamsedError, match="speech has a threshold, but it is off by default"):
        streamsed.Detector(16_000, without_speech, labels=labels, threshold={"Speech": 0.5})


def test_the_card_shows_notes_and_classes_that_are_off(without_speech, capsys):
    assert main(["models", without_speech]) == 0
    text = capsys.readouterr().out
    assert "| speech (off) " in text
    assert "\nA note.\n" in text


def test_the_card_shows_each_member_and_a_class_without_figures():
    card = load_model("home").card
    members = replace(card.members[0], weight=3.0), card.members[0]
    text = card_text(replace(card, members=members, evaluation=card.evaluation | {"classes": {"cat": {}}}))
    assert "1. Weight 0.75" in text
    assert "2. Weight 0.25" in text
    assert "parameters" not in card_text(replace(card, members=(replace(card.members[0], training={}),)))
    (row,) = (line for line in text.splitlines() if line.startswith("| dog "))
    assert [cell.strip() for cell in row.split("|")[3:-1]] == ["-"] * 4
