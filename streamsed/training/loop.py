"""The training loop. It checkpoints as it goes, and takes up where the last checkpoint left off."""

import copy
import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from rich.progress import track

from streamsed.errors import StreamsedError
from streamsed.signals import stop_requests
from streamsed.training.checkpoint import FILE_NAME, Checkpoint
from streamsed.training.curves import plot_curves, write_log
from streamsed.training.distributed import ProcessGroup
from streamsed.training.networks.base import Network
from streamsed.training.optimiser import make_optimisers, rate_at
from streamsed.training.progress import CONSOLE
from streamsed.training.tasks.base import Task

CHECKPOINT_SECONDS = 120
LOG_STEPS = 100
VALIDATION_STEPS = 1000  # for data without epochs
log = logging.getLogger(__name__)


class Trainer:
    """Keeps `state`, and its files in `out`, up to date."""

    def __init__(self, state: Checkpoint, task: Task, group: ProcessGroup, out: Path) -> None:
        self._state, self._task, self._group, self._out = state, task, group, out
        self._settings = state.recipe.optimiser
        self._networks = {name: state.network(weights).to(group.device) for name, weights in state.weights.items()}
        for network in self._networks.values():
            network.mixed_precision = self._settings.mixed_precision and group.has_bfloat16
        self._optimisers = make_optimisers(self._networks["student"], self._settings)
        for optimiser, saved in zip(self._optimisers, state.optimisers, strict=False):
            optimiser.load_state_dict(saved)

    def run(self) -> None:
        state, is_leader = self._state, self._group.is_leader
        every = state.recipe.validate_every or self._task.steps_per_epoch or VALIDATION_STEPS
        losses, saved_at = [], time.monotonic()
        with stop_requests() as stop:
            for _ in track(
                range(state.step, state.steps),
                "Training",
                state.steps,
                state.step,
                console=CONSOLE,
                disable=not is_leader,
            ):
                losses.append(self.step())
                validating = state.step % every == 0 or state.step in (self._main_steps, state.steps)
                if is_leader and (validating or state.step % LOG_STEPS == 0):
                    self._note(losses, validating)
                    losses = []
                if validating and self._group.any(is_leader and self._out_of_patience()):
                    state.steps = state.step
                stopping = self._group.any(stop.is_set())
                if is_leader and (
                    stopping or state.step == state.steps or time.monotonic() - saved_at > CHECKPOINT_SECONDS
                ):
                    self._save()
                    saved_at = time.monotonic()
                if stopping:
                    self._group.any(True)  # torchrun ends every process once one has gone, so wait for the checkpoint
                    raise StreamsedError(
                        f"stopped at step {state.step} of {state.steps}: the same command goes on from there"
                    )
                if state.step == state.steps:
                    break

    def _out_of_patience(self) -> bool:
        scores = [max(row[name] for name in self._networks) for row in self._state.log if "student" in row]
        return len(scores) - 1 - int(np.argmax(scores)) >= (self._settings.patience or math.inf)

    @property
    def _main_steps(self) -> int:
        return self._settings.main_steps(self._state.steps)

    @property
    def _static(self) -> bool:
        """Each cycle has its static part."""
        step, main = self._state.step, self._main_steps
        start, stop = (0, main) if step < main else (main, self._state.steps)
        return step - start < int(self._settings.static_share * (stop - start))

    def step(self) -> float:
        state, student, began = self._state, self._networks["student"], time.monotonic()
        # Seeded by the step, so that a resumed run draws what an unbroken one would.
        random = np.random.default_rng([state.recipe.seed, state.step, self._group.rank])
        torch.manual_seed(int(random.integers(2**62)))
        for network in self._networks.values():
            network.mix_evenly(self._static)
        loss = self._task.loss(self._networks, state.step, state.steps, random)
        student.zero_grad()
        loss.backward()
        self._group.average_gradients(student)
        largest = self._settings.largest_gradient or math.inf
        if not torch.nn.utils.clip_grad_norm_(student.parameters(), largest, foreach=True).isfinite():
            raise StreamsedError("training diverged: lower optimiser.rate, and choose a new --out")
        for optimiser in self._optimisers:
            for parameters in optimiser.param_groups:
                parameters["lr"] = rate_at(state.step, state.steps, self._settings, self._task.steps_per_epoch)
            optimiser.step()
        state.step, state.seconds = state.step + 1, state.seconds + time.monotonic() - began
        return loss.item()

    def _note(self, losses: Sequence[float], validating: bool) -> None:
        state = self._state
        row = {"step": state.step, "seconds": round(state.seconds), "loss": round(float(np.mean(losses)), 5)}
        if validating:
            row |= {name: round(self._validate(name, network), 4) for name, network in self._networks.items()}
        state.log.append(row)
        log.info("%s", "  ".join(f"{key} {value}" for key, value in row.items()))
        write_log(state.log, self._out / "log.csv")
        if validating:
            plot_curves(state.log, list(self._networks), state.recipe.name, self._out / "curves.png")

    def _validate(self, name: str, network: Network) -> float:
        score = self._task.validate(network.eval())
        network.train()
        # While the kernels are evenly mixed, the attention that an export would use has learnt nothing.
        eligible = not network.evenly_mixed and self._state.step <= self._main_steps
        if eligible and score >= self._state.best_scores.get(name, -math.inf):
            self._state.best_scores[name], self._state.best_weights[name] = score, copy.deepcopy(network.state_dict())
        return score

    def _save(self) -> None:
        self._state.weights = {name: network.state_dict() for name, network in self._networks.items()}
        self._state.optimisers = [optimiser.state_dict() for optimiser in self._optimisers]
        self._state.save(self._out / FILE_NAME)
