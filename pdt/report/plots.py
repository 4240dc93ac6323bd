"""A report's plots, as SVG to place inside a page. They hold numbers, and no text of the user's."""

import io
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pdt.arrays import Array
from pdt.evaluation.results import Calibration, ConfidenceInterval

_ACCENT = "#1f5fa8"
_MUTED = "#5b6572"
_REFERENCE: dict[str, Any] = {"color": _MUTED, "linestyle": (0, (4, 3)), "linewidth": 1}
_STYLE: dict[Any, Any] = {
    "axes.edgecolor": "#b9c0c9",
    "axes.formatter.limits": (-3, 5),
    "axes.grid": True,
    "axes.labelcolor": "#1c2430",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.figsize": (3.2, 2.9),
    # Fixed margins spare a layout pass, which costs as much as drawing.
    "figure.subplot.bottom": 0.16,
    "figure.subplot.left": 0.21,
    "figure.subplot.right": 0.96,
    "figure.subplot.top": 0.93,
    "font.size": 9,
    "grid.color": "#eceff3",
    "svg.fonttype": "none",
    "xtick.color": _MUTED,
    "xtick.major.size": 0,
    "ytick.color": _MUTED,
    "ytick.major.size": 0,
}
_LARGEST_PLOTTED = 1e150  # matplotlib's transforms overflow near the largest float
_MOST_TICKS = 8
_MOST_SQUEEZE = 8
_LEAST_RISK_SPAN = 0.04
# matplotlib's settings belong to the process, so two threads must not swap them at once.
_SETTINGS_LOCK = threading.Lock()


def calibration_plot(calibration: Calibration) -> str | None:
    """Plot the share of outcomes below each quantile against its level; None if there is none."""
    levels, observed = _plottable(zip(calibration.levels, calibration.observed, strict=True))

    def draw(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], **_REFERENCE)
        axes.plot(levels, observed, color=_ACCENT, marker="o", markersize=3)
        axes.set(xlabel="Quantile level", ylabel="Share of outcomes below")
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))

    return _svg("calibration", draw) if len(levels) else None


def decision_plot(plug_ins: Sequence[float], decisions: Sequence[float]) -> str | None:
    """Plot each row's decision against its plug-in decision; None if there is no row."""
    theirs, ours = _plottable(zip(plug_ins, decisions, strict=True))

    def draw(axes: Axes) -> None:
        _add_dots(axes, theirs, ours)
        _add_diagonal(axes)
        axes.set(xlabel="Plug-in decision", ylabel="PDT's decision")

    return _svg("decisions", draw) if len(ours) else None


def prior_weight_plot(
    path: Sequence[tuple[float, float]], plug_in_risk: float | None
) -> str | None:
    """Plot held-out risk against λ; None if no risk is finite.

    The values of λ are spaced evenly, since they span decades and include 0.
    """
    weights = sorted(weight for weight, _ in path)
    places, risks = _plottable(enumerate(risk for _, risk in sorted(path)))
    ticks = range(0, len(weights), 1 + len(weights) // _MOST_TICKS)

    def draw(axes: Axes) -> None:
        axes.plot(places, risks, color=_ACCENT, marker="o", markersize=4)
        if plug_in_risk is not None and abs(plug_in_risk) < _LARGEST_PLOTTED:
            axes.plot([-0.5, len(weights) - 0.5], [plug_in_risk] * 2, label="plug-in", **_REFERENCE)
            axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), frameon=False, borderaxespad=0)
        _keep_noise_flat(axes)
        axes.set_xticks(ticks, [f"{weights[tick]:.3g}" for tick in ticks])
        axes.set(xlabel="Prior weight λ", ylabel="Held-out risk", xlim=(-0.5, len(weights) - 0.5))

    return _svg("prior-weight", draw) if len(risks) else None


def forecast_plot(predicted: Sequence[float], realised: Sequence[ConfidenceInterval]) -> str:
    """Plot the realised cost, with its interval, against the cost that a policy expected."""

    def draw(axes: Axes) -> None:
        for expected, found in zip(predicted, realised, strict=True):
            axes.plot(*_plottable([(expected, found.low), (expected, found.high)]), color=_ACCENT)
        means = _plottable(zip(predicted, (found.value for found in realised), strict=True))
        axes.plot(*means, "o", color=_ACCENT, markersize=4)
        _add_diagonal(axes)
        axes.set(xlabel="Predicted cost", ylabel="Realised cost")

    return _svg("forecast", draw)


def cost_curves_plot(
    actions: Sequence[float], curves: Sequence[Sequence[float]], label: str, *, discrete: bool
) -> str:
    """Plot the expected cost of each action, a line for each observation, and mark its least."""

    def draw(axes: Axes) -> None:
        for curve in curves:
            (line,) = axes.plot(actions, curve, ".:" if discrete else "-", linewidth=1.2)
            axes.plot(
                actions[curve.index(min(curve))], min(curve), "o", color=line.get_color(), ms=5
            )
        if discrete and len(actions) <= _MOST_TICKS:
            axes.set_xticks(actions)
        axes.set(xlabel=label, ylabel="Expected cost")

    return _svg("cost-curves", draw)


def _plottable(points: Iterable[tuple[float, float]]) -> tuple[Array, Array]:
    pairs = np.array(list(points), dtype=np.float64).reshape(-1, 2)
    x, y = pairs[(np.abs(pairs) < _LARGEST_PLOTTED).all(axis=1)].T
    return x, y


def _add_dots(axes: Axes, x: Array, y: Array) -> None:
    """Draw one dot for points that coincide, as whole packs do, with an area to match."""
    points, counts = np.unique(np.column_stack([x, y]), axis=0, return_counts=True)
    area_each = min(12.0, 300 / counts.max())
    # One line for each size shares a marker, where a scatter would write out every circle.
    for count in np.unique(counts):
        size = max(np.sqrt(count * area_each), 2.5)
        tied = points[counts == count].T
        axes.plot(*tied, "o", color=_ACCENT, markersize=size, alpha=0.5, markeredgewidth=0)
    axes.margins(0.08)


def _keep_noise_flat(axes: Axes) -> None:
    """Widen the risk axis, so that a negligible difference does not fill the plot."""
    low, high = axes.get_ylim()
    middle = (low + high) / 2
    reach = max(high - low, _LEAST_RISK_SPAN * abs(middle)) / 2
    axes.set_ylim(middle - reach, middle + reach)


def _add_diagonal(axes: Axes) -> None:
    """Draw y = x, on equal axes unless those would squeeze the points into a sliver."""
    limits = np.array([axes.get_xlim(), axes.get_ylim()])
    if np.ptp(limits) <= _MOST_SQUEEZE * np.ptp(limits, axis=1).min():
        limits[:] = limits.min(), limits.max()
    axes.set(xlim=limits[0], ylim=limits[1])
    low, high = limits[:, 0].max(), limits[:, 1].min()
    if low < high:
        axes.plot([low, high], [low, high], **_REFERENCE)


def _svg(name: str, draw: Callable[[Axes], None]) -> str:
    """Draw in the report's style, whatever the user's is. ``name`` seeds the SVG's ids."""
    document = io.StringIO()
    with _SETTINGS_LOCK, matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({**_STYLE, "svg.hashsalt": name})
        figure = Figure()
        axes = figure.add_subplot()
        axes.locator_params(nbins=5)
        draw(axes)
        figure.savefig(document, format="svg", transparent=True)
    return _inline(document.getvalue())


def _inline(document: str) -> str:
    """Drop what only a file needs, and what would clash in a page: group ids and a style sheet."""
    svg = document[document.index("<svg") :]
    svg = re.sub(r"<(metadata|style)\b.*?</\1>", "", svg, flags=re.DOTALL)
    svg = re.sub(r' xmlns(:\w+)?="[^"]*"|(?<=<g) id="[^"]*"', "", svg)
    return re.sub(r"\s+", " ", svg.replace("xlink:href", "href")).strip()
