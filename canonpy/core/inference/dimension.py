"""The robust test that pairs k onward are zero, for rows, weights, clusters and replicates.

It is Wilks' test, corrected for the mean and the variance that T, the sum of the remaining squared
correlations, has under the sampling design. With a and b the numbers of x and y directions left:

1. `products` gives the null mean of T and its degrees of freedom.
2. What a few units alone add to one squared correlation is taken from it and from that mean.
3. The design effect is the mean over a b / (n - 1), its value for normal rows. Each squared
   correlation is divided by it.
4. Rao's F of the results is converted to the chi-square on a b df that has the same tail area.
5. That chi-square and its df are both multiplied by the ratio of T's df to those of normal rows.

For normal rows these corrections are slight, and the test is Rao's F. Matching two moments is Rao
and Scott's (1981) second-order correction. Joining it to Wilks' test is our own method:
docs/methods/classical.md derives it, and validation/calibration (with outliers.py) measures its
level and power.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from canonpy.core.arrays import Array, Indices, descending_ranks, invert_triangle, reciprocal
from canonpy.core.inference import significance
from canonpy.core.inference.products import Directions, Products, Spread
from canonpy.core.inference.sample import Sample
from canonpy.core.inference.significance import FTests
from canonpy.core.inference.variance import row_dots

# A second test can only raise a step's p-value, so it is skipped from this p-value up.
_RETEST_BELOW = 0.5
# The part of the null mean that lies along one pair may be so many times the median pair's.
_TIMES_MEDIAN = 2
# A smaller tail area is too near underflow to be converted to a chi-square.
_SMALLEST_TAIL = 1e-300
# The cap on a squared correlation, so that rounding does not decide whether F is infinite.
_LARGEST_SQUARE = 1 - 1e-12


@dataclass(frozen=True)
class Reference:
    """For each step, the null mean of the sum of squared correlations, and its df."""

    expected: Array
    df_num: Array
    df_denom: Array

    @classmethod
    def of(cls, spread: Spread, total: Array, n: float) -> "Reference":
        """Remove the part of the units' spread that is due to the observed correlations.

        `total` is their sum of squares. For normal rows of a x variables and b y variables, the
        spread has the mean (a b + 2 total) / (n + 1), and the null mean is a b / (n - 1).
        """
        null_mean = ((n + 1) * spread.mean - 2 * total) / (n - 1)
        return cls(np.maximum(null_mean, spread.floor), spread.df_num, spread.df_denom)

    def less(self, amounts: Array) -> "Reference":
        """Subtract a constant from each step's sum. Its variance, 2 mean^2 / df, stays the same."""
        kept = 1 - amounts * reciprocal(self.expected)
        df_num = np.maximum(self.df_num * kept**2, 1.0)
        return Reference(self.expected * kept, df_num, self.df_denom)


Pool = Callable[[Sequence[Reference], Directions], Reference]
"""Combines the imputations' references for the products of some directions."""


@dataclass(frozen=True)
class _Roots:
    """The pairs that each step tests. Row k of an array is step k, and has zeros before column k.

    Attributes
    ----------
    squares : (s, s)
        Their squared correlations.
    shares : (2, s, s)
        The share of the units' own squares, sum z z', that lies along each pair's x variate; and
        the same for y.
    """

    squares: Array
    shares: Array

    @classmethod
    def fitted(cls, r: Array, own_squares: Sequence[Array]) -> "_Roots":
        """Return the fit's own pairs."""
        s = len(r)
        shares = []
        for own in map(np.diag, own_squares):
            totals = np.cumsum(own[::-1])[::-1]
            shares.append(np.triu(np.outer(reciprocal(totals[:s]), own[:s])))
        return cls(remaining_squares(r), np.array(shares))

    @classmethod
    def of_blocks(cls, cross: Array, own_squares: Sequence[Array], steps: Indices) -> "_Roots":
        """Decompose some steps' blocks of (p, q) cross-correlations. The other steps get zeros."""
        s = min(cross.shape)
        squares = np.zeros((s, s))
        shares = np.zeros((2, s, s))
        for k in steps:
            left, r, right = np.linalg.svd(cross[k:, k:], full_matrices=False)
            squares[k, k:] = r**2
            for of_set, own, vectors in zip(shares, own_squares, (left.T, right), strict=True):
                block = own[k:, k:]
                of_set[k, k:] = row_dots(vectors @ block, vectors) * reciprocal(np.trace(block))
        return cls(squares, shares)

    def excess_shares(self) -> Array:
        """Return the share of each step's null mean by which each pair stands out: (s, s)."""
        s = len(self.squares)
        steps = np.arange(s)
        # Row k sorts to k zeros and then s - k shares, of which this is the lower median.
        medians = np.sort(self.shares)[:, steps, (steps + s - 1) // 2, None]
        return np.asarray(np.maximum(self.shares - _TIMES_MEDIAN * medians, 0.0).mean(axis=0))


def sequential(samples: Sequence[Sample], pool: Pool | None) -> FTests:
    """Test a fit in its one table, or in each of its imputations."""
    return of_products(_products(samples), pool)


def first_step(samples: Sequence[Sample], pool: Pool | None) -> float:
    """Return the p-value that all pairs are zero, without the later steps' second test."""
    return float(_of_fitted_pairs(_products(samples), pool).pvalue[0])


def of_products(products: Sequence[Products], pool: Pool | None) -> FTests:
    """Test a fit, given its units' products.

    An outlier or a heavy cluster rotates the leading pairs towards itself, and leaves part of a
    true pair among the later ones. So a later step is tested again, along directions that no single
    unit has rotated, and keeps the larger p-value.
    """
    fitted = _of_fitted_pairs(products, pool)
    steps = 1 + np.flatnonzero(fitted.pvalue[1:] < _RETEST_BELOW)
    if len(steps) == 0:
        return fitted
    fit = products[0].sample.fit
    r = fit.solution.cancorr
    # In the fit's coordinates the (p, q) cross-correlations are r on the diagonal, and 0 off it.
    cross = np.eye(fit.p, fit.q) * np.pad(r, (0, fit.q - len(r)))
    own_squares = _own_squares(products)
    directions = _weighted_directions(cross, own_squares, fit.n, descending_ranks(r))
    rotated = [each.T @ own @ each for each, own in zip(directions, own_squares, strict=True)]
    roots = _Roots.of_blocks(directions[0].T @ cross @ directions[1], rotated, steps)
    retested = _test(products, pool, directions, roots)
    weaker = np.isin(np.arange(len(r)), steps) & (retested.pvalue > fitted.pvalue)
    return FTests(
        fitted.value,
        np.where(weaker, retested.f, fitted.f),
        np.where(weaker, retested.df_num, fitted.df_num),
        np.where(weaker, retested.df_denom, fitted.df_denom),
        fitted.kind,
    )


def _products(samples: Sequence[Sample]) -> list[Products]:
    has_several_pairs = len(samples[0].fit.solution.cancorr) > 1
    return [Products(sample, rotatable=has_several_pairs) for sample in samples]


def _of_fitted_pairs(products: Sequence[Products], pool: Pool | None) -> FTests:
    r = products[0].sample.fit.solution.cancorr
    return _test(products, pool, None, _Roots.fitted(r, _own_squares(products)))


def _test(
    products: Sequence[Products], pool: Pool | None, directions: Directions, roots: _Roots
) -> FTests:
    """Test each step along some directions. `value` is its sum of squared correlations.

    Wilks' statistic weighs one large correlation more than several small ones, since normal rows
    seldom give one. An outlier does, and so do a few clusters among many variables. Their excess
    is therefore taken from both sides, which leaves T less its mean, and its variance, as they are.
    The rule for the excess is our own.
    """
    fit = products[0].sample.fit
    total = roots.squares.sum(axis=1)
    each = [Reference.of(one.spread(directions), total, fit.n) for one in products]
    reference = each[0] if pool is None else pool(each, directions)
    excess = np.minimum(roots.excess_shares() * reference.expected[:, None], roots.squares)
    reference = reference.less(excess.sum(axis=1))
    return replace(wilks(roots.squares - excess, reference, fit.n, fit.p, fit.q), value=total)


def remaining_squares(r: Array) -> Array:
    """Return, for each step, the squared correlations that it tests, among zeros: (..., s, s)."""
    s = r.shape[-1]
    return np.asarray(np.triu(np.ones((s, s))) * r[..., None, :] ** 2)


def wilks(squares: Array, reference: Reference, n: float, p: int, q: int) -> FTests:
    """Test each step's (s, s) squared correlations. `value` is their sum."""
    a, b = significance.remaining(len(squares), p, q)
    log_wilks = deflated_log_wilks(squares, reference.expected, n, p, q)
    # The chi-square that has the tail of Rao's F; Bartlett's, where that tail is too small to hold.
    tail = significance.rao_of(log_wilks, n, p, q).pvalue
    chi2 = special.chdtri(a * b, tail)
    bartlett_chi2 = -significance.multiplier(n, p, q) * log_wilks
    chi2 = np.where(tail > _SMALLEST_TAIL, chi2, bartlett_chi2)
    f = np.where(reference.expected > 0, chi2 / (a * b), np.nan)
    df_num = a * b * reference.df_num / normal_df(n, a, b)
    kind = tuple("not tested" if np.isnan(each) else "approximate" for each in f)
    return FTests(squares.sum(axis=1), f, df_num, reference.df_denom, kind)


def deflated_log_wilks(squares: Array, expected: Array, n: float, p: int, q: int) -> Array:
    """Return each step's log of Wilks' lambda, for (..., s, s) squares over their design effect."""
    a, b = significance.remaining(squares.shape[-1], p, q)
    design_effect = (n - 1) * expected / (a * b)
    with np.errstate(divide="ignore", invalid="ignore"):
        deflated = squares / design_effect[..., None]
    return np.asarray(np.log1p(-np.minimum(deflated, _LARGEST_SQUARE)).sum(axis=-1))


def normal_df(n: float, a: Array, b: Array) -> Array:
    """Return the df that the sum of squared correlations has in normal rows of a + b variables."""
    return np.asarray(a * b * (n - 1) * (n + 1) ** 2 / (n * (n - 1 - a) * (n - 1 - b)))


def _own_squares(products: Sequence[Products]) -> list[Array]:
    """Return the sums of the units' z z' and z'z, averaged over any imputations."""
    return [np.mean([one.own_squares[index] for one in products], axis=0) for index in (0, 1)]


def _weighted_directions(
    cross: Array, own_squares: Sequence[Array], n: float, ranks: Indices
) -> tuple[Array, Array]:
    """Return each set's orthonormal directions, for the pairs that weighted least squares fits.

    C is `cross`, the sum of the units' z. X and Y, the sums of their z z' and z'z, estimate the
    variances of its rows and columns. The pairs are those of X^(-1/2) C Y^(-1/2), in which a
    direction that rests on one unit counts for little. This weighting is our own.
    """
    whitenings = []
    for own, n_others in zip(own_squares, cross.shape[::-1], strict=True):
        # Adding its value for normal rows keeps the matrix invertible when the units are few.
        variance = own + np.eye(len(own)) * n_others / n
        whitenings.append(invert_triangle(np.linalg.cholesky(variance).T))
    left, _, right = np.linalg.svd(whitenings[0].T @ cross @ whitenings[1])
    by_set = []
    for directions in (whitenings[0] @ left, whitenings[1] @ right.T):
        # Those are in order of size, which a group's pairs are not once they match another group's.
        directions[:, : len(ranks)] = directions[:, ranks]
        # Orthogonalize from the last to the first, so that each step's directions keep their span.
        orthonormal, _ = np.linalg.qr(directions[:, ::-1])
        by_set.append(orthonormal[:, ::-1].copy())
    return by_set[0], by_set[1]
