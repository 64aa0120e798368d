"""What fills the place of lost packets must not be a sound of its own."""

import numpy as np
import pytest

from streamsed.audio.blocks import Block
from streamsed.service.streams.bridging import Bridging

RATE = 8000


def received(sound, packet, gap):
    """The first block after a gap of so many samples, which comes a second in."""
    bridging, samples = Bridging(), sound.astype(np.float32)[:, None]
    for start in range(0, RATE, packet):
        bridging.bridged(Block(samples[start : start + packet], RATE, start / RATE), 0)
    return bridging.bridged(Block(samples[RATE + gap :][:packet], RATE, (RATE + gap) / RATE), gap / RATE)


@pytest.mark.parametrize("packet", [1, 80, 160, 320, 1000])
@pytest.mark.parametrize("gap", [1200, 4000])
def test_noise_is_bridged_at_its_level_and_with_no_pitch(packet, gap):
    block = received(np.random.default_rng(0).normal(0, 0.1, 2 * RATE), packet, gap)
    assert (block.start_seconds, len(block.samples)) == (pytest.approx(1), gap + packet)
    filling = block.samples[:gap, 0]
    assert filling.std() == pytest.approx(0.1, rel=0.1)
    likeness = np.correlate(filling, filling, "full")[gap - 1 :]
    assert np.abs(likeness[1:]).max() < 0.2 * likeness[0]


def test_neither_join_is_a_click():
    hum = np.sin(2 * np.pi * 50 * np.arange(2 * RATE) / RATE)
    joined = np.concatenate([hum[:RATE], received(hum, 160, 1240).samples[:, 0]])
    assert np.abs(np.diff(joined)).max() < 2 * np.diff(hum).max()


@pytest.mark.parametrize(
    "before",
    [Block(np.ones((160, 1)), RATE, 0.98), Block(np.ones((RATE, 2)), RATE, 0), Block(np.ones((4000, 1)), 4000, 0)],
    ids=["too little", "other channels", "another rate"],
)
def test_a_gap_stays_open_with_nothing_to_fill_it_from(before):
    bridging, block = Bridging(), Block(np.ones((160, 1)), RATE, 1.3)
    bridging.bridged(before, 0)
    assert bridging.bridged(block, 0.3) is block
