"""`streamsed devices`"""

import argparse
import json
import sys
from dataclasses import asdict

from streamsed.audio.devices import NO_MICROPHONE
from streamsed.audio.microphone import list_microphones


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("table", "jsonl"), default="table")


def run(arguments: argparse.Namespace) -> int:
    devices = list_microphones()
    if not devices:
        print(f"streamsed: {NO_MICROPHONE}", file=sys.stderr)
    elif arguments.format == "jsonl":
        for device in devices:
            print(json.dumps(asdict(device)))
    else:
        from rich.console import Console
        from rich.table import Table

        table = Table("number", "name", "system", "channels", "rate", "", box=None, pad_edge=False)
        for device in devices:
            facts = (device.number, device.name, device.system, device.channels, f"{device.sample_rate} Hz")
            table.add_row(*map(str, facts), "default" if device.is_default else "")
        Console(markup=False, emoji=False).print(table)
    return 0
