"""Steps any number of streams through a model, as one batch. Every command and the Python API come through here."""

import logging
import time
from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from streamsed.detection.analysis import analyse
from streamsed.detection.card import Member
from streamsed.detection.events import Update
from streamsed.detection.layout import Layout
from streamsed.detection.model import Model
from streamsed.detection.options import PROVIDERS, RunOptions, StreamOptions
from streamsed.detection.scorer import Request, Scorer
from streamsed.detection.session import Session, has_cuda_build
from streamsed.detection.stream import Stream
from streamsed.detection.streaming import StreamingScorer
from streamsed.detection.thresholds import decoder_settings
from streamsed.detection.windowed import WindowedScorer
from streamsed.errors import AudioError, ModelError, SettingsError

__all__ = ["Engine", "Stream"]
NO_SAMPLES = np.zeros(0, np.float32)
DEFAULT_HOP_SECONDS = 1.0
TRIAL_SECONDS = 10
log = logging.getLogger(__name__)


class Engine:
    """One thread at a time may use it. With `embed`, updates carry the members' embeddings."""

    def __init__(self, model: Model, options: RunOptions | None = None, *, embed: bool = False) -> None:
        self.model, self._options, self._embed = model, options or RunOptions(), embed
        if self._options.provider not in PROVIDERS:
            raise SettingsError(f"the provider must be one of {', '.join(PROVIDERS)}, not {self._options.provider!r}")
        if self._options.threads < 1:
            raise SettingsError(f"threads must be 1 or more, not {self._options.threads}")
        if self._options.hop_seconds is not None and not self._options.hop_seconds > 0:
            raise SettingsError(f"the hop must be more than 0 s, not {self._options.hop_seconds:g}")
        self.provider = "cuda" if self._options.provider == "cuda" else "cpu"
        self._scorers = self._open_scorers(self.provider)
        if self._options.provider == "auto" and has_cuda_build():
            self._take_cuda_if_faster()
        self._layout = Layout(model, self._scorers, embed)
        self.frame_seconds = self._layout.weights.finest.score_seconds
        self.early_lead = self._layout.early_lead

    def open(
        self,
        sample_rate: float,
        options: StreamOptions | None = None,
        start_seconds: float = 0.0,
        *,
        patient: bool = False,
    ) -> Stream:
        """A patient stream, such as a file, gets the same results up to a cell later, for less work."""
        decoder = decoder_settings(self.model.card, options or StreamOptions())
        return Stream(self._layout, decoder, sample_rate, start_seconds, patient)

    def step(self, samples: Mapping[Stream, ArrayLike], ending: Collection[Stream] = ()) -> dict[Stream, Update]:
        """Samples are float or integer, (n,) or (n, channels). A stream in `ending` is scored to its last sample."""
        ending = dict.fromkeys(ending)
        checked = {stream: stream.intake.checked(samples.get(stream, NO_SAMPLES)) for stream in {**samples, **ending}}
        if any(stream.ended for stream in checked):
            raise AudioError("this stream has ended: open a new one")
        frames = [stream.frames(own, stream in ending) for stream, own in checked.items()]
        groups = [analyse(group, [own[at] for own in frames]) for at, group in enumerate(self._layout.groups)]
        requests = [stream.requests(own) for stream, own in zip(checked, zip(*groups, strict=True), strict=True)]
        rows = [scorer.score([own[at] for own in requests]) for at, scorer in enumerate(self._scorers)]
        return {stream: stream.update(own) for stream, own in zip(checked, zip(*rows, strict=True), strict=True)}

    def _hop_seconds(self, member: Member) -> float:
        usual = member.span_seconds if member.whole_clips and not self._options.live else DEFAULT_HOP_SECONDS
        return self._options.hop_seconds or min(usual, member.span_seconds)

    def _open_scorers(self, provider: str) -> list[Scorer]:
        def open_graph(member: Member, name: str, wanted: Sequence[str]) -> Session:
            return Session(self.model, f"{member.prefix}{name}/", wanted, provider, self._options.threads)

        def open_scorer(number: int, member: Member) -> Scorer:
            embed = self._embed or any(each.member == number for each in self.model.card.taught)
            if member.kind == "streaming":
                return StreamingScorer(member, partial(open_graph, member), embed)
            return WindowedScorer(member, partial(open_graph, member), embed, self._hop_seconds(member), provider)

        return [open_scorer(number, member) for number, member in enumerate(self.model.card.members)]

    def _take_cuda_if_faster(self) -> None:
        try:
            on_cuda = self._open_scorers("cuda")
        except ModelError as error:
            log.info("Running on the CPU: %s", error)
            return
        cpu_seconds, cuda_seconds = self._trial(self._scorers), self._trial(on_cuda)
        if cuda_seconds < cpu_seconds:
            self.provider, self._scorers = "cuda", on_cuda
        log.info(
            "Running on %s (trial: cpu %.1f ms, cuda %.1f ms)", self.provider, 1e3 * cpu_seconds, 1e3 * cuda_seconds
        )

    def _trial(self, scorers: Sequence[Scorer]) -> float:
        """The best time of three for a few seconds of sound. The first also warms the provider up."""
        times = []
        for _ in range(3):
            began = time.perf_counter()
            for member, scorer in zip(self.model.card.members, scorers, strict=True):
                frames = round(TRIAL_SECONDS / member.front_end.frame_seconds)
                features = np.zeros((member.front_end.channels, frames, member.front_end.bands), np.float32)
                scorer.score([Request(scorer.open(), features, None)])
            times.append(time.perf_counter() - began)
        return min(times)
