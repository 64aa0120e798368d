"""Prints every onset and offset from `streamsed listen`, and misses none when it, the network or `listen` is down.

python resuming_client.py "ws://127.0.0.1:8765/events?label=dog" --state last-seq.txt
"""

import argparse
import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidMessage, InvalidStatus

FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.25, 10.0


async def follow(url: str, since: int | None = None, token: str | None = None) -> AsyncIterator[dict]:
    """Each onset and offset after the one numbered `since`, or else from now on. Each comes once, and in order."""
    headers, wait = {"Authorization": f"Bearer {token}"} if token else {}, FIRST_WAIT_SECONDS
    while True:
        address = url if since is None else f"{url}{'&' if '?' in url else '?'}since={since}"
        try:
            async with connect(address, additional_headers=headers) as socket:
                async for text in socket:
                    message = json.loads(text)
                    if message["type"] == "hello":
                        wait = FIRST_WAIT_SECONDS
                        since = message["last_seq"] if since is None else since
                        lost = "; some events are no longer in the history" if message.get("pruned") else ""
                        print(f"connected{lost}", file=sys.stderr)
                    elif message["type"] in ("onset", "offset"):
                        yield message
                        since = message["seq"]
        except InvalidStatus as error:
            if error.response.status_code < 500:  # a wrong token or label, which waiting does not mend
                raise
        except (OSError, ConnectionClosed, InvalidMessage):
            pass
        print(f"no connection; trying again in {wait:g} s", file=sys.stderr)
        await asyncio.sleep(wait)
        wait = min(2 * wait, LONGEST_WAIT_SECONDS)


async def print_events(url: str, state: Path | None) -> None:
    since = int(state.read_text()) if state and state.exists() else None
    async for event in follow(url, since, os.environ.get("STREAMSED_TOKEN")):
        print(json.dumps(event), flush=True)  # your own work goes here
        if state:  # noted after the work, so that a crash repeats an event and loses none
            partial = state.with_name(f"{state.name}.new")
            partial.write_text(str(event["seq"]))
            partial.replace(state)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", default="ws://127.0.0.1:8765/events")
    parser.add_argument("--state", type=Path, help="a file in which to keep the place between runs")
    arguments = parser.parse_args()
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(print_events(arguments.url, arguments.state))
    except InvalidStatus as error:
        sys.exit(
            f"refused with {error.response.status_code}: {bytes(error.response.body).decode(errors='replace').strip()}"
        )


if __name__ == "__main__":
    main()
