"""Alarms, sirens and horns, and the beepers that must not be taken for a smoke alarm."""

import numpy as np
from numpy.random import Generator

from streamsed.arrays import Doubles
from streamsed.simulation.synthesis import (
    RATE,
    between,
    bursts,
    drift,
    gate,
    lagged,
    resonant,
    ring,
    struck,
    timbre,
    times,
    tone,
)

PIEZO_HZ = (2750, 3650)


def _t3(random: Generator) -> list[float]:
    """ISO 8201's signal to leave: three half-second pulses in a cycle of 4 s, each part within 10 %."""
    return bursts(3, *(np.array([0.5, 0.5, 1.5]) * random.uniform(0.87, 1.13, 3)))


def _piezo(random: Generator, time: Doubles, hz: float | Doubles) -> Doubles:
    wobble = drift(random, time, between(random, 0.0003, 0.006))
    if random.random() < 0.3:
        wobble *= 1 + between(random, 0.005, 0.05) * np.sin(2 * np.pi * between(random, 7, 60) * time)
    # A moving microphone passes through the peaks and dips of the standing wave.
    return tone(hz * wobble, timbre(random, (2, 7))) * drift(random, time, random.uniform(0, 0.45))


def _buzz(random: Generator, time: Doubles) -> Doubles:
    """A fire horn: a diaphragm hammered at about the mains' rate, or an electronic copy of that."""
    rattle = tone(between(random, 55, 420) * drift(random, time, 0.004, 30), timbre(random, (0, 0.6), 1))
    noise = random.normal(0, between(random, 0.02, 0.5), len(time))
    return resonant(random, rattle + noise, (1100, 4200), random.uniform(15, 35))


def smoke_alarm(random: Generator) -> Doubles:
    time, hz, choice = times(random.uniform(6.5, 11)), random.uniform(*PIEZO_HZ), random.random()
    if choice < 0.42:
        return _piezo(random, time, hz) * gate(random, time, _t3(random))
    if choice < 0.54:  # T4, for carbon monoxide: four pulses of 0.1 s, then 5 s of silence
        time, (on, off) = times(1), random.uniform(0.085, 0.115, 2)
        return _piezo(random, time, hz) * gate(random, time, bursts(4, on, off, 5))
    if choice < 0.66:  # the low tone that wakes more sleepers
        square = tone(520 * random.uniform(0.95, 1.05) * drift(random, time, 0.0005), timbre(random, (0.6, 1.4), 0.03))
        return resonant(random, square, (500, 3000), 8) * gate(random, time, _t3(random))
    if choice < 0.8:
        return _buzz(random, time) * gate(random, time, _t3(random))
    period = between(random, 0.14, 0.55)  # many older and European alarms pulse or sweep without a pause
    sweep = 1 + random.choice([0, 0, 1, -1]) * random.uniform(0.05, 0.25) * (time / period % 1 - 0.5)
    duty = random.uniform(0.5, 0.9)
    return _piezo(random, time, hz * sweep) * gate(random, time, [duty * period, (1 - duty) * period])


def _fire_horn(random: Generator) -> Doubles:
    time, half = times(random.uniform(3, 8)), random.choice([0.25, 0.25, 0.5, 1.5, 99, 99]) * random.uniform(0.85, 1.15)
    source = _buzz(random, time) if random.random() < 0.75 else _piezo(random, time, between(random, 2300, 4000))
    return source * gate(random, time, [half, half * random.uniform(0.6, 1.2)])


def _sounder(random: Generator) -> Doubles:
    """The slow whoop, the fast sweep and the two-tone of a building's alarm."""
    time, low, choice = times(random.uniform(4, 9)), between(random, 450, 1100), random.random()
    if choice < 0.35:
        rise, rest = between(random, 0.5, 3.6), random.uniform(0.1, 0.5)
        hz, on = low * (1 + random.uniform(0.7, 1.6) * np.minimum(time % (rise + rest) / rise, 1)), [rise, rest]
    elif choice < 0.7:
        ramp = (random.choice([-1, 1]) * time * between(random, 1, 12)) % 1
        hz, on = low * random.choice([1, 1, 2.8]) * (1 + between(random, 0.15, 0.9) * ramp), [99, 0]
    else:
        hz, on = low * (1 + random.uniform(0.15, 0.35) * (time * between(random, 1.5, 8) % 1 < 0.5)), [99, 0]
    return resonant(random, tone(hz, timbre(random, (0.5, 1.8))), (900, 3800), 16) * gate(random, time, on)


def _bell(random: Generator) -> Doubles:
    moments = np.arange(0, random.uniform(2.5, 7), 1 / between(random, 9, 45))
    moments = np.sort(np.abs(moments + random.normal(0, 0.002, len(moments))))
    body = ring(random, between(random, 600, 2600), between(random, 0.25, 1.6), 9)
    body[:60] += random.normal(0, between(random, 0.3, 3), 60)
    return struck(body, moments, random.uniform(0.5, 1, len(moments)))


def _clock(random: Generator) -> Doubles:
    time, beep = times(random.uniform(3, 7)), between(random, 0.045, 0.075)
    hz = float(random.choice([2048.0, 4096.0, between(random, 900, 2600), between(random, 3800, 5000)]))
    pattern = bursts(int(random.choice([2, 3, 4, 4, 4])), beep, beep, random.uniform(0.3, 0.7))
    if random.random() < 0.35:
        hz, pattern = between(random, 400, 2400), list(between(random, 0.12, 0.45) * random.uniform(0.8, 1.2, 2))
    return tone(hz * drift(random, time, 0.0005), timbre(random, (0.7, 3))) * gate(random, time, pattern)


def _chirp(random: Generator) -> Doubles:
    """A flat battery."""
    time = times(0.5)
    return _piezo(random, time, random.uniform(*PIEZO_HZ)) * gate(random, time, [between(random, 0.04, 0.15), 9])


def alarm(random: Generator) -> Doubles:
    makers = _fire_horn, _sounder, _bell, _clock, _chirp
    return makers[random.choice(len(makers), p=[0.27, 0.25, 0.2, 0.22, 0.06])](random)


def siren(random: Generator) -> Doubles:
    time, low, choice = times(random.uniform(5, 10)), between(random, 450, 800), random.random()
    if choice < 0.75:  # wail or yelp: a capacitor that charges and discharges
        period = between(random, 2.5, 7) if choice < 0.45 else between(random, 0.22, 0.45)
        charge = lagged(((time / period + random.random()) % 1 < 0.5).astype(float), period * random.uniform(0.15, 0.4))
        hz = low * (1 + random.uniform(0.9, 1.5) * charge / charge.max())
    else:
        hz = 0.75 * low * (1 + random.uniform(0.12, 0.36) * (time / between(random, 0.9, 2.6) % 1 < 0.5))
    sound = tone(hz * drift(random, time, 0.008, 0.5), timbre(random, (0.8, 3)))
    return resonant(random, sound, (700, 2500), 12) * drift(random, time, 0.3, 2)


def car_horn(random: Generator) -> Doubles:
    time, hz = times(between(random, 0.25, 2.5)), between(random, 300, 480)
    notes = [hz, hz * random.uniform(1.17, 1.28)][: random.choice([1, 2, 2])]
    chord = np.sum([tone(note * drift(random, time, 0.003, 25), timbre(random, (0.2, 1), 1)) for note in notes], axis=0)
    return resonant(random, chord, (500, 3500), 16) * gate(random, time, [between(random, 0.15, 3), 0.14])


def beeper(random: Generator) -> Doubles:
    """A lorry that reverses, a microwave that has finished, or a key that is pressed."""
    choice = random.random()
    if choice < 0.3:
        hz, count, on = between(random, 900, 1500), int(random.integers(5, 9)), random.uniform(0.35, 0.55)
    elif choice < 0.7:
        hz = between(random, 1800, 2500) if random.random() < 0.8 else between(random, 3900, 4400)
        count, on = int(random.integers(1, 6)), between(random, 0.2, 0.9)
    else:
        hz, count, on = between(random, 700, 4400), 1, between(random, 0.06, 0.7)
    off = on * random.uniform(0.6, 1.3)
    time = times(count * (on + off))
    return tone(hz * drift(random, time, 0.0005), timbre(random, (1.2, 6))) * gate(random, time, [on, off])


def phone_ring(random: Generator) -> Doubles:
    time, hz = times(random.uniform(3, 6)), between(random, 600, 2000)
    trill = hz * (1 + random.uniform(0.15, 0.35) * (time * between(random, 10, 22) % 1 < 0.5))
    pattern = [0.4, 0.2, 0.4, 2] if random.random() < 0.4 else [random.uniform(0.9, 2), random.uniform(2, 4)]
    return resonant(random, tone(trill, timbre(random, (0.8, 2.5))), (900, 3500), 10) * gate(random, time, pattern)


def doorbell(random: Generator) -> Doubles:
    """Two bars a third apart or, less often, a few more notes. They are struck, or played through a small speaker."""
    hz, gap = between(random, 520, 1100), between(random, 0.25, 0.9)
    tunes = [0, -4], [0, -3], [0, -4, 0, -4], [0, -4, -7], [4, 0, 2, -5], [0]
    notes = tunes[random.choice(len(tunes), p=[0.42, 0.2, 0.14, 0.08, 0.1, 0.06])]
    time, fade = times(2.5), between(random, 0.25, 1.2)
    strengths = timbre(random, (1, 3.5)) if random.random() < 0.45 else None
    total = np.zeros(round((len(notes) * gap + 2.5) * RATE))
    for number, semitones in enumerate(notes):
        pitch = hz * 2 ** ((semitones + random.normal(0, 0.15)) / 12)
        if strengths is None:  # a free bar's partials
            bar = zip((1, 2.756, 5.404), (1, between(random, 0.02, 0.6), between(random, 0.01, 0.3)), strict=True)
            note = sum(
                strength * np.sin(2 * np.pi * min(pitch * ratio, 0.49 * RATE) * time) * np.exp(-time * ratio / fade)
                for ratio, strength in bar
            ) + random.normal(0, between(random, 0.02, 1), len(time)) * np.exp(-time / 0.006)
        else:
            cut_off = time < (gap if number < len(notes) - 1 else np.inf)
            note = tone(np.full(len(time), pitch), strengths) * np.exp(-time / fade) * cut_off
        total[round(number * gap * RATE) :][: len(time)] += random.uniform(0.6, 1) * note
    return resonant(random, total, (500, 3000), 8)
