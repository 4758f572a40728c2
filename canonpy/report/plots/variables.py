"""Plots with a row for each variable: loadings and coefficients."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from canonpy.core.arrays import Indices
from canonpy.report.plots.canvas import GREY, MARKERS, SET_COLOURS, canvas
from canonpy.report.plots.labels import Shown, label_axes, name_ticks, names_of, width

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def loadings(sets: Sequence[Shown], pair: int, cutoff: float, ax: "Axes | None" = None) -> "Axes":
    """Draw each set's loadings as bars, which are solid beyond the cutoff."""
    remark = f" (dashed: cutoff of ±{cutoff:g})" if cutoff else ""
    ax, places = _rows(sets, f"Loading on pair {pair}{remark}", ax)
    for each, rows in zip(sets, places, strict=True):
        colour = SET_COLOURS[each.name]
        faces = [colour if abs(value) > cutoff else "white" for value in each.values]
        ax.barh(rows, each.values, 0.65, color=faces, edgecolor=colour, linewidth=0.8)
    for edge in (-cutoff, cutoff) if cutoff else ():
        ax.axvline(edge, color=GREY, linestyle="--", linewidth=0.8)
    ax.set(xlim=(-1.02, 1.02), xticks=np.linspace(-1, 1, 5))
    return ax


def coefficients(sets: Sequence[Shown], label: str, ax: "Axes | None" = None) -> "Axes":
    """Draw a forest plot of the column ``coef``, with ``lower`` and ``upper`` if present."""
    ax, places = _rows(sets, label, ax)
    for each, rows, marker in zip(sets, places, MARKERS, strict=False):
        colour, table = SET_COLOURS[each.name], each.table
        if "lower" in table:
            ax.hlines(rows, table["lower"], table["upper"], colour, linewidth=1.2)
        ax.plot(each.values, rows, marker, color=colour, markersize=5)
    ax.locator_params(axis="x", nbins=5)
    return ax


def _rows(sets: Sequence[Shown], label: str, ax: "Axes | None") -> tuple["Axes", list[Indices]]:
    """Name the rows, each set under its heading, and return where each set's variables go."""
    ticks: list[str] = []
    places: list[Indices] = []
    for each, names in zip(sets, names_of(sets, ax), strict=True):
        places.append(len(ticks) + 1 + np.arange(len(each)))
        ticks += [each.heading, *names]
    ax = canvas(ax, 4.3 + 0.115 * width(*ticks), max(0.8 + 0.2 * len(ticks), 2.2))
    ax.set_ylim(len(ticks) - 0.3, -0.7)
    texts = name_ticks(ax, ax.yaxis, range(len(ticks)), ticks)
    for each, rows in zip(sets, places, strict=True):
        texts[rows[0] - 1].set(color=SET_COLOURS[each.name], fontweight="bold")
    for row in np.concatenate(places):
        ax.axhline(row, color="#EEEEEE", linewidth=0.6, zorder=0)
    ax.tick_params(axis="y", length=0)
    ax.axvline(0, color="black", linewidth=0.8)
    label_axes(ax, label, "Variable")
    return ax, places
