"""Finds a microphone by number or name, and the same one again after it was unplugged."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from streamsed.errors import AudioError

NO_MICROPHONE = "no microphone was found; plug one in, or name a file or URL with --source"


@dataclass(frozen=True)
class Device:
    number: int
    name: str
    system: str  # ALSA, Core Audio, MME, ...
    channels: int
    sample_rate: int
    is_default: bool

    @property
    def product(self) -> tuple[str, str]:
        """What stays the same on being replugged: ALSA adds the card's number to a name, and Windows a port's."""
        return self.system, re.sub(r" \(hw:\d+,|(?<=\()\d+- ", "", self.name)


def choose(devices: Sequence[Device], wanted: str | None) -> Device:
    """By number, whole name or part of a name; None is the default microphone."""
    if not devices:
        raise AudioError(NO_MICROPHONE)
    if wanted is None:
        found = [device for device in devices if device.is_default]
    elif wanted.isdecimal():
        found = [device for device in devices if device.number == int(wanted)]
    else:
        found = [device for device in devices if wanted.casefold() in device.name.casefold()]
        found = [device for device in found if len(device.name) == len(wanted)] or found
        # Windows lists each microphone once for each of its sound systems.
        found = [device for device in found if device.system == found[0].system]
    if len(found) == 1:
        return found[0]
    choices = ", ".join(f"{device.number} ({device.name})" for device in found or devices)
    if found:
        raise AudioError(f"several microphones match {wanted!r}; choose one of {choices}")
    raise AudioError(
        f"there is no {f'microphone {wanted!r}' if wanted else 'default microphone'}; choose one of {choices}"
    )


class KnownDevice:
    """Numbers shift as devices come and go, so a microphone that was once chosen is known by its name."""

    def __init__(self, device: Device, among: Sequence[Device]) -> None:
        self.device = device
        self._had_twin = sum(other.product == device.product for other in among) > 1

    def find(self, devices: Sequence[Device]) -> Device:
        found = [device for device in devices if device.product == self.device.product]
        # Two of a kind differ only in where they are plugged in.
        if self._had_twin or len(found) > 1:
            found = [device for device in found if device.name == self.device.name]
        if len(found) > 1:
            found = [device for device in found if device.number == self.device.number]
        if not found:
            raise AudioError(f"the microphone {self.device.name!r} is not there; plug it in again")
        return found[0]
