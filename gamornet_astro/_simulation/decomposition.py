"""What fits make of a galaxy: one of an n=4 bulge and an n=1 disk, and a single Sersic profile.

Each fit is by least squares on the galaxy's Fourier transform, which for elliptical parts is a
table lookup. So it needs no image, and takes a small share of the time to draw one. Neither
sees the curve of tidal tails, and only the Sersic fit sees arms, dust and clumps.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from astropy.stats import gaussian_fwhm_to_sigma
from scipy.special import expit, j1

from .._core.types import Array
from .._rendering import profiles
from .._rendering.priors import SIZE_KNEE
from .defects import Glow
from .parameters import Parameters, rows
from .scenes import BULGE_PARTS, DISK_STRUCTURE, add_disk_structure, bulge_shares
from .structure import TAIL_INDEX, Sheet

_AT_ONCE = 256  # galaxies
_STEPS, _LONGEST_STEP = 5, 0.6

# Transforms are tabulated against the logarithm of wavenumber times half-light radius.
_TABLE = np.linspace(-4, 6, 101)
_TABLE_STEP = _TABLE[1] - _TABLE[0]
_PHASES = np.outer(np.exp(_TABLE), profiles.ANNULUS_EDGES)
_HANKEL = (np.diff(2 * _PHASES * j1(_PHASES)) / np.diff(_PHASES**2)).T

# The fit's wavenumbers run from the edge of its region to the PSF, in six directions.
_HIGHEST = 2.2  # over the PSF's sigma
_WAVENUMBERS = np.linspace(0, 1, 10)
_DOUBLED_ANGLES = np.exp(1j * (0.2 + np.arange(6) * np.pi / 3))
_DIRECTIONS = np.array([_DOUBLED_ANGLES.real, _DOUBLED_ANGLES.imag])

# A part is (log flux, log mean radius, two components of elongation). Weak priors keep the fit
# stable: each value stays near the drawn one, and the bulge's size follows `_rendering.priors`.
_STIFFNESS = 0.005 * np.tile([0.3, 1, 2, 2], 2)
_SIZE_GRADIENT = np.array([0, 1, 0, 0, 0, -1, 0, 0])

# A single Sersic profile is a part and its log index, fitted with equal weights in a wide region.
_LOG_INDICES = np.linspace(np.log(0.3), np.log(8), 41)
_SERSIC_STEPS, _SERSIC_REACH = 7, 7.0


class Method(NamedTuple):
    """The choices in which fits differ, with one value of each for every galaxy."""

    #: The size of the fitted region: one over the lowest wavenumber, in half-light radii.
    reach: Array
    #: The power of the wavenumber in the weights: 1 for white noise, less with photon noise.
    weight_slope: Array
    #: The strength of the prior on the bulge's radius.
    size_stiffness: Array
    #: The bulge's radius, over the disk's, that the prior pulls towards.
    expected_size: Array


def _in_groups(full: Parameters) -> Iterator[tuple[slice, Parameters]]:
    for start in range(0, len(full["disk_flux"]), _AT_ONCE):
        group = slice(start, start + _AT_ONCE)
        yield group, {name: values[group] for name, values in full.items()}


def fitted_bulge_to_total(full: Parameters, fwhm: float, method: Method) -> Array:
    """Return the fit's B/T for completed parameters, in which both parts have some light."""
    result = np.empty(len(full["disk_flux"]))
    for group, some in _in_groups(full):
        result[group] = _fit(some, fwhm, Method(*(values[group, None] for values in method)))
    return result


def fitted_sersic(full: Parameters, fwhm: float, glows: Sequence[Glow] = ()) -> Parameters:
    """Return the index, semi-major radius, axis ratio and angle of the best single profile.

    A fit takes any glow around a galaxy for the galaxy's own light.
    """
    values = np.empty((len(full["disk_flux"]), 5))
    glow = np.array(glows or [Glow()] * len(values)).T[:, :, None, None]
    for group, some in _in_groups(full):
        values[group] = _fit_sersic(some, fwhm, Glow(*glow[:, group]))
    elongation = values[:, 2] + 1j * values[:, 3]
    return {
        "sersic_index": np.exp(values[:, 4]),
        "sersic_radius": np.exp(_log_semi_major(values)),
        "axis_ratio": np.exp(-np.arcsinh(np.abs(elongation))),
        "angle": np.angle(elongation, deg=True) / 2,
    }


def _observe(
    transform: Callable[[Parameters, Array], Array],
    full: Parameters,
    fwhm: float,
    reach: Any,
    weight_slope: Any,
) -> tuple[Array, Array, Array]:
    """Return the log wavenumbers, their weights, and the weighted transform, of unit norm."""
    sigma = fwhm * gaussian_fwhm_to_sigma
    lowest = -np.log(reach * np.maximum(full["half_light_radius"], sigma)[:, None])
    log_k = lowest + (np.log(_HIGHEST / sigma) - lowest) * _WAVENUMBERS
    weights = np.exp(weight_slope * log_k - 0.5 * (sigma * np.exp(log_k)) ** 2)[:, :, None]
    observed = weights * transform(full, log_k)
    scale = np.sqrt(np.sum(observed**2, axis=(1, 2), keepdims=True))
    return log_k, weights / scale, observed / scale


def _shortened(step: Array) -> Array:
    return step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)


@cache
def _sersic_tables() -> Array:
    return profiles.annuli(np.exp(_LOG_INDICES)[:, None])[0] @ _HANKEL


def _fit_sersic(full: Parameters, fwhm: float, glow: Glow) -> Array:
    seen = partial(_structured_galaxy, glow=glow)
    log_k, weights, observed = _observe(seen, full, fwhm, _SERSIC_REACH, 1.0)
    flux, spacing = full["disk_flux"] + full["bulge_flux"], _LOG_INDICES[1] - _LOG_INDICES[0]
    values = np.zeros((len(flux), 5))
    for name in ("bulge", "disk"):
        start = np.column_stack([_part(full, name, flux), np.log(full[f"{name}_n"])])
        values += start * (full[f"{name}_flux"] / flux)[:, None]
    lowest, highest = _LOG_INDICES[[0, -1]]
    for _ in range(_SERSIC_STEPS):
        places = np.clip((values[:, 4] - lowest) / spacing, 0, len(_LOG_INDICES) - 1.001)
        cells, part = places.astype(np.intp), values[:, :4]
        rise = _sersic_tables()[cells + 1] - _sersic_tables()[cells]
        table = _sersic_tables()[cells] + rise * (places - cells)[:, None]
        by_index = _transform(rise / spacing, part, _stretches(part)[1], log_k)[0]
        jacobian = np.stack([*_derivatives(table, part, log_k), by_index], axis=1)
        jacobian = (jacobian * weights[:, None]).reshape(len(values), 5, -1)
        misses = observed.reshape(len(values), -1) - jacobian[:, 0]
        curvature = jacobian @ jacobian.swapaxes(1, 2) + 1e-7 * np.eye(5)
        gradient = jacobian @ misses[:, :, None]
        # An index that is at a limit, and would go beyond, is held there.
        wanted = values[:, 4] + np.linalg.solve(curvature, gradient)[:, 4, 0]
        at_limit = np.clip(wanted, lowest, highest) == values[:, 4]
        curvature[at_limit, 4, 4] += 1e6
        values += _shortened(np.linalg.solve(curvature, gradient)[:, :, 0])
        values[:, 4] = np.clip(values[:, 4], lowest, highest)
    return values


def _fit(full: Parameters, fwhm: float, method: Method) -> Array:
    log_k, weights, observed = _observe(_galaxy, full, fwhm, method.reach, method.weight_slope)
    drawn = np.hstack([_part(full, name, full[f"{name}_flux"]) for name in ("bulge", "disk")])
    tables = [profiles.annuli(n)[0] @ _HANKEL for n in (4.0, 1.0)]
    values = drawn.copy()
    for _ in range(_STEPS):
        parts = np.hsplit(values, 2)
        bulge, disk = (_derivatives(t, p, log_k) for t, p in zip(tables, parts, strict=True))
        jacobian = (np.stack(bulge + disk, axis=1) * weights[:, None]).reshape(len(values), 8, -1)
        misses = observed.reshape(len(values), -1) - jacobian[:, 0] - jacobian[:, 4]
        oversize = _log_semi_major(parts[0]) - _log_semi_major(parts[1])
        oversize -= np.log(method.expected_size[:, 0])
        softening = np.maximum(np.abs(oversize) / SIZE_KNEE, 1)[:, None]
        size_pull = method.size_stiffness**2 / softening * _SIZE_GRADIENT
        pull = _STIFFNESS**2 * (values - drawn) + oversize[:, None] * size_pull
        damping = np.diag(_STIFFNESS**2) + size_pull[:, :, None] * _SIZE_GRADIENT
        step = np.linalg.solve(
            jacobian @ jacobian.swapaxes(1, 2) + damping,
            jacobian @ misses[:, :, None] - pull[:, :, None],
        )[:, :, 0]
        values += _shortened(step)
    return expit(values[:, 0] - values[:, 4])


def _galaxy(full: Parameters, log_k: Array) -> Array:
    """Return the transform of each galaxy as it is drawn, without its active nucleus."""

    def transform(name: str, flux: Array, n: Any, factors: Any = 1.0) -> Array:
        annuli, half, _ = profiles.annuli(n, factors)
        part = _part(full, name, flux)
        part[:, 1] -= np.log(half)
        return _transform(annuli @ _HANKEL, part, _stretches(part)[1], log_k)[0]

    disk, bulge = full["disk_flux"], full["bulge_flux"]
    result = transform("disk", disk, full["disk_n"][:, None], profiles.disk_factors(full))
    shapes: dict[str, tuple[Any, ...]] = {name: (n,) for name, n in BULGE_PARTS.items()}
    shapes["bulge"] = full["bulge_n"][:, None], profiles.bulge_factors(full)
    for name, share in bulge_shares(full).items():
        result += share[:, None, None] * transform(name, bulge, *shapes[name])
    result += (bulge * full["nucleus_fraction"])[:, None, None]
    tails = transform("tail", disk + bulge, TAIL_INDEX)
    return result + full["tail_fraction"][:, None, None] * (tails - result)


def _structured_galaxy(full: Parameters, log_k: Array, glow: Glow) -> Array:
    """Add the very arms, dust and clumps that are drawn. A fit sees only their symmetric part."""
    added, smooth = np.zeros((*log_k.shape, len(_DOUBLED_ANGLES))), full["disk_flux"].copy()
    wavevectors = np.exp(log_k)[:, :, None] * np.sqrt(_DOUBLED_ANGLES)
    for i, row in enumerate(rows(full)):
        if smooth[i] > 0 and any(row[name] for name in DISK_STRUCTURE):
            sheet = Sheet.around(row["disk_r_eff"])
            profile = profiles.shaped(row["disk_n"], profiles.disk_factors(row))
            smooth[i] = add_disk_structure(sheet, row, profile, smooth[i])
            added[i].flat = _cosine_transform(sheet, wavevectors[i].ravel().astype(np.complex64))
    added *= 1 - full["tail_fraction"][:, None, None]
    return _galaxy(full | {"disk_flux": smooth}, log_k) + added + glow.transform(wavevectors)


def _cosine_transform(sheet: Sheet, wavevectors: Array) -> Array:
    x, y = np.outer(sheet.x, wavevectors.real), np.outer(sheet.y, wavevectors.imag)
    terms = np.cos(y) * (sheet.light @ np.cos(x)) - np.sin(y) * (sheet.light @ np.sin(x))
    return terms.sum(axis=0) * (np.abs(wavevectors) < np.pi)


def _part(full: Parameters, name: str, flux: Array) -> Array:
    radius, ratio, angle = (full[f"{name}_{key}"] for key in ("r_eff", "axis_ratio", "angle"))
    elongation = (1 / ratio - ratio) / 2 * np.exp(2j * np.radians(angle))
    with np.errstate(divide="ignore"):  # A part may have no light.
        sizes = np.log([flux, radius * np.sqrt(ratio)])
    return np.column_stack([*sizes, elongation.real, elongation.imag])


def _log_semi_major(part: Array) -> Array:
    return part[:, 1] + np.arcsinh(np.hypot(part[:, 2], part[:, 3])) / 2


def _stretches(part: Array) -> tuple[Array, Array]:
    """Return a part's squared size over that of a round one: the mean, and in each direction."""
    mean = np.sqrt(1 + np.sum(part[:, 2:] ** 2, axis=1, keepdims=True))
    return mean, mean + part[:, 2:] @ _DIRECTIONS


def _transform(table: Array, part: Array, stretch: Array, log_k: Array) -> tuple[Array, Array]:
    """Return a part's transform, and its derivative by the logarithm of the radius.

    ``table`` holds one round profile's transform, or one for each galaxy.
    """
    flux = np.exp(part[:, :1, None])
    places = log_k[:, :, None] + (part[:, 1:2] + np.log(stretch) / 2 - _TABLE[0])[:, None]
    places = np.clip(places / _TABLE_STEP, 0, len(_TABLE) - 1.001)
    cells = places.astype(np.intp)
    places -= cells
    if table.ndim == 2:
        cells += len(_TABLE) * np.arange(len(table))[:, None, None]
    below = flux * table.take(cells)
    rise = flux * table.take(cells + 1) - below
    return below + rise * places, rise / _TABLE_STEP


def _derivatives(table: Array, part: Array, log_k: Array) -> list[Array]:
    """Return the derivatives of a part's transform by its four values."""
    mean, stretch = _stretches(part)
    transform, slope = _transform(table, part, stretch, log_k)
    turns = ((part[:, 2:] / mean)[:, :, None] + _DIRECTIONS) / (2 * stretch[:, None])
    return [transform, slope, slope * turns[:, :1], slope * turns[:, 1:]]
