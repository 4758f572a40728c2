"""Text on plots: which variables are named, how, and how large.

Lengths of text are in ems, the size of its font.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from canonpy.core.arrays import Array, Indices
from canonpy.report.plots.canvas import check_axes

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.legend import Legend
    from matplotlib.text import Text

# A name is the user's text, never mathematics or TeX.
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
LINE = 1.35  # The ems between lines that do not touch.
_LONGEST = 32


@dataclass(frozen=True)
class Shown:
    """The variables of the set ``"x"`` or ``"y"`` that a plot has room for.

    `table` has a row for each, and `rows` says where they stand among all `total` of the set.
    """

    name: str
    table: pd.DataFrame
    rows: Indices
    total: int

    @classmethod
    def leading(cls, name: str, table: pd.DataFrame, size: Any, most: int) -> "Shown":
        """Keep every row in its order or, if there are too many, the largest by `size`."""
        rows = np.arange(len(table))
        if len(table) > most:
            rows = np.argsort(-np.abs(np.asarray(size)), kind="stable")[:most]
        return cls(name, table.iloc[rows], rows, len(table))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def heading(self) -> str:
        """The set's name, which says so if variables are left out."""
        cut = f": leading {len(self)} of {self.total:,}" if len(self) < self.total else ""
        return f"{self.name} set{cut}"

    @property
    def values(self) -> Array:
        """The table's first column."""
        return self.table.iloc[:, 0].to_numpy(dtype=float)


def names_of(sets: Sequence[Shown], ax: "Axes | None", longest: int = _LONGEST) -> list[list[str]]:
    """Return each set's names, shortened together so that no two look alike."""
    names = iter(shortened([name for each in sets for name in each.table.index], ax, longest))
    return [[next(names) for _ in each.rows] for each in sets]


def shortened(labels: Iterable[object], ax: "Axes | None", longest: int = _LONGEST) -> list[str]:
    """Cut long names to suit the width of the axes, keeping what tells them apart."""
    check_axes(ax)
    inches = np.inf if ax is None else ax.bbox.width / ax.figure.dpi
    most = int(np.clip(7 * inches, 18, longest))
    names, half = [" ".join(str(label).splitlines()) for label in labels], most // 2
    cuts = [name if len(name) <= most else f"{name[:half]}…{name[1 - half :]}" for name in names]
    for cut in [cut for cut, count in Counter(cuts).items() if count > 1 and "…" in cut]:
        alike = [k for k in range(len(cuts)) if cuts[k] == cut]
        letters = zip(*(names[k] for k in alike), strict=False)
        shared = len(list(takewhile(lambda column: len(set(column)) == 1, letters)))
        start = max(shared - 4, half - 4)
        for k in alike:
            rest = names[k][start:]
            cuts[k] = f"{cut[: half - 4]}…{rest[: half + 2]}{'…' * (len(rest) > half + 2)}"
    counts = Counter(cuts)
    return [cut if counts[cut] == 1 else name for cut, name in zip(cuts, names, strict=True)]


def number(value: float, decimals: int = 2) -> str:
    """Format a number with a true minus sign, and none on zero."""
    return f"{value:z.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def width(*texts: str) -> float:
    """Return the length of the longest line, with a margin for hinting."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    measure, font = text_to_path.get_text_width_height_descent, FontProperties(size=1)
    lines = [line for text in texts for line in text.split("\n")]
    return 1.08 * max(measure(line, font, False)[0] for line in lines) + 0.3


def confine(
    ax: "Axes",
    artists: Iterable["Artist"],
    em: tuple[float | None, float | None],
    relative: bool = False,
) -> None:
    """Limit the artists' em to a width and a height, in data units or as shares of the axes."""
    from canonpy.report.plots.shrinking import Shrinker

    shrinker = Shrinker(artists, ax.transAxes if relative else ax.transData, em)
    ax.add_artist(shrinker)
    # A layout engine should see about the final size, yet it may still enlarge the axes.
    shrinker.shrink(ax.figure.dpi, slack=1.35)


def label_axes(ax: "Axes", x: str, y: str) -> None:
    """Label both axes, in type small enough not to reach the neighbouring plots."""
    confine(ax, [ax.set_xlabel(x)], (1.25 / width(x), None), relative=True)
    confine(ax, [ax.set_ylabel(y)], (None, 1.25 / width(y)), relative=True)


def name_ticks(
    ax: "Axes", axis: "Axis", at: Any, names: Sequence[str], step: float = 1.0
) -> list["Text"]:
    """Name ticks that are `step` apart. Long ones on the x axis stand upright."""
    across, room = axis is ax.xaxis, width(*names) + 0.3
    upright = across and room * len(names) > 26
    axis.set_ticks(at, names, rotation=90 * upright, fontsize="small", **AS_TYPED)
    axis.set_ticks([], minor=True)
    texts = axis.get_ticklabels()
    confine(
        ax, texts, (step / (LINE if upright else room), None) if across else (None, step / LINE)
    )
    return texts


def legend(
    ax: "Axes", entries: Sequence[tuple["Artist", str]], height: float = 1.0, **options: Any
) -> "Legend":
    """Add a legend, drawn as typed, that takes up about this share of the axes' height at most."""
    handles = [handle for handle, _ in entries]
    options |= {"fontsize": "small", "title_fontsize": "small", "edgecolor": "none"}
    options |= {"labelspacing": 0.3, "handlelength": 1.4, "borderpad": 0.2}
    # Matplotlib 3.9 skips a label that starts with an underscore, so the labels go in afterwards.
    box = ax.legend(handles, ["label"] * len(handles), **options)
    box.get_title().set(**AS_TYPED)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label, **AS_TYPED)
    columns, labels = options.get("ncols", 1), [label for _, label in entries]
    em = 1 / (columns * (width(*labels) + 3.5)), height * columns / (1.6 * len(labels) + 1)
    confine(ax, box.get_texts(), em, relative=True)
    return box
