"""One component of several sets, by improving each set in turn (Tenenhaus and Tenenhaus 2011).

Each set's new variate is the one, within its constraint, that covaries most with a target: the
criterion's gradient in that variate, which is a weighted sum of the other sets' variates.
"""

from collections.abc import Sequence

import numpy as np

from canonpy.core.arrays import Array
from canonpy.core.matching import signs_of
from canonpy.core.methods.iteration import MOST_ROUNDS, TOLERANCE, momentum
from canonpy.core.methods.multiset.constraints import START_TOLERANCE, ConstrainedSet
from canonpy.core.methods.multiset.maxvar import first_directions
from canonpy.core.methods.multiset.projection import Projection, projections

_MOST_EXTRAPOLATED_ROUNDS = 200
"""The threshold that keeps a given number of variables moves with the target, so a round need not
raise the criterion. Extrapolation can then keep up a cycle, which plain rounds come out of."""


def component(
    sets: Sequence[ConstrainedSet], connections: Array, objective: str, rough: bool
) -> tuple[list[Array], float, bool]:
    """Return each set's weights, the criterion, and whether the search converged.

    It continues from the better of two starts: each set's first principal axis, as in RGCCA, and
    MAXVAR's answer, which is exact for two sets. A `rough` search, which is enough to compare
    settings, takes only MAXVAR's and stops early.
    """
    projected = projections(sets, connections)

    def ascend_from(directions: Sequence[Array]) -> tuple[Array, bool]:
        variates = np.array([own.variate_along(w) for own, w in zip(sets, directions, strict=True)])
        variates *= _agreeing_signs(variates, connections)[:, None]
        return _block_ascent(sets, projected, connections, objective, variates, START_TOLERANCE)

    variates, converged = ascend_from(first_directions(projected, connections))
    if not rough:
        from_axes, _ = ascend_from([own.first_axis() for own in sets])
        best = max(from_axes, variates, key=lambda each: _criterion(each, connections, objective))
        variates, converged = _block_ascent(
            sets, projected, connections, objective, best, TOLERANCE
        )
    if objective != "sumcor":  # The others leave each set's sign free.
        variates *= _agreeing_signs(variates, connections)[:, None]
    weights = [
        own.weights_along(_target(variates, j, connections, objective) @ own.whitened)
        for j, own in enumerate(sets)
    ]
    return weights, _criterion(variates, connections, objective), converged


def _block_ascent(
    sets: Sequence[ConstrainedSet],
    projected: Sequence[Projection],
    connections: Array,
    objective: str,
    variates: Array,
    tolerance: float,
) -> tuple[Array, bool]:
    """Improve (m, rows) variates until they stop moving."""
    previous = variates
    since_restart = 0
    has_size = any(own.n_nonzero is not None for own in sets)
    for n_rounds in range(MOST_ROUNDS):
        if has_size and n_rounds >= _MOST_EXTRAPOLATED_ROUNDS:
            since_restart = 0
        extrapolated = variates + momentum(since_restart) * (variates - previous)
        previous = variates
        variates = extrapolated.copy()
        for j, own in enumerate(sets):
            target = _target(variates, j, connections, objective)
            variates[j] = own.variate_along(projected[j].products(target))
        update = (variates - extrapolated).ravel()
        move = (variates - previous).ravel()
        if max(update @ update, move @ move) <= tolerance**2:
            return variates, True
        since_restart = 0 if update @ move < 0 else since_restart + 1
    return variates, False


def _target(variates: Array, j: int, connections: Array, objective: str) -> Array:
    """Return the criterion's gradient in one set's variate, up to scale."""
    multipliers = connections[j]
    if objective == "ssqcor":
        multipliers = multipliers * (variates @ variates[j])
    elif objective == "maxvar":
        _, eigenvector = _leading_eigenpair(variates, connections)
        multipliers = multipliers * eigenvector * np.copysign(1.0, eigenvector[j])
    return np.asarray(multipliers @ variates)


def _criterion(variates: Array, connections: Array, objective: str) -> float:
    if objective == "maxvar":
        eigenvalue, _ = _leading_eigenpair(variates, connections)
        return 1 + eigenvalue
    covariances = variates @ variates.T
    if objective == "ssqcor":
        return float(np.sum(connections * covariances**2))
    return float(np.sum(connections * covariances))


def _leading_eigenpair(variates: Array, connections: Array) -> tuple[float, Array]:
    values, vectors = np.linalg.eigh(connections * (variates @ variates.T))
    return float(values[-1]), vectors[:, -1]


def _agreeing_signs(variates: Array, connections: Array) -> Array:
    """Return the signs that make connected variates covary positively, as far as they can."""
    _, eigenvector = _leading_eigenpair(variates, connections)
    return signs_of(eigenvector)
