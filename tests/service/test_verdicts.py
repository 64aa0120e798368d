"""Right and Wrong: what they do to later events, how long they last, and the folder that they are exported as."""

import io
import json
import shutil
import signal
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace

import numpy as np

from streamsed.detection.model import load_model, save_model
from streamsed.detection.stored import read_arrays, with_arrays
from streamsed.evaluation.labels import read_labels
from support.service import sounds
from support.service.listener import matching, receive, run
from support.service.servers import broker, wait_for
from tests.service.test_mqtt import Subscriber

STREAMS = {name: {"ingest": True} for name in ("hall", "yard")}
SETTINGS = {"labels": ["dog", "speech"], "streams": STREAMS, "history": {"path": "events.db"}}


def scene(gain=1.0, seed=0):
    """The demo up to its dog, at some level and over some noise."""
    samples = sounds.demo()[: round(6.7 * sounds.RATE)] * gain
    return (samples + np.random.default_rng(seed).normal(0, 10, len(samples))).astype(np.int16).tobytes()


def labels_heard(listener, stream, data):
    mark = len(listener.messages)
    listener.push(stream, data)
    return {each["label"] for each in matching(listener.messages[mark:], type="onset")}


def give(listener, event, verdict, status=200):
    return listener.send("PUT", f"/history/{event['id']}/verdict", {"verdict": verdict}, status=status)


def test_wrong_holds_back_repeats_on_that_stream_until_it_is_undone(listen, running, tmp_path):
    server = running(broker(tmp_path))
    home = running(Subscriber(server))
    listener = listen(settings={**SETTINGS, "mqtt": {"host": "127.0.0.1", "port": server.port, "hold": 0}})
    home.until("streamsed/available", "online")
    assert labels_heard(listener, "hall", scene()) == {"dog", "speech"}
    dog = listener.expect(type="offset", label="dog")
    assert give(listener, dog, "wrong")["applies"]
    wait_for(lambda: home.payloads("streamsed/hall/dog")[-2:] == ["ON", "OFF"])

    mark = len(home.messages)
    with listener.socket("/events?label=dog") as ordinary, listener.socket("/events?label=dog&held_back=1") as curious:
        assert labels_heard(listener, "hall", scene(0.3, seed=1)) == {"speech"}
        repeat = receive(curious, type="offset")
        assert (repeat["held_back"], repeat["held_back_by"]) == ("correction", dog["id"])
        assert "dog" in labels_heard(listener, "yard", scene(0.3, seed=1))
        assert receive(ordinary, type="onset")["stream"] == "yard"
    wait_for(lambda: "ON" in home.payloads("streamsed/yard/dog"))
    assert home.payloads("streamsed/hall/dog").count("ON") == 1
    assert repeat["id"].encode() not in b"".join(each.payload for each in home.messages[mark:])
    with listener.socket(f"/events?label=dog&since={dog['seq']}") as late:
        assert receive(late, type="onset")["stream"] == "yard"
    assert listener.ask(f"/history?id={repeat['id']}")["messages"][0] == repeat
    assert listener.metric("held_back_events_total", stream="hall", label="dog") == 1
    assert listener.metric("events_total", stream="hall", label="dog") == 1

    give(listener, repeat, "right")
    assert "dog" in labels_heard(listener, "hall", scene(0.3, seed=1))
    give(listener, repeat, None)
    assert "dog" not in labels_heard(listener, "hall", scene(0.3, seed=1))
    give(listener, dog, None)
    assert "dog" in labels_heard(listener, "hall", scene(0.3, seed=1))
    assert "no such event" in give(listener, {"id": "0" * 32}, "wrong", status=404)
    assert "'right' or 'wrong'" in give(listener, dog, "maybe", status=400)
    listener.finish(signal.SIGTERM)


def test_a_correction_outlives_its_event_and_notices_other_weights(listen, tmp_path):
    model = load_model()
    shutil.copy(model.path, tmp_path / "mine.onnx")
    first = listen(settings={**SETTINGS, "model": "mine.onnx"})
    first.push("hall", scene())
    give(first, dog := first.expect(type="offset", label="dog"), "wrong")
    first.push("hall", sounds.speech().tobytes())
    first.finish(signal.SIGTERM)

    second = listen(settings={**SETTINGS, "model": "mine.onnx", "history": {"path": "events.db", "max_events": 1}})
    assert not second.ask("/history?label=dog")["messages"]
    assert labels_heard(second, "hall", scene(0.5)) == {"speech"}
    reference = read_arrays(model, prefix := "0/reference/")
    retrained = with_arrays(model, prefix, **{**reference, "mean": reference["mean"] + np.float32(1e-3)})
    save_model(replace(retrained, path=tmp_path / "mine.onnx"))
    second.expect(type="settings")
    (listed,) = second.ask("/verdicts")["verdicts"]
    assert (listed["id"], listed["applies"], listed["detail"]) == (dog["id"], False, "it was given under another model")
    assert "dog" in labels_heard(second, "hall", scene(0.5))
    give(second, dog, None)
    assert second.ask("/verdicts") == {"verdicts": []}


def test_verdicts_and_clips_become_a_folder_that_evaluate_reads(listen, tmp_path):
    listener = listen(settings={**SETTINGS, "clips": {"folder": "clips"}})
    assert b"no event with a verdict" in listener.get("/verdicts.zip").body
    for _ in range(2):  # so fast that their times overlap, though not on the stream's clock
        listener.push("hall", scene())
    dog, speech = (listener.expect(type="offset", label=label) for label in ("dog", "speech"))
    for event, verdict in ((dog, "right"), (speech, "wrong")):
        listener.expect(type="clip", id=event["id"])
        give(listener, event, verdict)
    zipfile.ZipFile(io.BytesIO(listener.get("/verdicts.zip").body)).extractall(tmp_path)
    truth = read_labels(tmp_path / "verdicts/labels.tsv")
    assert sorted(truth) == sorted(path.name for path in (tmp_path / "verdicts").glob("*.wav"))
    assert sorted((name.split("_")[2:4], len(events)) for name, events in truth.items()) == [
        (["dog", "right"], 1),
        (["speech", "wrong"], 0),
    ]
    done = run(tmp_path, "evaluate", "verdicts/labels.tsv", "--audio", "verdicts", "--format", "json")
    assert json.loads(done.stdout)["classes"]["dog"]["overlap_recall"] == 1
    with closing(sqlite3.connect(tmp_path / "events.db")) as database:
        assert database.execute("SELECT verdict FROM events WHERE id = ?", [dog["id"]]).fetchall() == [("right",)]
