"""What every source of live audio offers."""

from abc import ABC, abstractmethod
from collections.abc import Generator

from streamsed.audio.blocks import Block

# Short enough to add little delay, long enough to wake the process seldom.
BLOCK_SECONDS = 0.08
DEFAULT_TIMEOUT_SECONDS = 5.0


class Source(ABC):
    name: str  # of a stream that was given none
    shown: str  # says what this is, and holds no secret
    reconnects = True  # or else its end is final
    can_wait = False  # whether it loses nothing by being read slowly
    pause_seconds = 0.0  # for which it sends nothing when all is well, on top of its timeout
    model_channels = 1  # for a source that has a choice of how many to give

    def check(self) -> None:  # noqa: B027
        """Raises AudioError for a fault that waiting would not mend."""

    @abstractmethod
    def blocks(self) -> Generator[Block, None, None]:
        """One connection's audio, as it arrives. Raises AudioError, with no secret in it, when that fails."""

    def close(self) -> None:  # noqa: B027
        """Lets go of whatever would outlive this process. Any thread may call it."""
