"""The structural network's side of the `Architecture` interface."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._core.columns import STRUCTURE, with_interval
from ..._core.flags import NO_GALAXY, Flag, flags_where
from ..._core.prior import PURE
from ..._core.types import Array
from ..._imaging.seeing import TargetPSFs
from ..._imaging.targets import Targets
from ..architecture import Network
from ..compact import Compact
from ..compact.architecture import LEVELS, CompactMeasurements
from ..compact.looking import Framing
from ..compact.outputs import Mixture
from .descriptions import Descriptions
from .looking import HOST_WEIGHT, OWN, StructuralFraming, StructuralObserver
from .outputs import DISTURBED_LOGIT

if TYPE_CHECKING:
    from ..learner import Learner

# From this chance on, a nucleus moves the ends of the 68% intervals. `Flag` describes it.
_LIKELY_NUCLEUS = 0.16
# One galaxy in seven is disturbed in training, which is about four times as many as in the sky.
_DISTURBED_LOG_ODDS = math.log(4)


@dataclass(frozen=True)
class Structural(Compact):
    """How pixels reach a structural network."""

    name = "structural"
    columns = (*Compact.columns, *with_interval("half_light_radius", "total_flux"))
    optional_columns = ("posterior", *STRUCTURE)
    rich_scenes = True
    leeway = 1.3  # At each peak of a pair, it describes less of the other.
    models_point_sources = True

    def build(self, seed: int = 0, mixed_precision: bool = False) -> Any:
        from .network import build

        return build(seed, mixed_precision)

    def learner(self, boundaries: tuple[float, float]) -> "Learner":
        from .learning import StructuralLearner

        return StructuralLearner(self, boundaries)

    def _observer(self, network: Network, targets: Targets, first: Framing) -> StructuralObserver:
        framing = StructuralFraming(
            **vars(first), expects_point_source=targets.expects_point_source
        )
        framing.known_sky = targets.sky
        return StructuralObserver(network, targets, framing)

    def measure(self, network: Network, targets: Targets, psfs: TargetPSFs) -> CompactMeasurements:
        found = super().measure(network, targets, psfs)
        # Having learned from close pairs, the network describes even a source with no peak of its
        # own. That cannot be told apart from the neighbor that it lies on.
        is_part = found.seen.is_on_a_slope & (found.flags & int(Flag.BLENDED) != 0)
        found.flags |= flags_where({Flag.SAME_SOURCE: is_part})
        is_galaxy = found.flags & int(NO_GALAXY) == 0
        has_nucleus = found.outputs[:, HOST_WEIGHT] > _LIKELY_NUCLEUS
        found.flags |= flags_where(
            {
                Flag.POINT_SOURCE: is_galaxy & has_nucleus & ~targets.expects_point_source,
                Flag.DISTURBED: is_galaxy
                & (found.outputs[:, OWN][:, DISTURBED_LOGIT] > _DISTURBED_LOG_ODDS),
            }
        )
        offsets = np.nan_to_num(Descriptions(found.outputs).center()) * is_galaxy
        found.x, found.y = np.array([found.seen.x, found.seen.y]) + offsets * found.framing.binning
        return found

    def _posterior(self, outputs: Array) -> Mixture:
        return Descriptions(outputs).bulge_to_total()

    def _interval(self, mixture: Mixture) -> Array:
        """Let an interval hold a pure disk or a pure bulge, which no quantile ever reaches."""
        value, low, high = super()._interval(mixture)
        return np.array([value, low * (low >= PURE), np.where(high > 1 - PURE, 1, high)])

    def _measured(self, found: CompactMeasurements, optional: Collection[str]) -> dict[str, Array]:
        described, binning = Descriptions(found.outputs), found.framing.binning
        units = {"half_light_radius": binning, "total_flux": found.seen.noise * binning**2}
        intervals, columns = {}, {}
        if any(name in STRUCTURE for name in optional):
            units |= {
                "sersic_index": np.ones(1),
                "sersic_radius": binning,
                "axis_ratio": np.ones(1),
            }
            angle, error = described.angle()
            intervals["position_angle"] = np.array([angle, angle - error, angle + error])
            intervals["point_source_fraction"] = described.point_source_fraction(LEVELS)
            columns = dict(zip(("x_center", "y_center"), np.array([found.x, found.y]), strict=True))
        intervals |= {
            name: described.quantiles(name, LEVELS) * unit for name, unit in units.items()
        }
        for name, values in intervals.items():
            columns |= zip(with_interval(name), values, strict=True)
        return columns
