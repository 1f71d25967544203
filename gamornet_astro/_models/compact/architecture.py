"""The compact network's side of the `Architecture` interface."""

import math
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ..._core.columns import PROBABILITIES, with_interval
from ..._core.errors import GaMorNetWarning
from ..._core.flags import NO_GALAXY, Flag, flags_where
from ..._core.rule import DecisionRule
from ..._core.types import Array
from ..._imaging.seeing import TargetPSFs
from ..._imaging.targets import Targets
from ..._psf.choice import check_survey
from ..._psf.summary import Summary
from ..architecture import Architecture, Measurements, Network, Scenes, TrainingDefaults
from . import posterior
from .flagging import flags_of
from .looking import Framing, Look, Observer
from .outputs import Mixture

if TYPE_CHECKING:
    from ..learner import Learner

_SEARCH_RADIUS, _WIDEST_SEARCH_RADIUS, _LARGEST_RADIUS = 5.0, 32.0, 24.0  # px
_OTHER_PSF = 0.15  # difference in the logarithm of the FWHM

#: The cumulative probabilities of a value and of the ends of its interval.
LEVELS = np.array([[0.5], [0.16], [0.84]])
_QUANTILES = with_interval("bulge_to_total")
_BLOCK = 4096  # rows of posteriors worked out at a time


@dataclass
class CompactMeasurements(Measurements):
    """Adds how each target was last framed, and what that look showed."""

    framing: Framing
    seen: Look


@dataclass(frozen=True)
class Compact(Architecture):
    """How pixels reach a compact network. Lengths are in pixels."""

    search_radius: float
    #: Galaxies of a larger half-light radius are binned. None: never.
    largest_radius: float | None
    #: The summary of the only PSF in training. None: it saw many, and is told which.
    fixed_psf: list[float] | None

    name = "compact"
    defaults = TrainingDefaults(500_000, 4, 256, 2e-3, 0.01, transfer_rate=5e-4, restart_rate=1e-3)
    columns = (*_QUANTILES, "half_light_radius", "total_flux", "signal_to_noise", "psf_fwhm")
    optional_columns: ClassVar[tuple[str, ...]] = ("posterior",)
    screens = True
    takes_psf = True
    #: See `Claims.leeway`.
    leeway: ClassVar[float] = 1.0

    @classmethod
    def for_scenes(cls, scenes: Scenes) -> Self:
        if scenes.psf is None:
            return cls(_SEARCH_RADIUS, _LARGEST_RADIUS, None)
        search = np.clip(
            math.ceil(scenes.largest_offset + 0.5), _SEARCH_RADIUS, _WIDEST_SEARCH_RADIUS
        )
        return cls(float(search), None, np.nan_to_num(scenes.psf.radial_values()).tolist())

    def build(self, seed: int = 0, mixed_precision: bool = False) -> Any:
        from .network import build

        return build(seed, mixed_precision)

    def learner(self, boundaries: tuple[float, float]) -> "Learner":
        from .learning import CompactLearner

        return CompactLearner(self, boundaries)

    def measure(self, network: Network, targets: Targets, psfs: TargetPSFs) -> CompactMeasurements:
        summaries, meta = self._psfs(targets, psfs)
        flags = targets.flags()
        flags |= flags_where({Flag.UNREADABLE: (flags == 0) & np.isnan(summaries.fwhm)})
        largest = self.largest_radius or np.inf
        first = Framing.first(targets, summaries, self.search_radius, can_bin=largest < np.inf)
        observer = self._observer(network, targets, first)
        observer.look(np.flatnonzero(flags == 0))
        observer.recenter()
        observer.rebin(largest, self.search_radius)
        framing, seen = observer.framing, observer.seen
        flags |= flags_of(targets, framing, seen, largest, self.leeway)
        if self.fixed_psf is None:
            flags |= psfs.flags
        return CompactMeasurements(seen.outputs, flags, meta, framing, seen, x=seen.x, y=seen.y)

    def _observer(self, network: Network, targets: Targets, first: Framing) -> Observer:
        return Observer(network, targets, first)

    def _psfs(self, targets: Targets, psfs: TargetPSFs) -> tuple[Summary, dict[str, Any]]:
        """Return what the network is told of each PSF, and where that came from."""
        if self.fixed_psf is None:
            return psfs.summary, psfs.meta
        own, request = Summary.from_values(self.fixed_psf), psfs.request
        if request.psf is not None:
            given = psfs.summary
            if np.any(np.abs(np.log(given.fwhm / own.fwhm)) > _OTHER_PSF):
                warnings.warn(
                    f"This model was trained with one PSF, of FWHM {own.fwhm:.2f} px, and cannot "
                    "allow for the one given, which differs by over 15%. Use transfer_learn, or "
                    "the shipped model.",
                    GaMorNetWarning,
                    stacklevel=5,
                )
        elif request.survey is not None:
            for image in targets.readable_images:
                check_survey(image, request.survey)
        return own.repeated(len(targets)), {"GMNPSF": "training"}

    def tabulate(
        self, found: CompactMeasurements, rule: DecisionRule, optional: Collection[str]
    ) -> dict[str, Array]:
        starts = range(0, max(len(found), 1), _BLOCK)
        blocks = [self._tabulate_block(found[i : i + _BLOCK], rule, optional) for i in starts]
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    def _posterior(self, outputs: Array) -> Mixture:
        return Mixture.of(outputs)

    def _tabulate_block(
        self, found: CompactMeasurements, rule: DecisionRule, optional: Collection[str]
    ) -> dict[str, Array]:
        mixture = self._posterior(found.outputs)
        probabilities = posterior.class_probabilities(mixture, rule.boundaries)
        columns = dict(zip(PROBABILITIES, probabilities.T, strict=True))
        columns |= zip(_QUANTILES, self._interval(mixture), strict=True)
        if "posterior" in optional:
            columns["posterior"] = posterior.masses(mixture, posterior.BIN_EDGES).astype("f4")
        measured = self._measured(found, optional)
        measured["signal_to_noise"] = found.seen.estimates.signal_to_noise
        if_galaxy = np.where(found.flags & int(NO_GALAXY), np.nan, 1)
        columns |= {name: values * if_galaxy for name, values in measured.items()}
        return columns | {"psf_fwhm": found.framing.psf.fwhm}

    def _interval(self, mixture: Mixture) -> Array:
        """Return B/T and the ends of its interval."""
        return posterior.quantiles(mixture, LEVELS)

    def _measured(self, found: CompactMeasurements, optional: Collection[str]) -> dict[str, Array]:
        """Return the sizes and shapes, as they would be if every source were a galaxy."""
        sizes, binning = found.seen.estimates, found.framing.binning
        return {
            "half_light_radius": sizes.radius * binning,
            "total_flux": sizes.flux * found.seen.noise * binning**2,
        }
