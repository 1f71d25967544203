"""What a model assumes of B/T before it looks, and which galaxies it screens out."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax

from .types import Array

#: Edges of the bins of B/T in which a prior is given.
EDGES = np.linspace(0, 1, 21)
#: A B/T this near to 0 or 1 cannot be told from it.
PURE = 0.003

# A prior changes smoothly with a galaxy's half-light radius over the PSF's FWHM, and with its S/N.
# Its logarithm is interpolated between these values of the two, and of B/T.
_SIZES, _SIGNALS = (0.3, 0.5, 0.8, 1.3, 2.8, 9), (7, 14, 24, 45, 150, 350)
_SHARES = (0, 0.1, 0.27, 0.45, 0.62, 0.8, 1)


def _shares_of_knots(values: Array, knots: Any) -> Array:
    """Return each knot's weight in a linear interpolation at each value."""
    return np.column_stack([np.interp(values, knots, row) for row in np.eye(len(knots))])


#: Each bin's weight on each knot of B/T.
SMOOTHING = _shares_of_knots((EDGES[1:] + EDGES[:-1]) / 2, _SHARES).T
#: Of a prior's tables.
SHAPE = (len(_SIZES), len(_SIGNALS), len(_SHARES))


def knot_weights(size: Array, signal_to_noise: Array) -> Array:
    """Return each galaxy's weight on each pair of a knot of size and one of S/N."""
    by_size = _shares_of_knots(np.log(size), np.log(_SIZES))
    by_signal = _shares_of_knots(np.log(signal_to_noise), np.log(_SIGNALS))
    return (by_size[:, :, None] * by_signal[:, None]).reshape(-1, SHAPE[0] * SHAPE[1])


def at_bins(table: Array) -> Array:
    """Return a table's values with a row for each pair of knots, and a column for each bin."""
    return table.reshape(-1, SHAPE[2]) @ SMOOTHING


@dataclass(frozen=True)
class Prior:
    """The distribution of B/T among the galaxies that a model classifies, and its selection."""

    #: The logarithm of each bin's probability, and what size and S/N add to that.
    log_shape: Array
    log_changes: Array
    #: The log odds that a galaxy is screened out, as a star or as too faint.
    screening: Array
    #: The standard error of the prior's log odds of a bulge, for real galaxies.
    error: float

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Return the prior that `record` describes."""
        changes, screening = (
            np.reshape(record[key], SHAPE) for key in ("log_changes", "screening")
        )
        return cls(np.array(record["log_shape"], float), changes, screening, float(record["error"]))

    def record(self) -> dict[str, Any]:
        """Return the prior as JSON values."""
        return {name: np.round(values, 3).tolist() for name, values in vars(self).items()}

    def probabilities(self, knots: Array) -> Array:
        """Return each bin's probability, for galaxies with these `knot_weights`."""
        return softmax(self.log_shape + knots @ at_bins(self.log_changes), axis=1)

    def screened(self, knots: Array) -> Array:
        """Return the chance that such a galaxy would be screened out, if it were in each bin."""
        return expit(knots @ at_bins(self.screening))
