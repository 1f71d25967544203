"""Simulated galaxies on which transfer learning must keep the answers that the model gave before.

A network that is trained on one kind of galaxy changes its answers for every kind, and held-out
labels cannot show that, since they are of the same kind. So each step also holds the network to its
starting posterior for simulated galaxies that have few labeled ones near them, where that is right.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from .._core.columns import with_interval
from .._core.labels import Source
from .._core.rule import DecisionRule, class_indices
from .._core.survey import Survey
from .._core.types import Array
from .._imaging.seeing import TargetPSFs
from .._imaging.targets import Targets
from .._models.architecture import Architecture
from .._models.backend import keras
from .._models.learner import Batch, Labels, Learner, Loss
from .._models.model import Model
from .._psf.summary import Summary
from .._simulation.camera import Camera
from .._simulation.examples import varied_examples
from .observed import KnownPSFs, as_observed
from .scoring import Outside

#: The columns that say what kind of galaxy a row is.
COORDINATES = ("signal_to_noise", "half_light_radius", "psf_fwhm", "bulge_to_total")
# One unit of distance: factors in S/N, in radius and in the PSF's width, and a step in B/T.
_UNITS = np.array([math.log(2), math.log(1.6), math.log(1.3), 0.2])
# A galaxy is inside the labels' range if enough of them are within reach. Between these limits,
# the reach is what this percentage of the labeled galaxies need themselves.
_REACH_LIMITS, _WITHIN_REACH = (1.25, 2.25), 80
# The hold tightens gradually over this distance, or it would blur the labels at the range's edge.
_MARGIN = 3.0
_OUTSIDE = 0.25  # the remoteness from which a scene is scored
_FEWEST_NEIGHBORS = 8
_WIDEST_MISS = 2.0  # widths of the 68% interval, within which an answer is worth keeping

# A long run needs more scenes, or the network keeps its answers on those alone.
_USUAL_SCENES, _MOST_SCENES = 2048, 16384
_AT_ONCE = 256  # scenes
_SIMILAR_PSF = 1.4  # a factor in width
_OTHER_PSF_WEIGHT = 0.25  # since the model will mostly be used on the labeled galaxies' survey
_GRID = np.linspace(0.01, 0.99, 50)  # the values of B/T at which posteriors are compared


def is_possible(architecture: Architecture) -> bool:
    """Tell whether an architecture measures enough to say which galaxies are alike."""
    return {*COORDINATES, *with_interval("bulge_to_total")} <= set(architecture.columns)


class LabeledRange:
    """Where the labeled galaxies lie, by the starting model's own measurements of them."""

    def __init__(self, columns: Mapping[str, Array]) -> None:
        self.psf_widths, places = columns["psf_fwhm"], _places(columns)
        is_measured = np.isfinite(places).all(axis=1)
        self._columns = {name: columns[name][is_measured] for name in COORDINATES}
        self._tree = KDTree(places[is_measured])
        # A few stray galaxies do not extend the range, since they have little say in training.
        self._neighbors = max(_FEWEST_NEIGHBORS, math.isqrt(self._tree.n))
        own = np.clip(self._distances(places[is_measured]), *_REACH_LIMITS)
        self._reach = np.percentile(own, _WITHIN_REACH) if len(own) else 0.0

    def _distances(self, places: Array) -> Array:
        return self._tree.query(places, [self._neighbors])[0][:, 0]

    def remoteness(self, columns: Mapping[str, Array]) -> Array:
        """Return 0 for galaxies inside the range or without sizes, rising to 1 outside it."""
        places = _places(columns)
        is_measured, distances = np.isfinite(places).all(axis=1), np.zeros(len(places))
        distances[is_measured] = self._distances(places[is_measured])
        return np.clip((distances - self._reach) / _MARGIN, 0, 1) ** 2

    def describe(self) -> dict[str, list[float]]:
        """Return the 5th and 95th percentiles of each coordinate. Lengths are in pixels."""
        return {
            name: np.percentile(values, [5, 95]).tolist()
            for name, values in self._columns.items()
            if len(values)
        }


def _places(columns: Mapping[str, Array]) -> Array:
    *positive, bulge_to_total = (columns[name] for name in COORDINATES)
    return np.column_stack([*np.log(positive), bulge_to_total]) / _UNITS


def is_right(columns: Mapping[str, Array], truth: Array) -> Array:
    """Tell where a model's B/T is as near the truth as it claims.

    Its other answers are no knowledge to keep. The surest of them would outweigh the labels.
    """
    value, low, high = (columns[name] for name in with_interval("bulge_to_total"))
    return np.abs(value - truth) <= _WIDEST_MISS * (high - low)


class _ScenePSFs(KnownPSFs):
    """What the network is told of each scene's PSF.

    A scene whose PSF is like a labeled galaxy's is told that very one. The network could otherwise
    recognize the user's images by their PSF, and change its answers for every galaxy in them.
    """

    def __init__(
        self, targets: Targets, own: Summary, labeled: TargetPSFs, picks: Array, widths: Array
    ) -> None:
        """``picks`` pairs each scene with a labeled galaxy, whose FWHM is in ``widths``."""
        super().__init__(targets, own)
        self._labeled, self._picks = labeled, picks
        self.is_similar = np.abs(np.log(widths / own.fwhm)) < math.log(_SIMILAR_PSF)

    @cached_property
    def summary(self) -> Summary:
        theirs = self._labeled.summary[self._picks]
        values = np.where(self.is_similar[:, None], theirs.values(), self._known.values())
        return Summary.from_values(values)


@dataclass
class Rehearsal:
    """Scenes outside the labels' range."""

    examples: Batch
    remoteness: Array
    #: The mean remoteness of all the scenes that were drawn, of which these are the remote ones.
    share: float
    #: The learner's label for each B/T of a grid.
    grid: Array

    def drawn(self, count: int, rng: np.random.Generator) -> Batch:
        """Pick the scenes for one step, the more remote ones more often."""
        chances = self.remoteness / self.remoteness.sum()
        return self.examples[rng.choice(len(chances), count, p=chances)]

    def drift_loss(self, learner: Learner) -> Loss:
        """Return the Kullback-Leibler divergence of outputs from earlier ones, given as labels.

        A label's loss is minus the logarithm of its probability, so the losses of the grid's
        labels trace the posterior of B/T, whatever the architecture's outputs mean.
        """
        ops, label_loss, count = keras.ops, learner.label_loss(np.ones(3)), len(self.grid)

        def log_posterior(outputs: Any) -> Any:
            labels = ops.tile(self.grid, (ops.shape(outputs)[0], 1))
            losses = label_loss(labels, ops.repeat(outputs, count, axis=0))
            return ops.log_softmax(-ops.reshape(losses, (-1, count)))

        def loss(earlier: Any, outputs: Any) -> Any:
            before, after = log_posterior(earlier), log_posterior(outputs)
            return ops.sum(ops.exp(before) * (before - after), axis=1)

        return loss


class _Scenes(NamedTuple):
    targets: Targets
    psfs: _ScenePSFs
    bulge_to_total: Array  # the truth, or NaN where there is no galaxy


class Rehearser:
    """Draws scenes, and shows them to a model as a user's galaxies would be shown."""

    def __init__(
        self,
        model: Model,
        rule: DecisionRule,
        labeled: LabeledRange,
        psfs: TargetPSFs,
        rows: Array,
        seed: int,
    ) -> None:
        """``psfs`` belongs to all the user's targets, of which ``rows`` are learned from."""
        self._model, self._rule, self._range = model, rule, labeled
        self._psfs, self._rows = psfs, rows
        self._rng = np.random.default_rng([seed, 1])
        # Each scene has a random telescope, so the survey only supplies the units.
        self._properties = Camera(Survey.get("sdss")).properties

    def _scenes(self) -> _Scenes:
        examples = list(varied_examples(self._properties, "realistic", _AT_ONCE, self._rng))
        targets, own = as_observed(examples)
        picks = self._rng.choice(len(self._rows), _AT_ONCE)
        widths = self._range.psf_widths[picks]
        psfs = _ScenePSFs(targets, own.summary, self._psfs, self._rows[picks], widths)
        truths = (one.truth for one in examples)
        values = [t.bulge_to_total if t.source == Source.GALAXY else np.nan for t in truths]
        return _Scenes(targets, psfs, np.array(values))

    def _measure(self, model: Model, scenes: _Scenes) -> tuple[Any, dict[str, Array]]:
        found = model.architecture.measure(model, scenes.targets, scenes.psfs)
        return found, model.architecture.tabulate(found, self._rule, ())

    def rehearsal(self, learner: Learner, showings: int) -> Rehearsal | None:
        """Return remote scenes for a run that shows at most this many, if any are remote."""
        count = min(showings, max(_USUAL_SCENES, len(self._rows)), _MOST_SCENES)
        parts, remoteness = [], []
        for _ in range(math.ceil(count / _AT_ONCE)):
            scenes = self._scenes()
            found, columns = self._measure(self._model, scenes)
            relevance = np.where(scenes.psfs.is_similar, 1, _OTHER_PSF_WEIGHT)
            relevance *= is_right(columns, scenes.bulge_to_total)
            remoteness.append(self._range.remoteness(columns) * relevance)
            if len(rows := np.flatnonzero(remoteness[-1])):
                labels = self._labels(columns["bulge_to_total"][rows])
                parts.append(learner.from_labels(scenes.targets[rows], found[rows], labels))
                anywhere = rows[np.zeros(len(_GRID), int)]
                sample = scenes.targets[anywhere], found[anywhere]
        if not parts:
            return None
        examples, weights = type(parts[0]).concatenate(parts), np.concatenate(remoteness)
        grid = learner.from_labels(*sample, self._labels(_GRID)).labels
        return Rehearsal(examples, weights[weights > 0], float(weights.mean()), grid)

    def _labels(self, bulge_to_total: Array) -> Labels:
        return Labels(class_indices(bulge_to_total, self._rule.boundaries), bulge_to_total)

    def outside(self, learned: Model) -> Outside:
        """Return both models' misses in B/T, on fresh galaxies that are outside the range."""
        scenes = self._scenes()
        before, after = (self._measure(model, scenes)[1] for model in (self._model, learned))
        misses = (
            np.array([before["bulge_to_total"], after["bulge_to_total"]]) - scenes.bulge_to_total
        )
        is_scored = (self._range.remoteness(before) >= _OUTSIDE) & np.isfinite(misses).all(axis=0)
        return Outside(*np.abs(misses[:, is_scored]))
