"""Array types and the small operations that the core shares."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonpy.errors import CanonpyError

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Tick = Callable[[int], object]
"""Told how many more steps of a long job are done."""

EPS = float(np.finfo(float).eps)
BATCH_CELLS = 500_000
"""Numbers in one working array of a batched job: 4 MB, which stays in the last-level cache."""
TINY = 1e-300
"""Stands in for a divisor of 0, where the quotient only needs to be finite."""

_LEAST_BLOCK_ROWS = 256
"""With shorter blocks of rows, the time would go into Python's loop."""
_WORKING_ARRAYS = 12
"""A block is cut so that about so many arrays of its size fit the cache together."""
_LARGEST_INVERTED_WHOLE = 32
"""Halving a triangle of this size or less saves no time."""
_EXACT_FIT = 1e-9
"""A leverage this close to 1 is 1, but for rounding."""
_MOST_SQUARING_ROUNDS = 30
"""An eigenvalue that so many rounds do not suppress ties with the largest, to rounding."""
_DOMINANT_TRACE = 0.35
"""The 4th power of a matrix of trace 1 has a larger trace only if one eigenvalue has 99% of it."""
_POWER_STEPS = 5
"""Each step of the power method then gains two digits, at an eighth of the cost of a squaring."""


def batches(total: int, cells_each: int, at_least: int = 1) -> Iterator[slice]:
    """Cut ``range(total)`` into slices whose working arrays hold about `BATCH_CELLS` numbers."""
    step = max(at_least, BATCH_CELLS // max(cells_each, 1))
    for start in range(0, total, step):
        yield slice(start, min(start + step, total))


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Cut the rows into blocks of which several working arrays fit the cache."""
    return batches(n_rows, _WORKING_ARRAYS * width, at_least=_LEAST_BLOCK_ROWS)


def spans_of(sizes: Iterable[int], start: int = 0) -> list[slice]:
    """Return where blocks of these sizes stand when they are laid end to end."""
    edges = itertools.accumulate(sizes, initial=start)
    return [slice(first, last) for first, last in itertools.pairwise(edges)]


def column_norms(matrix: Array) -> Array:
    """Return each column's length, without a squared copy of the matrix."""
    norms: Array = np.sqrt(np.einsum("...ij,...ij->...j", matrix, matrix))
    return norms


def columns_at(matrix: Array, kept: Indices) -> Array:
    """Take ascending columns, as a view when they are adjacent."""
    adjacent = kept[-1] - kept[0] + 1 == len(kept)
    return matrix[:, kept[0] : kept[-1] + 1] if adjacent else matrix[:, kept]


def triangle(matrix: Array) -> Array:
    """Return the R of a QR factorization: up to signs, the Cholesky factor of its Gram matrix."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def invert_triangle(upper: Array) -> Array:
    """Invert an upper triangular matrix, or each of a (b, k, k) stack, by halves.

    SciPy has the routine, but in a BLAS of its own, whose idle threads would slow NumPy's by half.
    """
    size = upper.shape[-1]
    if size <= _LARGEST_INVERTED_WHOLE:
        if upper.ndim == 2:
            return np.asarray(np.linalg.inv(upper))
        return _back_substitute(upper)
    half = size // 2
    first = invert_triangle(upper[..., :half, :half])
    last = invert_triangle(upper[..., half:, half:])
    inverse = np.zeros(upper.shape)
    inverse[..., :half, :half] = first
    inverse[..., half:, half:] = last
    inverse[..., :half, half:] = -(first @ upper[..., :half, half:]) @ last
    return inverse


def _back_substitute(upper: Array) -> Array:
    """Invert a stack of small triangles a row at a time, which beats one LAPACK call for each."""
    inverse = np.zeros(upper.shape)
    for j in reversed(range(upper.shape[-1])):
        later = slice(j + 1, None)
        inverse[:, j, later] = -np.einsum(
            "bi,bij->bj", upper[:, j, later], inverse[:, later, later]
        )
        inverse[:, j, j] = 1.0
        inverse[:, j] /= upper[:, j, j, None]
    return inverse


def rows_by_cluster(clusters: Indices, n_clusters: int = 0) -> list[Indices]:
    """Return each cluster's rows in ascending order, given each row's cluster, numbered from 0.

    There are at least `n_clusters` arrays. That of a cluster without rows is empty.
    """
    order = np.argsort(clusters, kind="stable")
    ends = np.cumsum(np.bincount(clusters, minlength=n_clusters))
    return list(np.split(order, ends[:-1]))


def sums_by(codes: Indices, values: Array) -> tuple[Indices, Array]:
    """Return the distinct codes in order, and the sum of each one's columns of `values`."""
    order = np.argsort(codes, kind="stable")
    distinct, sums = sums_of_runs(codes[order], order, np.ones(len(codes)), values.T)
    return distinct, sums.T


def sums_of_runs(
    ascending: Indices, rows: Indices, weights: Array, values: Array
) -> tuple[Indices, Array]:
    """Return the distinct codes, and each one's weighted sum of some `rows` of (n, k) values.

    The codes are in order, and each has its row and its weight. No row is copied.
    """
    starts = np.flatnonzero(np.diff(ascending, prepend=-1))
    entries = weights, rows, np.append(starts, len(rows))
    members = sparse.csr_array(entries, shape=(len(starts), len(values)))
    return ascending[starts], members @ values


def descending_ranks(values: Array) -> Indices:
    """Rank values from 0 for the largest. Of two that tie, the earlier ranks first."""
    return np.argsort(np.argsort(-values, kind="stable"))


def reciprocal(values: Array) -> Array:
    """Return 1 / values, with 0 where a value is 0."""
    inverse: Array = np.divide(1.0, values, out=np.zeros_like(values), where=values != 0)
    return inverse


def leverage_inflation(leverage: Array) -> Array:
    """Return 1 / (1 - leverage), or 0 for a row that is fitted exactly and so has no residual."""
    residual_share = 1 - leverage
    return reciprocal(residual_share * (residual_share > _EXACT_FIT))


def transposed(stack: Array) -> Array:
    """Transpose each matrix of a stack."""
    return stack.swapaxes(-1, -2)


def leading_vectors(stack: Array) -> Array:
    """Return the leading eigenvector, up to scale, of each positive semidefinite matrix.

    Repeated squaring takes a fraction of the time of a full decomposition. It overwrites `stack`.
    """
    powers = stack
    active = np.arange(len(stack))  # The matrices whose leading eigenvalue does not yet dominate.
    trace = np.einsum("bii->b", stack)
    for _ in range(_MOST_SQUARING_ROUNDS):
        # Scale to a trace of 1, and take the 4th power.
        powers *= reciprocal(trace)[:, None, None]
        for _ in range(2):
            powers = powers @ powers
        trace = np.einsum("bii->b", powers)
        done = (trace > _DOMINANT_TRACE) | (trace == 0)
        if done.any():
            stack[active[done]] = powers[done]
            powers = powers[~done]
            trace = trace[~done]
            active = active[~done]
            if not len(active):
                break
    stack[active] = powers

    # Finish by the power method, from the row with the largest diagonal entry.
    largest = np.einsum("bii->bi", stack).argmax(axis=1)
    vectors = stack[np.arange(len(stack)), largest, :, None]
    for _ in range(_POWER_STEPS):
        vectors = stack @ vectors
    return vectors[:, :, 0]


def generator(rng: Any) -> np.random.Generator:
    """Return the generator for a seed, a generator or None."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise CanonpyError(
            f"rng must be a seed of 0 or more, or a Generator; got {rng!r}."
        ) from error
