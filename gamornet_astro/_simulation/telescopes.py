"""Random PSFs that span what ground and space telescopes deliver."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import j1

from .._core.types import Array
from .._psf.kernel import Kernel
from .._psf.summary import Summary, summarize

# Quantiles of the FWHM, in pixels, before the pixel response.
_FWHM_QUANTILES = ([0, 0.2, 0.85, 1], np.log([0.9, 2.0, 4.3, 8.5]))
_SEEING_SCATTER = 0.18  # of a ground survey's FWHM about its typical value, in the logarithm
_SHAPE_SCATTER = np.array([0.012, 0.012, 0.012, 0.008])  # of a measured PSF's summary


def random_kernel(rng: np.random.Generator, rich: bool = False) -> Kernel:
    """Draw a PSF from sums of Gaussians, Moffat profiles and Airy patterns.

    For ``rich`` scenes some are elongated, and an Airy pattern has the wings of a real telescope.
    """
    axis_ratio = float(np.interp(rng.random(), [0, 0.03, 0.17], [0.33, 0.65, 1])) if rich else 1.0
    fwhm = float(np.exp(np.interp(rng.random(), *_FWHM_QUANTILES)))
    oversampling = int(np.ceil(4 / fwhm))
    half = int(min(18 * fwhm, 64) * oversampling)
    offsets = np.arange(-half, half + 1) / oversampling
    place = (offsets + 1j * offsets[:, None]) * np.exp(1j * rng.uniform(0, np.pi)) / fwhm
    stretch = (1 + 0.1 * rng.random() ** 2) / axis_ratio**0.5
    radius = np.hypot(place.real / stretch, place.imag * stretch)

    chances = [0.24, 0.28, 0.34, 0.14] if rich else [0.3, 0.3, 0.25, 0.15]
    family = _FAMILIES[rng.choice(len(_FAMILIES), p=chances)]
    light = family(radius, rng)
    if family is _airy:
        light = gaussian_filter(light, rng.uniform(0, 0.25) * fwhm * oversampling)
    if family is _resampled:
        light = _with_halo(light, radius / rng.uniform(5, 12), rng.uniform(0.1, 0.24), rng)
    elif family is _airy and rich:
        # Struts and the mirrors' roughness leave about a tenth of the light beyond four FWHM.
        light = _with_halo(light, radius / rng.uniform(2, 7), rng.uniform(0.02, 0.16), rng)
    elif rng.random() < 0.4:
        light = _with_halo(light, radius / rng.uniform(1.5, 4), rng.uniform(0, 0.12), rng)
    return Kernel.from_optics(light, offsets)


def _with_halo(light: Array, radius: Array, ratio: float, rng: np.random.Generator) -> Array:
    halo = (1 + radius**2) ** -rng.uniform(1.5, 2.5)
    return light + halo * (ratio * light.sum() / halo.sum())


def _two_gaussians(radius: Array, share: float, width: float) -> Array:
    exponent = -4 * np.log(2) * radius**2
    return (1 - share) * np.exp(exponent) + share / width**2 * np.exp(exponent / width**2)


def _resampled(radius: Array, rng: np.random.Generator) -> Array:
    """A space telescope's core and blurred first ring, as in a mosaic. It always has a halo."""
    return _two_gaussians(1.15 * radius, rng.uniform(0.4, 0.68), rng.uniform(2.1, 2.9))


def _gaussians(radius: Array, rng: np.random.Generator) -> Array:
    return _two_gaussians(radius, max(rng.uniform(-0.1, 0.55), 0), rng.uniform(1.6, 3.3))


def _moffat(radius: Array, rng: np.random.Generator) -> Array:
    beta = 1 / rng.uniform(0.15, 0.5)
    return (1 + 4 * (2 ** (1 / beta) - 1) * radius**2) ** -beta


def _airy(radius: Array, rng: np.random.Generator) -> Array:
    obscured, phase = rng.uniform(0, 0.45), 3.1 * radius + 1e-6
    return ((j1(phase) - obscured * j1(obscured * phase)) / phase) ** 2


_FAMILIES = (_gaussians, _moffat, _airy, _resampled)


def as_known(
    summaries: Summary, rng: np.random.Generator, fwhm_error: float, bare_error: float = 0.0
) -> Summary:
    """Degrade one of `true_summaries` to what a user might know.

    A FWHM that comes with no image of the PSF is wrong by ``bare_error`` besides.
    """
    true = summaries[rng.integers(2)]
    fwhm = true.fwhm * np.exp(fwhm_error * rng.normal() * rng.choice([0.4, 1.0, 2.0]))
    growth = true.growth + _SHAPE_SCATTER * rng.normal(size=len(true.growth)) * rng.random()
    kind = rng.random()
    if kind < 0.3:  # a small image of the PSF
        growth[rng.integers(1, len(growth)) :] = np.nan
    elif kind < 0.52:  # only a FWHM
        growth[:] = np.nan
    is_assumed = 0.42 <= kind < 0.52  # and that only a survey's typical seeing
    if is_assumed:
        fwhm *= np.exp(_SEEING_SCATTER * rng.normal())
    elif bare_error and np.isnan(growth[0]):
        fwhm *= np.exp(bare_error * rng.normal())
    return Summary(fwhm, is_assumed, growth, true.elongation)


def true_summaries(kernel: Kernel) -> Summary:
    """Summarize a kernel as a model of the PSF would show it, and as a star image would."""
    pixels = np.arange(-int(kernel.x[-1]), int(kernel.x[-1]) + 1.0)
    image = Kernel(kernel.sample(pixels, pixels), pixels, pixels)
    return Summary.stack([summarize(kernel), summarize(image)])
