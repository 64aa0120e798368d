"""Keeps the streams' state on a GPU from one call to the next, through ONNX Runtime's I/O binding."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from streamsed.arrays import Floats

CARRIED = "/next_"  # in the name of an output that is the input of a later call


class DeviceRows(NamedTuple):
    batch: "DeviceBatch"
    rows: slice


class DeviceBatch:
    """An output that was left on the device, with a row for each stream. It is sliced like an array."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __getitem__(self, rows: slice) -> DeviceRows:
        return DeviceRows(self, rows)

    @cached_property
    def on_host(self) -> Floats:
        return cast(Floats, self.value.numpy())


Carried = Floats | DeviceRows


def join_rows(parts: Sequence[Carried]) -> Floats | DeviceBatch:
    """One row of each stream as a batch. It stays on the device if the same streams come again, in the same order."""
    first = parts[0]
    if isinstance(first, DeviceRows):
        whole = [first.batch[row : row + 1] for row in range(first.batch.value.shape()[0])]
        if [part for part in parts if isinstance(part, DeviceRows)] == whole and len(parts) == len(whole):
            return first.batch
    rows = [part.batch.on_host[part.rows] if isinstance(part, DeviceRows) else part for part in parts]
    return rows[0] if len(rows) == 1 else np.concatenate(rows)


def run_bound(
    session: Any, wanted: Sequence[str], inputs: Mapping[str, Floats | DeviceBatch], device: str
) -> list[Floats | DeviceBatch]:
    """As the session's `run`, but the carried outputs stay on `device`."""
    binding = session.io_binding()  # a new one each time, since its outputs refer into it
    for name, value in inputs.items():
        if isinstance(value, DeviceBatch):
            binding.bind_ortvalue_input(name, value.value)
        else:
            binding.bind_cpu_input(name, np.ascontiguousarray(value))
    for name in wanted:
        binding.bind_output(name, device if CARRIED in name else "cpu")
    session.run_with_iobinding(binding)
    binding.synchronize_outputs()
    outputs = zip(wanted, binding.get_outputs(), strict=True)
    return [DeviceBatch(value) if CARRIED in name else value.numpy() for name, value in outputs]
