"""Prints the results of `evaluate` and `compare` as tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

# Each metric's name in full, and the heading of its column.
METRICS = {
    "psds1": ("PSDS1", "PSDS1"),
    "psds2": ("PSDS2", "PSDS2"),
    "collar_f1": ("Collar F1", "Collar\nF1"),
    "intersection_f1": ("Intersection F1", "Inters.\nF1"),
    "segment_er": ("Segment ER", "Segm.\nER"),
    "segment_f1": ("Segment F1", "Segm.\nF1"),
    "false_alarms_per_hour": ("False alarms per hour", "False\nper hour"),
    "overlap_precision": ("Precision, any overlap", "Overlap\nprecision"),
    "overlap_recall": ("Recall, any overlap", "Overlap\nrecall"),
    "detections_per_event": ("Detections per event found", "Detections\nper event"),
    "onset_delay_seconds": ("Median onset delay, s", "Onset\ndelay"),
    "offset_delay_seconds": ("Median offset delay, s", "Offset\ndelay"),
}
_STANDARD_METRICS = tuple(METRICS)[:6]
_UNLIMITED_WIDTH = 10_000  # a number cut short to fit the terminal would be worse than a wrapped line


def format_number(value: float | None) -> str:
    return "-" if value is None else f"{value:.{3 if abs(value) < 10 else 1}f}"


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int] = (0,), markdown: bool = False
) -> None:
    """Columns are aligned to the right, but for those in `left`."""
    console = Console(width=_UNLIMITED_WIDTH)

    def text(cell: str) -> Text:
        printable = "".join(character if character.isprintable() else " " for character in cell)
        printable = printable.encode(console.encoding, "backslashreplace").decode(console.encoding)
        return Text(printable.replace("|", "\\|") if markdown else printable)

    table = Table(box=box.MARKDOWN if markdown else box.SIMPLE_HEAD, show_edge=markdown, pad_edge=markdown)
    for column, heading in enumerate(headings):
        table.add_column(Text("\n").join(map(text, heading.split("\n"))), justify="left" if column in left else "right")
    for row in rows:
        table.add_row(*map(text, row))
    console.print(table)


def print_evaluation(result: Mapping[str, Any]) -> None:
    sizes = {
        "Files": len(result["files_scored"]),
        "missing": len(result["files_missing"]) or None,
        "hours": result["hours"] and format_number(result["hours"]),
        "true events": result["true_events"],
        "detections": result["detections"],
    }
    print(", ".join(f"{name}: {size}" for name, size in sizes.items() if size is not None), end="\n\n")
    known = [metric for metric in METRICS if result[metric] is not None]
    intervals = {metric: " to ".join(map(format_number, ends)) for metric, ends in result["intervals"].items()}
    print_table(
        ["Metric", "Value", f"{100 * result['settings']['confidence']:.0f} % interval"],
        [[METRICS[metric][0], format_number(result[metric]), intervals.get(metric, "-")] for metric in known],
    )
    standard = [metric for metric in known if metric in _STANDARD_METRICS]
    _print_by_class(result["classes"], {"true_events": "True\nevents"}, standard)
    _print_by_class(result["classes"], {"detections": "Detections"}, known[len(standard) :])


def _print_by_class(classes: Mapping[str, Any], counts: Mapping[str, str], metrics: Sequence[str]) -> None:
    print()
    print_table(
        ["Class", *counts.values(), *(METRICS[metric][1] for metric in metrics)],
        [
            [label, *(str(figures[count]) for count in counts), *(format_number(figures[metric]) for metric in metrics)]
            for label, figures in classes.items()
        ],
    )


def print_comparison(result: Mapping[str, Any], markdown: bool) -> None:
    def spread(summary: Mapping[str, float | None]) -> str:
        return format_number(summary["mean"]) + (
            "" if summary["deviation"] is None else f" ({format_number(summary['deviation'])})"
        )

    models = result["models"]
    print("Means over runs, with standard deviations in brackets\n")
    print_table(
        ["Model", "Runs", "Params (M)", "Steps", "Max PSDS1", *(METRICS[metric][0] for metric in _STANDARD_METRICS)],
        [
            [
                *(name, str(len(model["seeds"])), f"{model['parameters'] / 1e6:.3f}", str(model["steps"])),
                format_number(model["psds1"]["max"]),
                *(spread(model[metric]) for metric in _STANDARD_METRICS),
            ]
            for name, model in models.items()
        ],
        markdown=markdown,
    )
    print(f"\n{METRICS[result['metric']][0]} by class\n")
    headings = ["Class", *models]
    tests = [*result["classes"].items(), ("(all)", result["overall"])]
    rows = [[label, *(format_number(test["means"][name]) for name in models)] for label, test in tests]
    if result["overall"]["order"] is None:
        print_table(headings, rows, markdown=markdown)
        print("\nANOVA and Tukey's HSD need two or more runs of at least two models.")
        return
    for row, (_, test) in zip(rows, tests, strict=True):
        row += ["-" if test["anova_p"] is None else f"{test['anova_p']:.2g}", test["order"] or "-"]
    print_table([*headings, "ANOVA p", "Tukey HSD"], rows, (0, len(headings) + 1), markdown)
    print(f"\nAt p < {result['alpha']}: `<` differ; `<=` do not, but only one differs from a third; `=` are alike.")
