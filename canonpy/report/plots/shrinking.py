"""An invisible artist that shrinks text to the room that it has when the figure is drawn.

Only then is the size of the axes known: a layout engine, a colour bar or the caller may change it.
Importing this module loads Matplotlib.
"""

from collections.abc import Iterable

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Text
from matplotlib.transforms import Transform


class Shrinker(Artist):
    """Keep one em of some text within a width and a height, in the coordinates of `space`."""

    def __init__(
        self, texts: Iterable[Text], space: Transform, em: tuple[float | None, float | None]
    ) -> None:
        super().__init__()
        self._texts, self._space = list(texts), space
        self._em = np.array(em, dtype=float)
        self.set(zorder=-np.inf, in_layout=False)

    def shrink(self, slack: float = 1.0) -> None:
        """Reduce any font that is more than `slack` times too large."""
        origin, unit = self._space.transform([(0, 0), (1, 1)])
        pixels = slack * np.nanmin(np.abs(unit - origin) * self._em)
        for text in self._texts:
            if text.figure is not None:
                text.set_fontsize(min(float(text.get_fontsize()), pixels * 72 / text.figure.dpi))

    def draw(self, renderer: RendererBase) -> None:
        """Shrink the text, which is drawn later."""
        self.shrink()
