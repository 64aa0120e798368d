"""A stream's clock: it counts samples, advances over lost audio, and knows when each moment was."""

from collections import deque

from streamsed.audio.blocks import Block

# How far a source's timestamps may disagree with our own clock before they are disbelieved.
TOLERANCE_SECONDS = 0.5


class StreamClock:
    """Audio is often late but never early, so the block that was least late of the last few says when it was heard.

    Looking only at the last `window_seconds` of audio is what follows the drift of a sound card or camera.
    """

    def __init__(self, window_seconds: float, trusts_timestamps: bool) -> None:
        self.position = 0.0  # the end of the last block
        self.window_seconds = window_seconds
        self._trusts_timestamps = trusts_timestamps
        self._zero: float | None = None  # the monotonic instant of position 0
        self._zeros: deque[tuple[float, float]] = deque()  # by position; rising, so the first is the least
        self._source_end: float | None = None

    def interrupt(self) -> None:
        """The next block does not carry on from the last."""
        self._source_end = None

    def go_on_from(self, other: "StreamClock") -> None:
        """That of the same stream under earlier settings."""
        self.position, self._zero = other.position, other._zero

    def place(self, block: Block, arrival: float) -> tuple[Block, float]:
        """The block on this clock, and the seconds that its source skipped just before it."""
        seconds = block.seconds
        late = 0.0 if self._zero is None else max(0.0, arrival - seconds - self._zero - self.position)
        skipped = 0.0
        if self._source_end is None:
            self.position += late
            self._zeros.clear()
        elif (claimed := block.start_seconds - self._source_end) > 0.001:
            if self._trusts_timestamps or claimed <= late + TOLERANCE_SECONDS:
                skipped = claimed
            elif late > TOLERANCE_SECONDS:
                skipped = late
        self._source_end = block.start_seconds + seconds
        placed = Block(block.samples, block.sample_rate, self.position + skipped)
        self.position += skipped + seconds

        zero = arrival - self.position
        while self._zeros and self._zeros[-1][1] >= zero:
            self._zeros.pop()
        self._zeros.append((self.position, zero))
        while self._zeros[0][0] < self.position - self.window_seconds:
            self._zeros.popleft()
        self._zero = self._zeros[0][1]
        return placed, skipped

    def instant(self, seconds: float) -> float:
        """On time.monotonic()."""
        return (self._zero or 0.0) + seconds
