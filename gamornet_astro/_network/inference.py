"""Run a model over targets, cutting one batch while the network works on another."""

import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np
from scipy.special import softmax

from .. import _psf
from .._exceptions import GaMorNetWarning
from .._flags import Flag
from .._imaging.images import Image
from .._imaging.seeing import matches_scale
from .._imaging.targets import Targets
from .._imaging.views import VIEW_SIZE, Views, cut_views, is_on_a_slope, missing_light
from .._simulation.examples import Source
from .._types import Array
from . import features, layout
from .model import CompactInput, Model, PublishedInput

_COMPACT_BATCH, _PUBLISHED_BATCH = 128, 32
_THREADS = 3

_WIDEST_PSF = 8.2  # px FWHM; an image sampled more finely is binned
_MOST_BINNING = 16
_REBINNINGS = 3
_WIDEST_SEARCH = 12.0  # px; for the peak of a galaxy that a position is on the slope of
_SAME_FLUX = 2.0  # two looks that agree within this factor saw the same galaxy

# When each flag is set. `Flag` and the docs describe these.
_MAYBE_STAR, _MAYBE_NOTHING = 0.1, 0.4  # probabilities
_FAINTEST = 5.0  # S/N
_MISSING_LIGHT = 0.01
_MISSING_CORE = 0.3
_OVERSIZE = 1.6  # times the largest radius that needs no binning
_FULLEST = 0.75  # share of the image's width that the half-light ellipse may span


@dataclass
class Measurements:
    """What a network made of each target. Rows that had no data hold NaN."""

    outputs: Array
    flags: Array


@dataclass
class CompactMeasurements(Measurements):
    """Adds what only the compact network tells, in the image's own pixels and unit."""

    radius: Array
    flux: Array
    signal_to_noise: Array
    framing: "Framing"


@dataclass
class Framing:
    """Where, and at what binning, each target's views are cut."""

    targets: Targets
    psf: Array  # before binning
    x: Array
    y: Array
    binning: Array
    search: Array

    def cut(self, rows: Array) -> tuple[Views, Array]:
        """Return these targets' views, and their PSFs in the views' pixels."""
        psf = _psf.binned(self.psf[rows], self.binning[rows])
        places = (
            self.x[rows],
            self.y[rows],
            psf[:, _psf.FWHM],
            self.binning[rows],
            self.search[rows],
        )
        return cut_views(self.targets.pixels(rows), *places), psf


def _in_batches(work: Callable[[Array], None], targets: Targets, rows: Array, size: int) -> None:
    """Do the work in the order in which pixels lie in memory, whatever the order of the rows."""
    rows = rows[np.lexsort((targets.x[rows], targets.y[rows] // 128, targets.owner[rows]))]
    batches = [rows[start : start + size] for start in range(0, len(rows), size)]
    if len(batches) == 1:
        work(batches[0])
        return
    pool = ThreadPoolExecutor(min(_THREADS, os.cpu_count() or 1))
    try:
        list(pool.map(work, batches))
    finally:
        pool.shutdown(cancel_futures=True)


def _placement_flags(targets: Targets) -> Array:
    causes = [targets.each(targets.unreadable), ~targets.on_image()]
    return np.select(causes, [int(Flag.UNREADABLE), int(Flag.OFF_IMAGE)], 0).astype(np.int16)


def _set(flags: Array, flag: Flag, where: Any) -> None:
    flags[where] |= int(flag)


def measure_compact(
    model: Model, settings: CompactInput, targets: Targets, psf: Array
) -> CompactMeasurements:
    """Run the compact network, and again on binned pixels for galaxies too large for its views."""
    count, flags = len(targets), _placement_flags(targets)
    _set(flags, Flag.UNREADABLE, (flags == 0) & np.isnan(psf[:, _psf.FWHM]))
    binning = np.ceil(np.nan_to_num(psf[:, _psf.FWHM], nan=1) / _WIDEST_PSF).astype(int)
    if settings.largest_radius is None:
        binning[:] = 1
    search = np.full(count, settings.search_radius)
    framing = Framing(targets, psf, targets.x.copy(), targets.y.copy(), binning, search)
    outputs = np.full((count, layout.OUTPUTS), np.nan, np.float32)
    centers, noise, missing = np.zeros((2, count)), np.full(count, np.nan), np.zeros(count)
    on_a_slope = np.zeros(count, bool)

    def look(rows: Array) -> None:
        views, summaries = framing.cut(rows)
        inputs = features.tensors(views.values, summaries)
        found = model.predict(inputs, measuring=True)
        if model.measuring_weights is not None:
            found[:, layout.MIXTURE] = model.predict(inputs)[:, layout.MIXTURE]
        found[np.isnan(views.noise)] = np.nan
        outputs[rows], noise[rows], centers[:, rows] = found, views.noise, (views.x, views.y)
        missing[rows] = missing_light(views.values, np.exp(found[:, layout.SIZES.start]))
        on_a_slope[rows] = is_on_a_slope(views.values)

    def lone_galaxy_flux() -> Array:
        is_lone = _kinds(outputs)[0] & (outputs[:, layout.BLENDED_LOGIT] <= 0)
        return np.where(is_lone, _sizes(outputs)[1] * noise, np.nan)

    _in_batches(look, targets, np.flatnonzero(flags == 0), _COMPACT_BATCH)
    # Seek the peak farther away, but go back if what is found there is another source.
    first = lone_galaxy_flux()
    rows = np.flatnonzero(on_a_slope & (first > 0) & (search < _WIDEST_SEARCH))
    search[rows] = _WIDEST_SEARCH
    _in_batches(look, targets, rows, _COMPACT_BATCH)
    rows = rows[~(np.abs(np.log(lone_galaxy_flux()[rows] / first[rows])) < np.log(_SAME_FLUX))]
    search[rows] = settings.search_radius
    _in_batches(look, targets, rows, _COMPACT_BATCH)

    largest = settings.largest_radius or np.inf
    widths = targets.shapes().max(axis=1, initial=0)
    most_binning = np.clip(widths // VIEW_SIZE, 1, _MOST_BINNING)
    for _ in range(_REBINNINGS):
        radius, _, _, sources = _sizes(outputs)
        rows = np.flatnonzero(
            (radius > largest) & (sources[:, Source.GALAXY] > 0.5) & (binning < most_binning)
        )
        binning[rows] = np.minimum(
            np.ceil(binning[rows] * radius[rows] / largest), most_binning[rows]
        )
        framing.x[rows], framing.y[rows] = centers[:, rows]
        search[rows] = np.maximum(settings.search_radius / binning[rows], 1.5)
        _in_batches(look, targets, rows, _COMPACT_BATCH)

    radius, flux, signal_to_noise, _ = _sizes(outputs)
    _set(flags, Flag.CORE_MISSING, (flags == 0) & np.isnan(noise))
    _set(flags, Flag.PSF_ASSUMED, targets.on_image() & (psf[:, _psf.ASSUMED] == 1))
    is_galaxy, is_star = _kinds(outputs)
    _set(flags, Flag.UNRESOLVED, is_star)
    _set(flags, Flag.NOT_DETECTED, ~np.isnan(noise) & ~is_star & ~is_galaxy)
    _set(flags, Flag.PARTLY_COVERED, is_galaxy & (missing > _MISSING_LIGHT))
    _set(flags, Flag.BLENDED, is_galaxy & (outputs[:, layout.BLENDED_LOGIT] > 0))
    overflows = (radius > _OVERSIZE * largest) | (2 * radius * binning > _FULLEST * widths)
    _set(flags, Flag.TOO_LARGE, is_galaxy & overflows)
    flux = flux * noise * binning**2
    return CompactMeasurements(outputs, flags, radius * binning, flux, signal_to_noise, framing)


def _sizes(outputs: Array) -> tuple[Array, Array, Array, Array]:
    """Return the radius, flux and S/N in the views' units, and the probability of each `Source`."""
    radius, flux, signal_to_noise = np.exp(outputs[:, layout.SIZES].astype(float)).T
    return radius, flux, signal_to_noise, softmax(outputs[:, layout.SOURCE_LOGITS], axis=1)


def _kinds(outputs: Array) -> tuple[Array, Array]:
    """Return which targets are galaxies, and which may be stars."""
    _, _, signal_to_noise, sources = _sizes(outputs)
    is_something = sources[:, Source.NOTHING] < _MAYBE_NOTHING
    is_star = is_something & (sources[:, Source.STAR] > _MAYBE_STAR)
    return is_something & ~is_star & (signal_to_noise >= _FAINTEST), is_star


def fixed_psf_summaries(settings: CompactInput, given: Array | None, count: int) -> Array:
    """Return the PSF of a network that knows only one, warning if the user's is quite another."""
    summaries = np.tile(np.array(settings.fixed_psf), (count, 1))
    if given is not None and np.any(
        np.abs(np.log(given[:, _psf.FWHM] / summaries[:, _psf.FWHM])) > 0.15
    ):
        warnings.warn(
            f"This model was trained with one PSF, of FWHM {summaries[0, _psf.FWHM]:.2f} px, and "
            "cannot allow for the one given, which differs by over 15%. Use transfer_learn, or "
            "the shipped model.",
            GaMorNetWarning,
            stacklevel=5,
        )
    return summaries


def unit_factor(settings: PublishedInput, image: Image) -> float:
    """Return what converts an image to the unit that the published network was trained in."""
    if not matches_scale(image, settings.pixel_scale):
        raise ValueError(
            f"The image's pixel scale is {image.pixel_scale:.4g} arcsec, but this network was "
            f"trained at {settings.pixel_scale:.4g}. Resample the image, or use transfer_learn."
        )
    if settings.unit is None or image.unit is None or image.unit == u.one:
        return 1.0
    try:
        return float(image.unit.to(settings.unit, equivalencies=u.zero_point_flux(3631.1 * u.Jy)))
    except u.UnitsError:
        raise u.UnitConversionError(
            f"The image is in '{image.unit}', but this network takes raw pixel values in "
            f"'{settings.unit}'. Convert the image, or use transfer_learn."
        ) from None


def raw_stamps(settings: PublishedInput, targets: Targets, rows: Array) -> tuple[Array, Array]:
    """Return the published network's stamps, with 0 for missing pixels, and their flags."""
    size = settings.stamp_size
    stamps = np.empty((len(rows), size, size), np.float32)
    for stamp, i in zip(stamps, rows, strict=True):
        image = targets.images[targets.owner[i]]
        left, bottom = (int(np.floor(v[i] - size / 2 + 1)) for v in (targets.x, targets.y))
        stamp[:] = image.pixels.window(left, bottom, size) * unit_factor(settings, image)
    missing, core = np.isnan(stamps), slice(size // 2 - 2, size // 2 + 3)
    causes = [
        missing[:, core, core].mean(axis=(1, 2)) > _MISSING_CORE,
        missing.mean(axis=(1, 2)) > _MISSING_LIGHT,
    ]
    flags = np.select(causes, [int(Flag.CORE_MISSING), int(Flag.PARTLY_COVERED)], 0)
    return np.nan_to_num(stamps), flags


def measure_published(model: Model, settings: PublishedInput, targets: Targets) -> Measurements:
    """Run the published network. Its outputs are the three class probabilities."""
    flags, outputs = _placement_flags(targets), np.full((len(targets), 3), np.nan)

    def look(rows: Array) -> None:
        stamps, flags[rows] = raw_stamps(settings, targets, rows)
        outputs[rows] = softmax(model.predict([stamps[..., None]]).astype(float), axis=1)

    _in_batches(look, targets, np.flatnonzero(flags == 0), _PUBLISHED_BATCH)
    return Measurements(outputs, flags)
