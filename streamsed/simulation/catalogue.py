"""The synthetic kinds by name, each with its group in a bank and the way that it is labelled."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import soxr

from streamsed.arrays import Doubles, Floats
from streamsed.simulation import alarms, beds, music
from streamsed.simulation.activity import active_spans
from streamsed.simulation.synthesis import RATE


@dataclass(frozen=True)
class Kind:
    make: Callable[[np.random.Generator], Doubles]
    group: str
    count: int  # how many are made for training
    unbroken: bool = False  # the pauses of its pattern are part of the event

    def draw(self, rate: int, random: np.random.Generator) -> tuple[Floats, Doubles]:
        """Samples, and the spans in which the sound is on."""
        made = self.make(random)
        samples = soxr.resample((made / np.abs(made).max()).astype(np.float32), RATE, rate)
        spans = active_spans(samples, rate)
        return samples, np.array([[spans.min(), spans.max()]]) if self.unbroken else spans


KINDS = {
    "smoke_alarm": Kind(alarms.smoke_alarm, "events", 500, unbroken=True),
    "alarm": Kind(alarms.alarm, "events", 600),
    "siren": Kind(alarms.siren, "events", 250),
    "car_horn": Kind(alarms.car_horn, "events", 200),
    "beeper": Kind(alarms.beeper, "other", 300),
    "phone_ring": Kind(alarms.phone_ring, "other", 100),
    "doorbell": Kind(alarms.doorbell, "other", 300, unbroken=True),
    "music": Kind(music.music, "other", 400, unbroken=True),
    "chime": Kind(music.chime, "other", 200),
    "hum": Kind(beds.hum, "backgrounds", 80),
    "whine": Kind(beds.whine, "backgrounds", 300),
    "wind": Kind(beds.wind, "backgrounds", 30),
}
