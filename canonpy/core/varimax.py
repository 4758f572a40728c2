"""Varimax rotation (Kaiser 1958)."""

import itertools

import numpy as np

from canonpy.core.arrays import Array, column_norms

_NO_LOADING = 1e-10  # Normalizing a shorter row would give rounding errors a vote.
_MOST_SWEEPS = 1000


def varimax(loadings: Array, normalize: bool) -> Array:
    """Return the (s, s) rotation that maximizes the variance of the squared (k, s) loadings.

    Each step gives two columns their best angle, in closed form. A gradient method stays where it
    starts if that is the criterion's minimum, as it is for symmetric loadings.
    """
    if normalize:
        lengths = column_norms(loadings.T)
        loadings = (loadings / np.maximum(lengths, _NO_LOADING)[:, None])[lengths > _NO_LOADING]
    k, s = loadings.shape
    columns = np.hstack([loadings.T, np.eye(s)])  # The rotation turns along with the loadings.
    tolerance = 1e-13 * np.sum(loadings**4)
    for _ in range(_MOST_SWEEPS):
        settled = True
        for i, j in itertools.combinations(range(s), 2):
            plane = columns[i] + 1j * columns[j]
            squares = plane[:k] ** 2
            moment = squares @ squares - squares.sum() ** 2 / k
            if abs(moment - abs(moment)) > tolerance:
                plane *= np.exp(-0.25j * np.angle(moment))
                columns[i], columns[j], settled = plane.real, plane.imag, False
        if settled:
            break
    return columns[:, k:].T
