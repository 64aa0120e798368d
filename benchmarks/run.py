"""Runs every benchmark in turn. Each of the scripts beside this one can also run alone, and a case at a time."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

WITH_SHARED = ("detection", "loudness", "accuracy", "decoder", "unmixed", "networks", "fusion", "teach")
ALONE = ("service", "archives", "report", "metrics")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", help="the folder with peers/yamnet.py and soundbank/")
    shared = parser.parse_args().shared
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
    for name in (*WITH_SHARED, *ALONE):
        print(f"\n{name}", flush=True)
        command = [sys.executable, Path(__file__).with_name(f"{name}.py"), *([shared] if name in WITH_SHARED else [])]
        subprocess.run(command, check=True, env=environment)


if __name__ == "__main__":
    main()
