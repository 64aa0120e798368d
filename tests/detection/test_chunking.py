import functools

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import streamsed
from streamsed.detection.engine import Engine
from streamsed.detection.options import RunOptions
from tests.detection.feeding import MODELS, RATE, demo, engine_of, gathered, hear


@functools.cache
def whole(name, rate):
    return hear(engine_of(name), demo(rate), rate=rate)


def assert_same(got, expected, tolerance=1e-4):
    np.testing.assert_allclose(got.scores, expected.scores, atol=tolerance)
    np.testing.assert_allclose(got.embeddings, expected.embeddings, atol=1e-3)
    np.testing.assert_array_equal(got.edges, expected.edges)
    assert [(e.label, e.onset, e.offset) for e in got.events] == [(e.label, e.onset, e.offset) for e in expected.events]
    assert [e.score for e in got.events] == pytest.approx([e.score for e in expected.events], abs=1e-4)


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=12)
@given(
    cuts=st.lists(st.integers(0, 13 * RATE), max_size=30),
    rate=st.sampled_from([RATE, 44_100]),
    patient=st.booleans(),
)
@example(cuts=list(range(0, 13 * RATE, 1536)), rate=RATE, patient=False)
@example(cuts=list(range(700)), rate=RATE, patient=False)
def test_any_chunking_gives_the_same_scores_and_events(name, cuts, rate, patient):
    assert whole(name, rate).closed
    assert_same(hear(engine_of(name), demo(rate), cuts, rate, patient=patient), whole(name, rate))


@pytest.mark.parametrize("name", [*MODELS, "home-fused"])
def test_streams_in_one_batch_do_not_affect_each_other(name):
    engine, random = engine_of(name), np.random.default_rng(1)
    sounds = [demo(), demo()[::-1] * 0.01, np.column_stack([demo(), demo()[::-1]])[: 5 * RATE], demo()[: 3 * RATE]]
    streams = [engine.open(RATE) for _ in sounds]
    places, updates = dict.fromkeys(streams, 0), {stream: [] for stream in streams}
    while live := [(s, sound) for s, sound in zip(streams, sounds, strict=True) if not s.ended]:
        pieces = {s: sound[places[s] :][: random.choice([1536, 1536, 30_000])] for s, sound in live}
        for stream, piece in pieces.items():
            places[stream] += len(piece)
        for stream, update in engine.step(pieces, [s for s, sound in live if places[s] == len(sound)]).items():
            updates[stream].append(update)
    for stream, sound in zip(streams, sounds, strict=True):
        assert_same(gathered(updates[stream]), hear(engine, sound))


@pytest.mark.parametrize("name", [*MODELS, "home-fused"])
def test_jobs_change_no_result(name):
    engines = engine_of(name), Engine(name, RunOptions("cpu", jobs=3), embed=True)
    one, several = (hear(each, demo(), range(0, 13 * RATE, 41_000), patient=True) for each in engines)
    assert several.events == one.events != []
    np.testing.assert_array_equal(several.scores, one.scores)
    np.testing.assert_array_equal(several.embeddings, one.embeddings)


def test_a_long_array_is_scored_alike_by_any_number_of_jobs():
    sound = np.tile(demo(), 4)
    one, two = (streamsed.score(sound, sample_rate=RATE, jobs=jobs) for jobs in (1, 2))
    np.testing.assert_array_equal(two.scores, one.scores)
    with pytest.raises(streamsed.StreamsedError, match="jobs must be 1 or more"):
        streamsed.tag(sound, sample_rate=RATE, jobs=0)


def test_with_jobs_a_patient_stream_is_a_step_late_and_a_live_one_is_not():
    engine = Engine("home", RunOptions("cpu", jobs=2), embed=True)
    patient, live = engine.open(RATE, patient=True), engine.open(RATE)
    first = engine.step({patient: demo()})[patient]
    assert len(first.scores) == 0
    assert len(engine.step({live: demo()})[live].scores) > 0
    assert_same(gathered([first, engine.step({}, ending=[patient])[patient]]), whole("home", RATE))


def test_a_brief_sound_has_the_same_scores_without_the_block_graph():
    engine, sound = Engine("home", RunOptions("cpu"), embed=True), demo()[: 3 * RATE]
    stream = engine.open(RATE, patient=True)
    heard = gathered([engine.step({stream: sound}, ending=[stream])[stream]])
    assert "_block" not in vars(engine._scorers[0])
    assert_same(heard, hear(engine, sound))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("length", [1, 100, 321, 640, 5000, 16_000, 16_001, 20_480, 160_000, 170_123])
def test_scores_run_from_the_first_sample_to_the_last(name, length):
    heard = hear(engine_of(name), demo()[:length])
    assert heard.edges[0] == 0
    assert heard.edges[-1] == pytest.approx(length / RATE, abs=1e-6)
    assert (np.diff(heard.edges) > 0).all()
    assert heard.scores.shape == (len(heard.edges) - 1, len(engine_of(name).model.card.on_by_default))
    assert ((heard.scores >= 0) & (heard.scores <= 1)).all()


@pytest.mark.parametrize("name", MODELS)
def test_a_stream_without_sound_has_no_frames(name):
    heard = hear(engine_of(name), np.zeros(0, np.float32))
    assert heard.events == []
    assert len(heard.scores) == 0


@pytest.mark.parametrize("hop", [0.3, 5, 10])
def test_any_hop_covers_the_whole_sound(hop):
    engine = engine_of("home-10s", hop)
    heard = hear(engine, demo())
    assert_same(hear(engine, demo(), range(0, 13 * RATE, 7001)), heard)
    assert heard.edges[-1] == pytest.approx(len(demo()) / RATE)
    assert "speech" in {event.label for event in heard.closed}
