"""Rebuild results from a saved file."""

import os
from dataclasses import replace

from canonpy.errors import CanonpyError
from canonpy.results import storage
from canonpy.results.classical import CCAResults
from canonpy.results.fitted import Fitted
from canonpy.results.regularized import RegularizedCCAResults
from canonpy.results.tuning import TuningResults


def load(path: str | os.PathLike[str]) -> CCAResults | RegularizedCCAResults:
    """Read the results that ``save()`` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    CCAResults or RegularizedCCAResults
        They print the same summary and score new rows. They have no rows to resample.

    Raises
    ------
    CanonpyError
        If the file is cut short, edited, foreign or from a newer release.
    """
    saved = storage.read(path)
    sample = replace(saved.sample, origin="a saved file")
    if saved.classical is not None:
        inference = saved.classical.inference
        fitted = Fitted(sample, inference.fit.solution, saved.dropped)
        return CCAResults(fitted, inference, saved.classical.moments)
    if saved.ridge is None:
        raise CanonpyError(f"{path} holds no fit. Pass a file that save() wrote.")
    fit, grid = saved.ridge.fit, saved.ridge.grid
    tuning = None if grid is None else TuningResults(grid, sample)
    fitted = Fitted(sample, fit.solution, saved.dropped)
    return RegularizedCCAResults(fitted, fit, tuning, saved.ridge.held_out)
