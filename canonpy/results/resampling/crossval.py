"""The results of cross-validation."""

import pandas as pd

from canonpy.core.arrays import Array
from canonpy.errors import checked_keywords
from canonpy.report import fits
from canonpy.report.document import Facts, Notes, Part
from canonpy.report.summary import Summary
from canonpy.results.fitted import Fitted, Printable


@checked_keywords
class CrossValidationResults(Printable):
    """The outcome of `Results.cross_validate`.

    Attributes
    ----------
    cancorr : Series
        By pair, the correlation of the held-out scores, pooled over folds.
    in_sample : Series
        The fit's own correlations.
    """

    def __init__(self, fitted: Fitted, held_out: Array, scheme: str, notes: list[str]) -> None:
        self._fitted, self._scheme, self._notes = fitted, scheme, notes
        self.cancorr = fitted.by_pair(held_out, "held-out")
        self.in_sample = fitted.by_pair(fitted.solution.cancorr, "in-sample")

    def summary(self) -> Summary:
        """Return the held-out correlations beside the in-sample ones.

        Returns
        -------
        Summary
        """
        table = pd.concat([self.in_sample, self.cancorr], axis=1)
        note = (
            "Held-out correlations are pooled over folds. One near or below 0 does not replicate."
        )
        if self.cancorr.isna().any():
            note += " A pair without one is absent from some fold, where a column does not vary."
        parts: list[Part] = [
            Facts([*self._fitted.facts(most_names=12), ("Folds", self._scheme)]),
            fits.plain("Canonical correlations", table, "pair"),
            Notes([note, *self._notes]),
        ]
        return Summary("Cross-Validated Canonical Correlations", parts)
