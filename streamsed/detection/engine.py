"""Steps any number of streams through a model, as one batch. Every command and the Python API come through here."""

import importlib
import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from streamsed.arrays import Floats
from streamsed.detection.analysis import analyse
from streamsed.detection.corrections import Corrections
from streamsed.detection.events import Update
from streamsed.detection.layout import Layout
from streamsed.detection.model import Model, load_model
from streamsed.detection.options import MOST_CUDA_JOBS, PROVIDERS, RunOptions, StreamOptions
from streamsed.detection.scorer import Frames, Request, Scorer
from streamsed.detection.session import has_cuda_build
from streamsed.detection.stream import Stream
from streamsed.detection.thresholds import decoder_settings
from streamsed.errors import AudioError, ModelError, SettingsError

__all__ = ["Engine", "Stream"]
NO_SAMPLES = np.zeros(0, np.float32)
TRIAL_SECONDS = 10
# Each is in the module named after its kind, and is imported only for a model that has such a member.
SCORER_BY_KIND = {"streaming": "StreamingScorer", "windowed": "WindowedScorer", "imported": "ImportedScorer"}
Finished = dict[Stream, Sequence[Frames]]  # by member
log = logging.getLogger(__name__)


def _scorer_class(kind: str) -> Callable[[Model, int, RunOptions, bool], Scorer]:
    """It is made from a model, the member's number, the options, and whether to give embeddings."""
    found: type = getattr(importlib.import_module(f"streamsed.detection.{kind}"), SCORER_BY_KIND[kind])
    return found


class Engine:
    """Runs a model, given as a name or a path or loaded, on any number of streams. One thread at a time may use it.

    With `embed`, updates carry the members' embeddings: of all, or of those with these numbers.
    """

    def __init__(
        self,
        model: Model | str | Path | None = None,
        options: RunOptions | None = None,
        *,
        embed: bool | frozenset[int] = False,
    ) -> None:
        model = model if isinstance(model, Model) else load_model(model)
        self.model, self._options = model, options or RunOptions()
        self._embed = frozenset(range(len(model.card.members))) if embed is True else embed or frozenset()
        self._corrections = Corrections.of(model)
        if self._options.provider not in PROVIDERS:
            raise SettingsError(f"the provider must be one of {', '.join(PROVIDERS)}, not {self._options.provider!r}")
        for name, count in ("threads", self._options.threads), ("jobs", self._options.jobs):
            if count < 1:
                raise SettingsError(f"{name} must be 1 or more, not {count}")
        if self._options.hop_seconds is not None and not self._options.hop_seconds > 0:
            raise SettingsError(f"the hop must be more than 0 s, not {self._options.hop_seconds:g}")
        self._background = ThreadPoolExecutor(1) if self._options.jobs > 1 else None
        self._running: Future[Finished] | None = None
        self.provider = "cuda" if self._options.provider == "cuda" else "cpu"
        self._scorers = self._open_scorers(self.provider, self._options.jobs)
        if self._options.provider == "auto" and has_cuda_build():
            self._take_cuda_if_faster()
        self._layout = Layout(model, self._scorers, self._embed, self._corrections)
        self.frame_seconds = model.card.finest_member.score_seconds
        # How many frames before its scores a class's early scores come, at most.
        self.early_lead = max(self._layout.early_lead([number]) or 0 for number in range(len(self._scorers)))

    def open(
        self,
        sample_rate: float,
        options: StreamOptions | None = None,
        start_seconds: float = 0.0,
        *,
        patient: bool = False,
    ) -> Stream:
        """A patient stream, such as a file, gets the same results for less work, up to a cell and a step later."""
        options = options or StreamOptions()
        decoder = decoder_settings(self.model.card, options)
        return Stream(self._layout, decoder, sample_rate, start_seconds, patient, options.calibration_db)

    def set_thresholds(self, stream: Stream, options: StreamOptions) -> None:
        """From the next frame on. `options` must choose the labels that the stream was opened with."""
        stream.set_decoder(decoder_settings(self.model.card, options))

    def step(self, samples: Mapping[Stream, ArrayLike], ending: Collection[Stream] = ()) -> dict[Stream, Update]:
        """Samples are float or integer, (n,) or (n, channels). A stream in `ending` is scored to its last sample."""
        ending = dict.fromkeys(ending)
        checked = {stream: stream.intake.checked(samples.get(stream, NO_SAMPLES)) for stream in {**samples, **ending}}
        if any(stream.ended for stream in checked):
            raise AudioError("this stream has ended: open a new one")
        due = {stream: own for stream, own in checked.items() if stream in ending or stream.is_due(own)}
        updates = self._score(due, ending) if due else {}
        if len(due) == len(checked):
            return updates
        return {stream: updates.get(stream) or stream.put_off(own) for stream, own in checked.items()}

    def _score(self, checked: Mapping[Stream, Floats], ending: Collection[Stream]) -> dict[Stream, Update]:
        frames = [stream.frames(own, stream in ending) for stream, own in checked.items()]
        groups = [analyse(group, [own[at] for own in frames]) for at, group in enumerate(self._layout.front_ends)]
        requests = [stream.requests(own) for stream, own in zip(checked, zip(*groups, strict=True), strict=True)]
        previous, self._running = self._running, None
        if self._background and not ending and all(stream.patient for stream in checked):
            # The members run while this thread decodes the step before, and reads and analyses the next.
            for request in chain.from_iterable(requests):
                request.samples = request.samples.copy()  # the caller may use its buffer again
            self._running = self._background.submit(self._run_members, list(checked), requests)
        if previous:
            self._deliver(previous.result())
        if not self._running:
            self._deliver(self._run_members(checked, requests))
        return {stream: stream.update() for stream in checked}

    def _run_members(self, streams: Collection[Stream], requests: Sequence[Sequence[Request]]) -> Finished:
        finished: list[list[Frames]] = []
        for scorer, batch in zip(self._layout.scorers, zip(*requests, strict=True), strict=True):
            if finished:
                for request, cue in zip(batch, finished[-1], strict=True):
                    request.cue = cue
            finished.append(scorer.score(batch))
        return dict(zip(streams, zip(*finished, strict=True), strict=True))

    @staticmethod
    def _deliver(finished: Finished) -> None:
        for stream, own in finished.items():
            stream.receive(own)

    def _open_scorers(self, provider: str, jobs: int = 1) -> list[Scorer]:
        card, options = self.model.card, replace(self._options, provider=provider, jobs=jobs)
        embedding = {*self._embed, *(each.member for each in card.taught)}
        if self._corrections:
            embedding.add(self._corrections.space.member)
        return [
            _scorer_class(member.kind)(self.model, number, options, number in embedding)
            for number, member in enumerate(card.members)
        ]

    def _take_cuda_if_faster(self) -> None:
        try:
            on_cuda = self._open_scorers("cuda")
        except ModelError as error:
            log.info("Running on the CPU: %s", error)
            return
        jobs = self._options.jobs  # the GPU has to beat all the cores that would be used in its place
        cpu_seconds = self._trial(self._open_scorers("cpu")) / jobs
        cuda_seconds = self._trial(on_cuda) / min(jobs, MOST_CUDA_JOBS)
        if cuda_seconds < cpu_seconds:
            self.provider, self._scorers = "cuda", on_cuda
        log.info(
            "Running on %s (trial: cpu %.1f ms, cuda %.1f ms)", self.provider, 1e3 * cpu_seconds, 1e3 * cuda_seconds
        )

    def _trial(self, scorers: Sequence[Scorer]) -> float:
        """The best time of three for a few seconds of sound. The first also warms the provider up."""
        self._layout, rate, times = Layout(self.model, scorers, self._embed, None), self.model.sample_rate, []
        clicks = np.random.default_rng(0).standard_cauchy(TRIAL_SECONDS * rate)  # ever changing, so every member runs
        for _ in range(3):
            began = time.perf_counter()
            self.step({self.open(rate): clicks})
            times.append(time.perf_counter() - began)
        return min(times)
