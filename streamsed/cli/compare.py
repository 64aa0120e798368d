"""`streamsed compare`: tables and significance tests over the results of training runs."""

import argparse
import json
from pathlib import Path

from streamsed.evaluation.runs import RunFigures, read_runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN_DIR", help="a run's folder, or a folder of runs")
    parser.add_argument(
        "--metric",
        choices=list(RunFigures.model_fields),
        default="collar_f1",
        help="what is tested by class (default: collar_f1)",
    )
    parser.add_argument("--format", choices=("table", "markdown", "json"), default="table", help="(default: table)")


def run(arguments: argparse.Namespace) -> int:
    runs = read_runs(arguments.runs)
    from streamsed.evaluation.comparison import compare  # scipy.stats is slow to import
    from streamsed.evaluation.report import print_comparison

    result = compare(runs, arguments.metric)
    if arguments.format == "json":
        print(json.dumps(result, indent=2))
    else:
        print_comparison(result, markdown=arguments.format == "markdown")
    return 0
