"""Heat maps: the partitioned correlation matrix and the tuning grid."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from canonpy.core.arrays import Array
from canonpy.report.plots.canvas import PALE, SET_COLOURS, canvas
from canonpy.report.plots.labels import (
    Shown,
    confine,
    label_axes,
    name_ticks,
    names_of,
    number,
    width,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NUMBERED = 12
_MOST_TICKS = 15


def correlation_matrix(
    corr: pd.DataFrame, sets: Sequence[Shown], label: str, ax: "Axes | None" = None
) -> "Axes":
    """Draw the correlations of the two sets' variables, with lines between the blocks."""
    names = [name for part in names_of(sets, ax) for name in part]
    n, n_first, values = len(names), len(sets[0]), corr.to_numpy()
    side = np.clip(0.42 * n, 2.4, 4.4 + 0.02 * n) + 0.115 * width(*names) + 0.5
    ax = canvas(ax, side + 0.9, side)
    _cells(ax, values, label, "RdBu_r", vmin=-1, vmax=1)
    for axis, divide in ((ax.xaxis, ax.axvline), (ax.yaxis, ax.axhline)):
        divide(n_first - 0.5, color="black", linewidth=1.2)
        for k, text in enumerate(name_ticks(ax, axis, range(n), names)):
            text.set_color(SET_COLOURS[sets[k >= n_first].name])
    if n <= _MOST_NUMBERED:
        style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": "small"}
        texts = [
            ax.text(j, i, number(r), color="white" if abs(r) > 0.6 else "black", **style)
            for (i, j), r in np.ndenumerate(values)
        ]
        confine(ax, texts, (1 / width(number(-1)), 0.7))
    order = ", then ".join(each.heading for each in sets)
    label_axes(ax, order, order)
    return ax


def tuning_grid(scores: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Draw scores, ``lambda_x`` by ``lambda_y``, with a star on the best. NaN cells are grey."""
    ax = canvas(ax, 5.5, 4.6)
    i, j = divmod(int(np.nanargmax(scores)), scores.shape[1])
    best_x, best_y, best = scores.index[i], scores.columns[j], scores.to_numpy()[i, j]
    grid = scores.sort_index().sort_index(axis=1).T
    _cells(ax, grid.to_numpy(), "Held-out correlation of pair 1", "viridis", origin="lower")
    # Cells are equal in size, as a grid may hold 0 and need be neither linear nor logarithmic.
    for axis, penalties in ((ax.xaxis, grid.columns), (ax.yaxis, grid.index)):
        step = -(-len(penalties) // _MOST_TICKS)
        at = range(0, len(penalties), step)
        name_ticks(ax, axis, at, [f"{penalties[k]:.3g}" for k in at], step)
    star = np.argmax(grid.columns == best_x), np.argmax(grid.index == best_y)
    ax.plot(*star, "*", color="white", markeredgecolor="black", markersize=14, clip_on=False)
    x, y = "\N{GREEK SMALL LETTER LAMDA}x", "\N{GREEK SMALL LETTER LAMDA}y"
    title = f"Best (star): {number(best, 3)} at {x} = {best_x:.3g}, {y} = {best_y:.3g}"
    if grid.isna().to_numpy().any():
        title += "\nGrey cells are singular"
    confine(ax, [ax.set_title(title, fontsize="medium")], (1.2 / width(title), None), True)
    label_axes(ax, f"Penalty of the x set, {x}", f"Penalty of the y set, {y}")
    return ax


def _cells(ax: "Axes", values: Array, label: str, colours: str, **options: Any) -> None:
    from matplotlib import colormaps

    scale = colormaps[colours].with_extremes(bad=PALE)
    options = {"origin": "upper", "aspect": "auto", "interpolation": "none"} | options
    ax.figure.colorbar(ax.imshow(values, scale, **options), ax=ax, label=label)
    ax.spines[:].set_visible(True)
    ax.grid(False)
