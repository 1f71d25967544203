"""Infer the distribution of B/T in a sample, from the evidence on each of its galaxies.

The distribution is a histogram, fitted by maximum likelihood. Fits with random weights on the
galaxies and on a weak prior are draws from its posterior (Newton & Raftery 1994).
"""

from typing import NamedTuple

import numpy as np

from .._core.flags import Flag
from .._core.types import Array
from ._evidence import Evidence

DRAWS = 300

# Bright and large galaxies say the most, and must not speak for the others. So each range of S/N
# and of size has a distribution of its own, which leans on the whole sample's with the weight of
# so many galaxies. Its classes' shapes lean on it with the weight of a share of its own besides.
_SIGNALS, _SIZES, _POOLING, _PART_SHARE = (25, 80), (0.9,), 12.0, 0.2
# Noisy data cannot tell a pile of galaxies just below the boundary from one just above it, so
# the shape of each class's histogram has a prior. Each draw takes a random shape, as lumpy as a
# sample of the first number of galaxies. It counts for that many, and for the given share of the
# sample besides, so that no size of sample claims detail that only the model's errors could give.
_SHAPE_COUNT, _SHAPE_SHARE = 8.0, 0.01
_CLASS_COUNT = 0.5  # galaxies that each class has beforehand, as in Jeffreys's prior
# Below these S/N, an image cannot tell an exact n=4 + n=1 galaxy from the detailed ones that
# training mostly holds, and its B/T near 0.5 reads about 0.07 higher than theirs. A sample's mix of
# the two is unknown, so its scale is put halfway, with an error that reaches both.
_AMBIGUOUS, _AMBIGUITY = (150, 400), 0.07
_SHIFT = 0.012  # the standard error of the B/T scale otherwise
# Near 0.2 and 0.8, even bright exact galaxies read up to 0.035 off, with some sizes and PSFs.
_FLANK_SHIFT = 0.02
# What a PSF that is not known well adds to that, and to the error of the prior's log odds.
_PSF_SHIFT, _PSF_TILT = 0.05, 0.3
# The screened-out rows may stand for this many times as many galaxies as the model expects to lose.
# Any others are taken for stars and artifacts.
_MOST_LOST = 2.0
_MOST_ROWS = 200  # in one range; beyond that, rows with like evidence are merged
_ITERATIONS = 40


class Population(NamedTuple):
    """Draws from what a sample's distribution may be."""

    edges: Array
    #: By [draw, cell], the weighted number of galaxies, with those that were screened out.
    numbers: Array
    #: By [kind, draw], how much B/T is too high: over the whole scale, near 0.5, and on its flanks.
    shifts: Array
    #: By [row, cell], each galaxy's posterior given the sample that it is in; NaN if unused.
    members: Array

    def above(self, share: float) -> Array:
        """Return each draw's fraction of galaxies with a higher B/T than this."""
        middling = 4 * share * (1 - share)
        extents = np.array([middling, middling**3, 4 * middling * (1 - middling)])
        place = share + extents @ self.shifts
        parts = np.clip((self.edges[1:] - place[:, None]) / np.diff(self.edges), 0, 1)
        return np.sum(parts * self.numbers, axis=1) / self.numbers.sum(axis=1)


def cells_about(boundary: float) -> Array:
    """Return the edges of cells about 0.1 wide, of which the boundary is one."""
    if not 0.02 <= boundary <= 0.98:
        raise ValueError(f"boundary must be a B/T from 0.02 to 0.98, not {boundary}.")
    below = int(np.clip(round(10 * boundary), 1, 9))
    return np.r_[np.linspace(0, boundary, below + 1), np.linspace(boundary, 1, 11 - below)[1:]]


def interval(draws: Array) -> Array:
    """Return the median and the ends of the 68% interval, along the first axis."""
    return np.percentile(draws, [50, 16, 84], axis=0)


def infer(
    evidence: Evidence,
    edges: Array,
    weights: Array,
    rng: np.random.Generator,
    boundary: float = 0.5,
) -> Population:
    """Fit a sample. With no galaxy that counts, all the numbers are NaN."""
    members = np.full(evidence.likelihood.shape, np.nan, np.float32)
    rows = np.flatnonzero(evidence.is_used & (weights > 0))
    if not len(rows):
        unknown = np.full((DRAWS, len(edges) - 1), np.nan)
        return Population(edges, unknown, np.zeros((3, DRAWS)), members)
    used, own = evidence[rows], weights[rows]
    # In this unit, the weights add up to the number of equal ones that would say as much.
    unit = np.sum(own**2) / own.sum()
    doubt = np.average(used.flags & int(Flag.PSF_ASSUMED | Flag.PSF_MISMATCH) != 0, weights=own)
    middles = (edges[1:] + edges[:-1]) / 2
    tilts = rng.normal(0, np.hypot(evidence.prior_error, doubt * _PSF_TILT), (DRAWS, 1))
    tilts = np.exp(tilts * np.clip(2 * middles - 1, -0.5, 0.5))

    ranges = np.digitize(used.signal_to_noise, _SIGNALS) + 10 * np.digitize(used.size, _SIZES)
    inside = [np.flatnonzero(ranges == each) for each in np.unique(ranges)]
    groups = [_grouped(used[each], own[each] / unit, middles, rng) for each in inside]
    whole = _Groups._make(np.concatenate(parts) for parts in zip(*groups, strict=True))
    pooled = _fit(whole, tilts, _smooth_prior(edges, middles > boundary, own.sum() / unit, rng))

    kept, lost = np.zeros((2, *tilts.shape))
    for each, group in zip(inside, groups, strict=True):
        shares = pooled
        if len(groups) > 1:
            shares = _fit(group, tilts, _leaning_on(pooled, middles > boundary, group))
        per_row = group.weights / (group.likelihood @ (shares * tilts).T)
        kept += group.weights.sum(axis=0)[:, None] * shares
        lost += per_row.T @ (group.likelihood * group.odds_of_loss) * shares * tilts
        posterior = used.likelihood[each] * shares.mean(axis=0)
        members[rows[each]] = posterior / posterior.sum(axis=1, keepdims=True)

    expected = lost.sum(axis=1, keepdims=True)
    restored = np.minimum(weights[evidence.is_lost].sum() / unit, _MOST_LOST * expected)
    numbers = kept + lost * restored / expected
    numbers *= (own.sum() + unit * restored.mean()) / numbers.sum(axis=1, keepdims=True)
    is_ambiguous = np.interp(np.log(used.signal_to_noise), np.log(_AMBIGUOUS), [1, 0])
    scale = rng.normal(0, np.hypot(_SHIFT, doubt * _PSF_SHIFT), DRAWS)
    ambiguity = rng.uniform(0, _AMBIGUITY * np.average(is_ambiguous, weights=own), DRAWS)
    flanks = rng.normal(0, _FLANK_SHIFT, DRAWS)
    return Population(edges, numbers, np.array([scale, ambiguity, flanks]), members)


class _Groups(NamedTuple):
    """Galaxies, or merged ones, with a random weight for each draw."""

    likelihood: Array
    odds_of_loss: Array
    weights: Array


def _grouped(
    evidence: Evidence, weights: Array, middles: Array, rng: np.random.Generator
) -> _Groups:
    likelihood = evidence.likelihood / evidence.likelihood.sum(axis=1, keepdims=True, dtype=float)
    group = np.arange(len(weights))
    if len(weights) > _MOST_ROWS:
        mean = likelihood @ middles
        spread = np.sqrt(np.maximum(likelihood @ middles**2 - mean**2, 0))
        group = np.unique(
            np.round(mean / 0.02) * 100 + np.round(spread / 0.03), return_inverse=True
        )[1]
    total, squares = np.bincount(group, weights), np.bincount(group, weights**2)

    def mean_of(values: Array) -> Array:
        return (
            np.array([np.bincount(group, weights * cell) for cell in values.T]).T / total[:, None]
        )

    merged = mean_of(likelihood)
    drawn = rng.gamma(total**2 / squares, squares / total, (DRAWS, len(total))).T
    return _Groups(merged, mean_of(likelihood * evidence.odds_of_loss) / merged, drawn)


class _Beliefs(NamedTuple):
    """A prior for each draw, as numbers of made-up galaxies."""

    #: By [draw, cell]: those that say how each class is spread over its cells.
    shapes: Array
    #: By [draw, class]: those that say how common each class is.
    classes: Array
    #: By [cell, class]: 1 where the cell is of the class.
    cells: Array


def _smooth_prior(
    edges: Array, is_bulge: Array, count: float, rng: np.random.Generator
) -> _Beliefs:
    cells = np.eye(2)[is_bulge.astype(int)]
    widths = _within_classes(np.diff(edges), cells)
    shapes = _within_classes(
        rng.gamma(_SHAPE_COUNT * widths, size=(DRAWS, len(cells))) + 1e-9, cells
    )
    classes = rng.gamma(_CLASS_COUNT, size=(DRAWS, 2))
    return _Beliefs(shapes * (_SHAPE_COUNT + _SHAPE_SHARE * count), classes, cells)


def _leaning_on(whole: Array, is_bulge: Array, part: _Groups) -> _Beliefs:
    cells = np.eye(2)[is_bulge.astype(int)]
    strength = _POOLING + _PART_SHARE * part.weights.sum(axis=0)[:, None]
    return _Beliefs(_within_classes(whole, cells) * strength, _POOLING * whole @ cells, cells)


def _within_classes(values: Array, cells: Array) -> Array:
    return values / (values @ cells @ cells.T)


def _fit(groups: _Groups, tilts: Array, prior: _Beliefs) -> Array:
    """Return each draw's most probable histogram, by Newton's method from within the simplex."""
    likelihood, weights, count = groups.likelihood, groups.weights.T, tilts.shape[1]
    pairs = (likelihood[:, :, None] * likelihood[:, None]).reshape(len(likelihood), -1)
    is_same_class, shares = prior.cells @ prior.cells.T, np.full(tilts.shape, 1 / count)
    data = weights.sum(axis=1, keepdims=True)
    for step in range(_ITERATIONS):
        # A count that fades away keeps the first steps clear of the edges.
        least = np.maximum(data * 0.02 * 0.3**step, 1e-4)
        shapes, classes = np.maximum(prior.shapes, least), np.maximum(prior.classes, least)
        of_class, in_class = classes @ prior.cells.T, shapes @ is_same_class
        within, tilted = _within_classes(shares, prior.cells), shares * tilts
        inverse = 1 / (tilted @ likelihood.T)
        drawn = (data + classes.sum(axis=1, keepdims=True)) * shares
        slope = tilted * ((weights * inverse) @ likelihood) - drawn
        slope += shapes + (of_class - in_class) * within
        if least.max() < 2e-4 and np.max(np.abs(slope) / np.sqrt(data)) < 1e-3:
            break
        curvature = ((weights * inverse**2) @ pairs).reshape(-1, count, count)
        curvature *= tilted[:, :, None] * tilted[:, None]
        curvature += ((of_class - in_class) * within)[:, :, None] * within[:, None] * is_same_class
        curvature[:, range(count), range(count)] += np.maximum(
            shapes, in_class * within
        ) - np.minimum(slope, 0)
        change = np.linalg.solve(curvature, slope[:, :, None])[:, :, 0]
        shares = shares * (
            1
            + change
            / np.maximum(1, np.max(np.maximum(-change / 0.9, change / 5), axis=1, keepdims=True))
        )
    return shares / shares.sum(axis=1, keepdims=True)
