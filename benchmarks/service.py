"""Measures `streamsed listen` as it is really run: the installed command, real servers, real sockets.

    python benchmarks/service.py [CASE...] [--quick] [--json]

It needs the `test` extra and scripts/install-services, and runs on Linux.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

# In place of this folder: the cases share the tests' servers.
sys.path[0] = str(Path(__file__).parents[1])

from benchmarks.service_cases import history, latency, load  # noqa: E402

CASES = {
    "microphone": lambda folder, given: [load.microphone(folder, given.seconds, given.model)],
    "streams": lambda folder, given: (load.files(folder, given.seconds, count, given.model) for count in given.streams),
    "ingest": lambda folder, given: [load.ingest(folder, given.seconds, given.streams[-1])],
    "rtsp": lambda folder, given: [load.cameras(folder, given.seconds, given.cameras)],
    "delay": lambda folder, given: [latency.added_delay(folder, given.seconds)],
    "clients": lambda folder, given: (latency.to_clients(folder, given.seconds, count) for count in given.clients),
    "history": lambda folder, given: [history.queries(folder, given.events)],
    "reconnects": lambda folder, given: [load.reconnects(folder, given.reconnects)],
}
FULL = {
    "seconds": 8,
    "streams": [1, 64, 200],
    "cameras": 64,
    "clients": [50, 500],
    "reconnects": 1000,
    "events": 500_000,
}
QUICK = {"seconds": 2, "streams": [8], "cameras": 4, "clients": [10], "reconnects": 20, "events": 5000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it runs")
    parser.add_argument("--json", action="store_true", help="one object a line")
    parser.add_argument("--seconds", type=float, help="how long each case is measured, once it has settled")
    parser.add_argument("--streams", type=int, nargs="+", help="on one core; `ingest` takes the last")
    parser.add_argument("--cameras", type=int, help="readers of one RTSP publisher")
    parser.add_argument("--clients", type=int, nargs="+")
    parser.add_argument("--model", default="home", help="for `microphone` and `streams`")
    parser.add_argument("--events", type=int, help="in the history")
    parser.add_argument("--reconnects", type=int)
    parser.set_defaults(**(QUICK if "--quick" in sys.argv else FULL))
    given = parser.parse_args()
    if unknown := set(given.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}")
    for case in given.cases or CASES:
        with tempfile.TemporaryDirectory() as folder:
            for figures in CASES[case](Path(folder), given):
                text = f"{case:<11}" + "  ".join(f"{name} {value}" for name, value in figures.items())
                print(json.dumps({"case": case, **figures}) if given.json else text, flush=True)


if __name__ == "__main__":
    main()
