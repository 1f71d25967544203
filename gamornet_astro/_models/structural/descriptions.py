"""Mix a galaxy's two descriptions, with and without a nucleus, into values and intervals."""

import numpy as np
from scipy.special import logit, softmax

from ..._core.types import Array
from ..compact import posterior
from ..compact.outputs import Mixture
from . import outputs as layout
from .looking import HOST_WEIGHT, OWN
from .outputs import Description

_TINY = 1e-30
_RANGES = {"axis_ratio": (0.02, 1), "sersic_index": (0.3, 8)}
# Training scenes have more flaws than most images, so the network's own intervals of the sizes and
# shapes cover 70-78% of the realistic population. These factors bring that to 68%.
_NARROWING = dict.fromkeys(layout.QUANTITIES, 0.92) | {"total_flux": 0.85}


class Descriptions:
    """The descriptions of some galaxies. Lengths and fluxes are in the views' pixels and noise."""

    def __init__(self, outputs: Array) -> None:
        self._own, self._host_weight = outputs[:, OWN], outputs[:, HOST_WEIGHT]
        self._both = Description.of(
            np.stack([self._own[:, layout.DESCRIPTION], self._own[:, layout.HOST]])
        )
        self._weights = np.stack([1 - self._host_weight, self._host_weight])

    def bulge_to_total(self) -> Mixture:
        """Return the posterior of B/T."""
        parts = Mixture.of(self._both.mixture)
        weights = softmax(parts.log_weights, axis=-1) * self._weights[..., None]
        return Mixture._make(map(np.hstack, parts._replace(log_weights=np.log(weights + _TINY))))

    def quantiles(self, name: str, levels: Array) -> Array:
        """Return one of the `QUANTITIES` at cumulative probabilities, by [level, galaxy].

        Each description stands for a logistic distribution with another width on either side.
        """
        index, levels = layout.QUANTITIES.index(name), levels.astype(np.float32)
        median = self._both.medians[index][:, None]
        below, above = (
            np.exp(np.clip(widths[:, None, :, index], *layout.LOG_WIDTH_LIMITS))
            * (_NARROWING[name] / float(logit(0.84)))
            for widths in (self._both.log_below, self._both.log_above)
        )
        each = median + logit(levels) * np.where(levels < 0.5, below, above)

        def log_odds(values: Array) -> Array:
            return (values - median) / np.where(values < median, below, above)

        found = posterior.mixed_quantiles(self._weights[:, None], log_odds, each, levels, 5)
        found = found if name == "axis_ratio" else np.exp(found.astype(float))
        return np.clip(found, *_RANGES.get(name, (0, np.inf)))

    def point_source_fraction(self, levels: Array) -> Array:
        """Return the quantiles of the nucleus's share, which is 0 if there is none."""
        among_hosts = 1 - (1 - levels) / np.maximum(self._host_weight, 1e-6)
        result = np.where(np.isnan(among_hosts), np.nan, 0)
        rows = np.flatnonzero(np.any(among_hosts > 0, axis=0))
        mixture, wanted = Mixture.of(self._own[rows, layout.FRACTION]), among_hosts[:, rows]
        result[:, rows] = (wanted > 0) * posterior.quantiles(mixture, np.maximum(wanted, 1e-6))
        return result

    def angle(self) -> tuple[Array, Array]:
        """Return the major axis's angle counterclockwise from +y, and its error, in degrees."""
        cosine, sine = self._mean(self._both.ellipticity).T
        error = np.degrees(np.exp(self._mean(self._both.log_angle_error)[:, 0]))
        return np.degrees(np.arctan2(sine, cosine)) / 2 - 90, np.minimum(error, 90)

    def center(self) -> Array:
        """Return the x and the y from the views' center."""
        return self._mean(self._both.center).T

    def _mean(self, values: Array) -> Array:
        return np.sum(self._weights[..., None] * values, axis=0, dtype=float)
