"""Read from a result what each galaxy's image says of its B/T, apart from the model's prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import Table
from scipy.special import expit, logit

from .._classifier import GaMorNetClassifier
from .._core import prior as priors
from .._core.arrays import as_floats
from .._core.flags import MAY_BE_LOST, NO_GALAXY
from .._core.prior import Prior
from .._core.records import Rows
from .._core.rule import BOUNDARIES
from .._core.types import Array
from ._thresholds import recorded_rule

_NEEDED = (
    *("bulge_to_total_lo", "bulge_to_total", "bulge_to_total_hi", "p_disk", "p_bulge"),
    *("half_light_radius", "psf_fwhm", "signal_to_noise", "morphology_flags"),
)
_LEVELS = np.array([0.16, 0.5, 0.84])
_BLOCK = 32768  # rows
_TINY = 1e-4


class NoPosteriorsError(ValueError):
    """A table has no posteriors."""


class UnknownPriorError(NoPosteriorsError):
    """The prior that a table's posteriors rest on is unknown."""


@dataclass
class Evidence(Rows):
    """What is known of each row. Arrays have a column for each cell of B/T."""

    #: The posterior over the prior. It is NaN for a row that was not classified.
    likelihood: Array
    #: The odds that such a galaxy would have been screened out.
    odds_of_loss: Array
    #: The half-light radius over the PSF's FWHM.
    size: Array
    signal_to_noise: Array
    flags: Array
    #: Of the prior's log odds of a bulge.
    prior_error: float

    @property
    def is_used(self) -> Array:
        return ~np.isnan(self.likelihood[:, 0])

    @property
    def is_lost(self) -> Array:
        """Whether a row was screened out, as a faint or compact galaxy may be."""
        return self.flags & int(MAY_BE_LOST) != 0


def read_evidence(
    table: Table, edges: Array, prefix: str | None, classifier: GaMorNetClassifier | None
) -> Evidence:
    """Return the evidence for the cells of B/T between these edges."""
    prefix = _prefix_in(table, prefix)
    names = {name.lower(): name for name in table.colnames}
    meta = {str(key).lower(): value for key, value in table.meta.items()}
    prior, classifier = _prior_for(meta.get(f"{prefix}gmnsum"), classifier)
    columns = {name: as_floats(table[names[prefix + name]]) for name in _NEEDED}
    rule = recorded_rule(table, prefix)
    boundaries = rule.boundaries if rule else _likely_boundaries(columns, classifier)
    with np.errstate(invalid="ignore", divide="ignore"):
        size = columns["half_light_radius"] / columns["psf_fwhm"]
    flags, signal = (
        np.nan_to_num(columns["morphology_flags"]).astype(int),
        columns["signal_to_noise"],
    )
    is_usable = np.isfinite(sum(columns.values())) & (size > 0) & (signal > 0)
    usable = np.flatnonzero(is_usable & (flags & int(NO_GALAXY) == 0))

    likelihood, odds = np.full((2, len(table), len(edges) - 1), np.nan, np.float32)
    in_cells = _overlaps(priors.EDGES, edges)
    for rows in np.split(usable, range(_BLOCK, len(usable), _BLOCK)):
        knots = priors.knot_weights(size[rows], signal[rows])
        expected, screened = prior.probabilities(knots), prior.screened(knots)
        own = {name: values[rows] for name, values in columns.items()}
        cells = expected @ in_cells
        likelihood[rows] = _posterior(own, boundaries, expected, cells) / cells
        odds[rows] = (expected * screened / (1 - screened)) @ in_cells / cells
    return Evidence(likelihood, odds, size, signal, flags, prior.error)


def _prefix_in(table: Table, prefix: str | None) -> str:
    """Return the prefix of the result's columns, in lower case."""
    names = [name.lower() for name in table.colnames]
    found = [
        name.removesuffix("morphology_flags") for name in names if name.endswith("morphology_flags")
    ]
    if prefix is None and len(found) > 1 and "" not in found:
        raise ValueError(f"The table holds several results. Choose prefix= from {found}.")
    prefix = (found[0] if len(found) == 1 else "") if prefix is None else prefix.lower()
    if missing := [prefix + name for name in _NEEDED if prefix + name not in names]:
        raise NoPosteriorsError(
            f"The table has no column {missing[0]!r}. It must hold the columns that classify gives "
            "with the shipped model" + (f", and has the prefixes {found}." if any(found) else ".")
        )
    return prefix


def _prior_for(checksum: Any, given: GaMorNetClassifier | None) -> tuple[Prior, GaMorNetClassifier]:
    classifier = given or GaMorNetClassifier()
    provenance = classifier.provenance
    if checksum is not None and not provenance["checksum"].startswith(str(checksum)):
        raise UnknownPriorError(
            f"The table was made by another model than {provenance['name']!r}, and so rests on "
            "another prior. Pass the one that made it as classifier=, or classify again."
        )
    if "prior" not in provenance:
        raise UnknownPriorError(
            f"The model {provenance['name']!r} does not record its prior. Classify with the "
            "shipped model, or with one that this release has trained."
        )
    return Prior.from_record(provenance["prior"]), classifier


def _likely_boundaries(
    columns: dict[str, Array], classifier: GaMorNetClassifier
) -> tuple[float, ...]:
    """Return the usual class boundaries if the columns bear them out, and otherwise none."""
    median = columns["bulge_to_total"]
    for low, high in (classifier.rule.boundaries, BOUNDARIES):
        # The median lies below a boundary exactly if over half of the posterior does.
        clashes = np.maximum(
            (median - low) * np.sign(columns["p_disk"] - 0.5),
            (high - median) * np.sign(columns["p_bulge"] - 0.5),
        )
        if not np.any(clashes > 0.01):
            return low, high
    return ()


def _overlaps(bins: Array, cells: Array) -> Array:
    """Return the share of each bin that lies in each cell."""
    return np.diff(np.clip((cells - bins[:-1, None]) / np.diff(bins)[:, None], 0, 1), axis=1)


def _posterior(
    columns: dict[str, Array], boundaries: tuple[float, ...], prior: Array, cells: Array
) -> Array:
    """Return the posterior in each cell, from its three quantiles and the classes' probabilities.

    Its cumulative log odds are interpolated against the prior's. A posterior that is the prior
    then comes out as just that.
    """
    count = len(prior)
    shares = np.column_stack(
        [columns[name] for name in _NEEDED[:3]] + [np.full(count, edge) for edge in boundaries]
    )
    known = [columns["p_disk"], 1 - columns["p_bulge"]][: len(boundaries)]
    levels = np.column_stack([np.tile(_LEVELS, (count, 1)), *known])
    place = np.clip(shares, priors.PURE / 2, 1 - priors.PURE / 2) * prior.shape[1]
    index = place.astype(int)
    below = np.take_along_axis(np.cumsum(prior, axis=1), index, axis=1)
    below -= (index + 1 - place) * np.take_along_axis(prior, index, axis=1)
    x, y = (np.sort(logit(np.clip(v, _TINY**2, 1 - _TINY**2)), axis=1) for v in (below, levels))
    wanted = logit(np.cumsum(cells, axis=1)[:, :-1])
    cumulative = expit(_interpolated(wanted, x, y))
    return np.diff(cumulative, axis=1, prepend=0, append=1) + _TINY * cells


def _interpolated(wanted: Array, x: Array, y: Array) -> Array:
    """Interpolate along each row. Beyond its ends, go on with the slope of its outer half."""
    steps = np.diff(x, axis=1) + 1e-6
    parts = np.clip((wanted[:, :, None] - x[:, None, :-1]) / steps[:, None], 0, 1)
    result = y[:, :1] + np.einsum("nks,ns->nk", parts, np.diff(y, axis=1))
    middle = x.shape[1] // 2
    for end, beyond in ((0, np.minimum), (-1, np.maximum)):
        slope = np.abs(y[:, end] - y[:, middle]) / (np.abs(x[:, end] - x[:, middle]) + 1e-6)
        result += beyond(wanted - x[:, [end]], 0) * np.maximum(slope, 1)[:, None]
    return result
