"""One panel of a figure, as a table and as a plot."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_DOTS_PER_INCH = 90
_MOST_MARKED_ROWS = 30
_LOOKS: dict[str, dict[str, Any]] = {
    "plug-in": {"color": "#c0392b", "linestyle": "--"},
    "committee": {"color": "#1f5fa8"},
    "NUTS": {"color": "black", "linestyle": ":", "marker": ""},
    "best constant": {"color": "#8a939e", "linestyle": "-.", "marker": ""},
    "outcome": {"color": "#b9c0c9", "linestyle": "", "marker": "."},
}
_OTHER_COLOURS = ("#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#7b5141", "#8c8c00", "#6a3d9a")


@dataclass(frozen=True)
class Panel:
    """``table`` has the horizontal axis as its named index, and a column for each series.

    ``steps`` spaces the index evenly, as suits values that span decades and include 0.
    ``axes`` holds further settings for matplotlib's ``Axes.set``, such as ``yscale``.
    """

    name: str
    title: str
    table: pd.DataFrame
    y_label: str = "Test risk"
    kind: Literal["steps", "bars", "curves"] = "steps"
    axes: Mapping[str, Any] = field(default_factory=dict)

    def files(self) -> dict[str, bytes]:
        table = self.table.to_csv(float_format="%.6g").encode()
        return {f"{self.name}.csv": table, f"{self.name}.png": self._png()}

    def __str__(self) -> str:
        heading = f"{self.name}: {self.title}"
        if len(self.table) > _MOST_MARKED_ROWS:
            return f"{heading}\n{len(self.table)} rows, in {self.name}.csv"
        rows = self.table.rename(index=_tick).reset_index()
        return f"{heading}\n{rows.to_string(index=False, float_format='{:.4g}'.format)}"

    def _png(self) -> bytes:
        figure = Figure(figsize=(7.5, 3.4), layout="constrained")
        axes = figure.add_subplot()
        axes.set_prop_cycle(color=_OTHER_COLOURS)
        (self._draw_bars if self.kind == "bars" else self._draw_lines)(axes)
        if self.kind != "curves":
            axes.set_xticks(range(len(self.table)), [_tick(each) for each in self.table.index])
        axes.set(xlabel=self.table.index.name, ylabel=self.y_label, axisbelow=True, **self.axes)
        axes.set_title(self.title, loc="left", fontsize="medium")
        axes.grid(axis="y", color="#eceff3")
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside right center", frameon=False, fontsize="small")
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=_DOTS_PER_INCH)
        return image.getvalue()

    def _draw_lines(self, axes: Axes) -> None:
        x = self.table.index if self.kind == "curves" else np.arange(len(self.table))
        marker = "o" if len(self.table) <= _MOST_MARKED_ROWS else ""
        for name, values in self.table.items():
            look = {"marker": marker, "markersize": 4, **_LOOKS.get(str(name), {})}
            axes.plot(x, values, label=name, **look)

    def _draw_bars(self, axes: Axes) -> None:
        width = 0.8 / self.table.shape[1]
        for place, (name, values) in enumerate(self.table.items()):
            x = np.arange(len(values)) - 0.4 + (place + 0.5) * width
            axes.bar(x, values, width, label=name, color=_LOOKS.get(str(name), {}).get("color"))
        axes.axhline(0, color="black", linewidth=0.6)


def mean_by(results: pd.DataFrame, index: str) -> pd.DataFrame:
    """Return the mean risk for each ``index`` and method, in order of appearance."""
    return results.pivot_table("risk", index, "method", sort=False).rename_axis(columns=None)


def _tick(value: object) -> str:
    return f"{value:,g}" if isinstance(value, float | int) else str(value)
