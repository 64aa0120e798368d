"""The code for a GPU, as far as the CPU can stand in for one. benchmarks/gpu.py checks it on the real thing."""

import gc
from contextlib import closing

import numpy as np
import pytest

from streamsed.detection.device import DeviceBatch
from streamsed.detection.engine import Engine
from streamsed.detection.options import RunOptions, StreamOptions
from streamsed.recordings.scoring import score_files
from streamsed.tagging.executors import LocalWorkers
from streamsed.tagging.job import Job
from tests.audio_files.forms import write_wav
from tests.detection.feeding import MODELS, RATE, demo, engine_of, gathered, hear
from tests.detection.test_chunking import assert_same


@pytest.fixture
def bound():
    """An engine whose state goes through I/O binding, with the CPU's memory as the device."""
    engine = Engine("home", RunOptions("cpu"), embed=True)
    (scorer,) = engine._scorers
    for session in scorer._step, scorer._refresh, scorer._block:
        session._device = "cpu"
    return engine


def batches_alive():
    return [each for each in gc.get_objects() if type(each) is DeviceBatch]


def test_the_state_of_streams_in_step_never_comes_to_the_host(bound, monkeypatch):
    monkeypatch.setattr(DeviceBatch, "on_host", property(lambda _: pytest.fail("the state was copied")))
    sounds = {bound.open(RATE): sound for sound in (demo(), demo()[::-1])}
    cuts = [*range(1536, 5 * RATE, 1536), 10 * RATE]
    pieces = zip(*(np.split(sound, cuts) for sound in sounds.values()), strict=True)
    steps = [bound.step(dict(zip(sounds, own, strict=True))) for own in pieces]
    assert len(batches_alive()) == 3  # the latest state, sums and attention
    steps.append(bound.step({}, ending=sounds))
    for stream, sound in sounds.items():
        assert_same(gathered([step[stream] for step in steps]), hear(engine_of("home"), sound))


def test_streams_may_join_leave_and_change_places(bound):
    random, sounds = np.random.default_rng(2), [demo(), demo()[::-1], demo()[3 * RATE :]]
    left = {bound.open(RATE): list(np.array_split(sound, 60)) for sound in sounds}
    updates = {stream: [] for stream in left}
    while live := [stream for stream in left if left[stream]]:
        pieces = {live[at]: left[live[at]].pop(0) for at in random.permutation(len(live))[: random.integers(1, 4)]}
        for stream, update in bound.step(pieces, [stream for stream in pieces if not left[stream]]).items():
            updates[stream].append(update)
    for own, sound in zip(updates.values(), sounds, strict=True):
        assert_same(gathered(own), hear(engine_of("home"), sound))


@pytest.mark.parametrize("name", MODELS)
def test_on_a_gpu_the_blocks_of_several_files_share_a_step(name, tmp_path, monkeypatch):
    paths = [tmp_path / "long.wav", tmp_path / "short.wav"]
    for path, repeats in zip(paths, (3, 1), strict=True):
        write_wav(path, np.tile(demo(), repeats))
    engine, sizes = Engine(name, RunOptions("cpu")), []
    expected, step = list(score_files(engine, paths)), engine.step
    monkeypatch.setattr(engine, "provider", "cuda")
    monkeypatch.setattr(engine, "step", lambda samples, ending: sizes.append(len(samples)) or step(samples, ending))
    for got, want in zip(score_files(engine, paths), expected, strict=True):
        np.testing.assert_allclose(got.scores, want.scores, atol=1e-4)
        assert [(e.label, e.onset, e.offset) for e in got.events] == [(e.label, e.onset, e.offset) for e in want.events]
    assert sizes == [2]


@pytest.mark.parametrize(("provider", "files", "workers"), [("cpu", 99, 16), ("cpu", 4, 4), ("cuda", 99, 2)])
def test_a_gpu_gets_two_workers_whatever_the_jobs(provider, files, workers):
    job = Job(None, "digest", RunOptions(provider, jobs=16), StreamOptions())
    with closing(LocalWorkers(job, files)) as executor:
        assert executor.capacity() == 2 * workers
        assert executor._supervisor._job.run.jobs == 16 // workers
