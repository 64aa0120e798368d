"""The other runs of streamsed under the same prefix, known by the claims that each sends while it lives."""

import secrets
import time
from collections.abc import Iterable

from pydantic import BaseModel, ValidationError

CLAIM_VERSION = 1


class Claim(BaseModel):
    version: int = CLAIM_VERSION
    id: str
    started: float
    streams: frozenset[str]  # none from a run that is stopping
    asks: bool = False  # every other run to send its claim now


def read_claim(payload: bytes) -> Claim | None:
    try:
        return Claim.model_validate_json(payload)
    except ValidationError:
        return None


class Peers:
    """A stream's topics belong to the oldest run that claims it."""

    def __init__(self, streams: Iterable[str]) -> None:
        self.own = Claim(id=f"streamsed{secrets.token_hex(7)}", started=time.time(), streams=frozenset(streams))
        self._heard: dict[str, tuple[Claim, float]] = {}

    @property
    def streams(self) -> set[str]:
        return {name for claim, _ in self._heard.values() for name in claim.streams}

    @property
    def taken(self) -> set[str]:
        """Those of this run's streams that belong to another."""
        own = self.own
        older = [claim for claim, _ in self._heard.values() if (claim.started, claim.id) < (own.started, own.id)]
        return {name for claim in older for name in claim.streams & own.streams}

    def hear(self, claim: Claim) -> bool:
        """Says whether a run came or went."""
        was_known = self._heard.pop(claim.id, None) is not None
        if claim.streams:
            self._heard[claim.id] = claim, time.monotonic()
        return was_known != bool(claim.streams)

    def forget(self, not_heard_since: float) -> bool:
        """Says whether a run went."""
        count = len(self._heard)
        self._heard = {key: each for key, each in self._heard.items() if each[1] >= not_heard_since}
        return len(self._heard) < count
