"""Read linear hypotheses about named coefficients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import patsy

from canonpy.core.arrays import Array
from canonpy.errors import CanonpyError, listing


def restrictions(hypotheses: Any, names: Sequence[str]) -> tuple[Array, Array]:
    """Return R and c of ``R @ coef = c``, from any form that statsmodels accepts."""
    try:
        constraint = patsy.DesignInfo(list(names)).linear_constraint(hypotheses)
    except (patsy.PatsyError, TypeError, ValueError) as error:
        raise CanonpyError(
            f"Cannot read the hypothesis: {error}\nWrite it as 'a = b, c = 0' with the names "
            f"{listing(names, 20)}, or as a matrix with {len(names)} columns."
        ) from error
    return np.asarray(constraint.coefs), np.asarray(constraint.constants)[:, 0]
