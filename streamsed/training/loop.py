"""The training loop. It checkpoints as it goes, and takes up where the last checkpoint left off."""

import csv
import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from rich.progress import track

from streamsed.errors import SettingsError, StreamsedError
from streamsed.training.checkpoint import Checkpoint, load_checkpoint
from streamsed.training.mixture_course import MixtureCourse
from streamsed.training.networks.crnn import Crnn
from streamsed.training.optimiser import make_optimisers, rate_at
from streamsed.training.progress import CONSOLE
from streamsed.training.recipe import Recipe
from streamsed.training.validation import Validation

CHECKPOINT_SECONDS = 120
LOG_STEPS = 100
LARGEST_GRADIENT = 1.0
log = logging.getLogger(__name__)


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    stop = threading.Event()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def resume(recipe: Recipe, path: Path) -> Checkpoint | None:
    if not path.exists():
        return None
    state = load_checkpoint(path)
    if changed := [key for key, value in recipe if value != getattr(state.recipe, key)]:
        raise SettingsError(f"{path} was trained with another `{changed[0]}`: restore it, or choose a new --out")
    log.info("Resuming from step %d", state.step)
    return state


def _write_log(state: Checkpoint, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, ["step", "seconds", "loss", "psds1"])
        table.writeheader()
        table.writerows(state.log)


def run_steps(state: Checkpoint, network: Crnn, course: MixtureCourse, validation: Validation, path: Path) -> None:
    """Trains `network` to the recipe's last step, keeping `state` and its file at `path` up to date."""
    recipe, steps = state.recipe, state.recipe.optimiser.steps
    optimisers = make_optimisers(network, recipe.optimiser)
    for optimiser, saved in zip(optimisers, state.optimisers, strict=False):
        optimiser.load_state_dict(saved)
    losses: list[float] = []
    saved_at = time.monotonic()
    with _stop_requests() as stop:
        for step in track(range(state.step, steps), "Training", steps, state.step, console=CONSOLE):
            began = time.monotonic()
            # Seeded by the step, so that a resumed run draws what an unbroken one would.
            random = np.random.default_rng([recipe.seed, step])
            torch.manual_seed(int(random.integers(2**62)))
            network.mix_evenly(step < recipe.optimiser.static_share * steps)
            losses.append(take_step(network, course.loss(network, random), optimisers, rate_at(step, recipe.optimiser)))
            state.step, state.seconds = step + 1, state.seconds + time.monotonic() - began
            validating = state.step % recipe.validate_every == 0 or state.step == steps
            if validating or state.step % LOG_STEPS == 0:
                row = {"step": state.step, "seconds": round(state.seconds), "loss": round(float(np.mean(losses)), 5)}
                state.log.append(row | ({"psds1": round(validation.psds1(network), 4)} if validating else {}))
                log.info("%s", "  ".join(f"{key} {value}" for key, value in state.log[-1].items()))
                _write_log(state, path.with_name("log.csv"))
                losses.clear()
            stopping = stop.is_set()
            if stopping or state.step == steps or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                state.weights, state.optimisers = network.state_dict(), [each.state_dict() for each in optimisers]
                state.save(path)
                saved_at = time.monotonic()
            if stopping:
                raise StreamsedError(f"stopped at step {state.step} of {steps}: the same command goes on from there")


def take_step(network: Crnn, loss: torch.Tensor, optimisers: list[torch.optim.Optimizer], rate: float) -> float:
    network.zero_grad()
    loss.backward()  # type: ignore[no-untyped-call]
    if not torch.nn.utils.clip_grad_norm_(network.parameters(), LARGEST_GRADIENT, foreach=True).isfinite():
        raise StreamsedError("training diverged: lower optimiser.rate, and choose a new --out")
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["lr"] = rate
        optimiser.step()
    return loss.item()
