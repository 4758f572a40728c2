"""Ways to divide rows into training and held-out parts."""

import numbers
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from canonpy.core.arrays import Indices
from canonpy.errors import CanonpyError, check_count


@dataclass(frozen=True)
class Folds:
    """The held-out rows of each fold and, where they are not simply the rest, the training rows."""

    n_rows: int
    tests: list[Indices]
    trains: list[Indices] | None = None

    def __len__(self) -> int:
        return len(self.tests)

    def __iter__(self) -> Iterator[tuple[Indices, Indices]]:
        everything = np.arange(self.n_rows)
        for k, test in enumerate(self.tests):
            yield np.delete(everything, test) if self.trains is None else self.trains[k], test


def make_folds(cv: Any, n_rows: int, groups: Indices | None, rng: np.random.Generator) -> Folds:
    """Divide the rows by ``"loo"``, a number of folds or a splitter, keeping groups whole."""
    if hasattr(cv, "split") and not isinstance(cv, str):
        return _from_splitter(cv, n_rows, groups)
    units = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    n_units = int(units.max()) + 1
    cv = min(10, n_units) if cv is None else cv
    if isinstance(cv, numbers.Integral):
        what = "rows" if groups is None else "groups"
        n_folds = check_count(f"With {n_units} {what}, cv", cv, 2, n_units)
        fold_of = (rng.permutation(n_units) % n_folds)[units]
    elif isinstance(cv, str) and cv == "loo":
        fold_of = units
    else:
        raise CanonpyError(
            f"cv={reprlib.repr(cv)} is not known. Pass 'loo', a number of folds or a "
            "scikit-learn splitter."
        )
    order = np.argsort(fold_of, kind="stable")
    return Folds(n_rows, np.split(order, np.cumsum(np.bincount(fold_of))[:-1]))


def _from_splitter(splitter: Any, n_rows: int, groups: Indices | None) -> Folds:
    try:
        splits = list(splitter.split(np.zeros((n_rows, 1)), None, groups))
    except (TypeError, ValueError) as error:
        raise CanonpyError(
            f"cv={splitter!r} cannot split the {n_rows} rows used: {error} Use a splitter that "
            "needs no class labels, and pass groups if it needs them."
        ) from error
    for train, test in splits:
        if len(train) + len(test) > n_rows or max(train.max(), test.max()) >= n_rows:
            raise CanonpyError(
                f"cv={splitter!r} does not fit the {n_rows} rows used. Pass a count."
            )
        if groups is not None and np.intersect1d(groups[train], groups[test]).size:
            raise CanonpyError(
                f"cv={splitter!r} puts a group in both the training and the held-out rows. Use "
                "GroupKFold, or pass a number of folds."
            )
    return Folds(n_rows, [test for _, test in splits], [train for train, _ in splits])
