"""Draws PSD-ROC curves."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from streamsed.atomic import written_whole
from streamsed.evaluation.psds import NAMED_SETTINGS, Psds, Roc

_LEGEND_ROWS = 24


def _draw(axes: Axes, roc: Roc, max_per_hour: float, **style: Any) -> Line2D:
    return axes.step(np.r_[roc.per_hour, max_per_hour], np.r_[roc.recalls, roc.recalls[-1]], where="post", **style)[0]


def save_roc_plot(path: Path, results: Mapping[str, Psds]) -> None:
    """A panel for each of the named settings, with a line for each class and a heavy one for the score itself."""
    classes = list(next(iter(results.values())).roc_by_class)
    legend_columns = len(classes) // _LEGEND_ROWS + 1
    figure = Figure(figsize=(5 * len(results) + 2.2 * legend_columns, 5.5), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True, squeeze=False)[0]
    for axes, (name, result) in zip(panels, results.items(), strict=True):
        limit = NAMED_SETTINGS[name].max_per_hour
        lines = [_draw(axes, result.roc, limit, color="black", linewidth=3, zorder=3)]
        for number, roc in enumerate(result.roc_by_class.values()):
            dashes = ("-", "--", ":", "-.")[number // 10 % 4]
            lines.append(_draw(axes, roc, limit, color=mpl.colormaps["tab10"](number % 10), linestyle=dashes, lw=1.2))
        axes.set(title=f"{name.upper()} = {result.value:.3f}", xlim=(0, limit), ylim=(-0.01, 1.01))
        axes.set_xlabel("Effective false positives per hour")
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Share of true events found")
    legend = figure.legend(lines, ["mean less deviation", *classes], loc="outside right upper", ncols=legend_columns)
    for text in legend.get_texts():
        text.set_parse_math(False)
    with written_whole(path) as partial:
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=120)
