"""The ``realistic`` population, and the simpler one that the compact network learns first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit

from .._core.types import Array
from .._rendering.priors import SIZE_STIFFNESS, TYPICAL_SIZE
from . import parameters as params
from .anatomy import details_for, shapes_for
from .decomposition import Method, fitted_bulge_to_total
from .parameters import Parameters
from .sampling import Deviates, ImageProperties

# The priors on the central parts' share of the light, which B/T is close to: the fraction of
# galaxies below each share. Late-type disks and nearly pure spheroids are the most common.
# As in the sky, more of the faint galaxies are disks, and few of those of middling S/N lie between
# the classes. The brightest show their B/T well enough to need no such help.
_SHARES = (0.0, 0.02, 0.06, 0.11, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 1.0)
_FAINT_PRIOR = (0.0, 0.19, 0.29, 0.35, 0.44, 0.56, 0.65, 0.735, 0.825, 0.935, 1.0)
_PRIOR = (0.0, 0.185, 0.27, 0.32, 0.385, 0.45, 0.495, 0.57, 0.725, 0.915, 1.0)
_BRIGHT_PRIOR = (0.0, 0.125, 0.2, 0.255, 0.335, 0.435, 0.52, 0.605, 0.705, 0.88, 1.0)
_BASIC_PRIOR = (0.0, 0.07, 0.17, 0.24, 0.335, 0.455, 0.53, 0.65, 0.79, 0.925, 1.0)

# The index of the single Sersic profile in which a fit finds about each B/T.
_SERSIC_INDICES = ((0, 0.02, 0.3, 0.55, 0.7, 0.85, 0.95, 1), (0.3, 1, 1.5, 2, 2.5, 3.3, 4.6, 8))

# A detailed galaxy's B/T follows a fit this closely. Fits of one real galaxy differ in their
# `Method`, and also in their masks and sky, for which the logarithm of bulge over disk scatters by
# this much, plus the share of the light in tidal tails. Arms, which no fit models, add more.
_FIT_WEIGHT, _FIT_SCATTER, _SPIRAL_SCATTER = 0.9, 0.22, 0.18


def realistic(properties: ImageProperties, draw: Deviates) -> Parameters:
    """Draw plain galaxies of an n=1 disk and an n=4 bulge, detailed ones and single profiles."""
    rank, signal_to_noise = (
        draw.uniform(),
        _between(draw, (0, 0.16, 0.6, 0.95, 1), (10, 30, 140, 1000, 4000)),
    )
    is_faint = draw.chance(np.interp(np.log(signal_to_noise), np.log([24, 45]), [1, 0]))
    is_bright = draw.chance(np.interp(np.log(signal_to_noise), np.log([150, 300]), [0, 1]))
    faint, bright, usual = (
        np.interp(rank, prior, _SHARES) for prior in (_FAINT_PRIOR, _BRIGHT_PRIOR, _PRIOR)
    )
    central_share = np.select([is_faint, is_bright], [faint, bright], usual)
    # Only a bright galaxy can show that it is plain, and it should then be believed.
    if_bright = np.interp(central_share, [0.1, 0.35, 0.8, 0.97], [0.3, 0.75, 0.75, 0.35])
    brightness = np.interp(np.log(signal_to_noise), np.log([90, 260]), [0, 1])
    detailed = ~draw.chance(0.25 + (if_bright - 0.25) * brightness)
    result = _with_details(
        central_share, shapes_for(central_share, properties.fwhm, draw), detailed, draw
    )
    # A detailed bulge's radius leaves out its bar or nucleus, so a plain one's is smaller.
    result["bulge_r_eff"] = result["bulge_r_eff"] * np.where(detailed, 1, 0.8)
    is_single = detailed & draw.chance(
        np.interp(central_share, [0.02, 0.05, 0.7, 0.9], [0.35, 0.04, 0.1, 0.35])
    )
    for name, values in _single_profiles(central_share, result, draw).items():
        result[name] = np.where(is_single, values, result[name])
    result |= _surroundings(draw)
    result |= _resized(result, central_share, is_faint, properties.fwhm, draw)

    # A prior that pulled the bulge of a nearly plain galaxy towards a typical size would give it
    # another B/T than its plain twin's. So it does that only in spirals.
    is_spiral = (result["arm_strength"] > 0) * np.interp(central_share, [0.25, 0.5], [1, 0])
    extent = (result["envelope_r_eff"] / result["bulge_r_eff"]) ** result["envelope_fraction"]
    own_size = result["bulge_r_eff"] * extent / result["disk_r_eff"]
    size = own_size * (TYPICAL_SIZE / own_size) ** is_spiral
    scatter = _FIT_SCATTER + _SPIRAL_SCATTER * is_spiral
    result |= _division(central_share, result, detailed, properties.fwhm, draw, size, scatter)
    return _at_signal_to_noise(result, signal_to_noise, properties)


def basic(properties: ImageProperties, draw: Deviates, detailed_share: float = 0.68) -> Parameters:
    """Draw plain and detailed galaxies. Stored checkpoints depend on every value."""
    central_share = np.interp(draw.uniform(), _BASIC_PRIOR, _SHARES)
    shapes = shapes_for(central_share, properties.fwhm, draw)
    detailed = draw.chance(detailed_share)
    result = _with_details(central_share, shapes, detailed, draw) | _surroundings(draw)
    size = np.full(len(detailed), TYPICAL_SIZE)
    result |= _division(central_share, result, detailed, properties.fwhm, draw, size, _FIT_SCATTER)
    signal_to_noise = _between(draw, (0, 0.14, 0.93, 1), (10, 30, 1000, 4000))
    return _at_signal_to_noise(result, signal_to_noise, properties)


def _with_details(
    central_share: Array, shapes: Parameters, detailed: Array, draw: Deviates
) -> Parameters:
    return shapes | {
        name: np.where(detailed, values, shapes.get(name, params.COLUMNS[name].default or 0))
        for name, values in details_for(central_share, shapes, draw).items()
    }


def _single_profiles(central_share: Array, galaxies: Parameters, draw: Deviates) -> Parameters:
    """Make the disk and the bulge one and the same Sersic profile, with at most faint ripples."""
    is_spheroid = central_share > 0.5
    shape = {
        "n": np.exp(np.interp(central_share, _SERSIC_INDICES[0], np.log(_SERSIC_INDICES[1]))),
        "r_eff": galaxies["disk_r_eff"] * np.where(is_spheroid, draw.uniform(0.55, 1.1), 1),
        "axis_ratio": np.where(
            is_spheroid, np.sqrt(draw.uniform(0.06, 1)), galaxies["disk_axis_ratio"]
        ),
        "angle": galaxies["disk_angle"],
    }
    absent = (
        *("truncation", "ring_strength", "arm_strength", "dust_depth"),
        *(f"{part}_fraction" for part in ("clump", "bar", "envelope", "nucleus", "tail")),
    )
    return (
        {f"{part}_{key}": values for part in ("disk", "bulge") for key, values in shape.items()}
        | dict.fromkeys(absent, np.zeros(len(central_share)))
        | {"ripple": galaxies["ripple"] * draw.chance(0.75)}
    )


def _surroundings(draw: Deviates) -> Parameters:
    return {
        "x_offset": draw.uniform(-0.5, 0.5),
        "y_offset": draw.uniform(-0.5, 0.5),
        "n_neighbors": np.floor(draw.chance(0.8) * draw.log_uniform(1, 14)),
        "scene_seed": draw.seeds(),
    }


def _between(draw: Deviates, ranks: Sequence[float], values: Sequence[float]) -> Array:
    """Draw values that are uniform in their logarithm between each of these quantiles."""
    return np.exp(np.interp(draw.uniform(), ranks, np.log(values)))


def _resized(
    galaxies: Parameters, central_share: Array, is_faint: Array, fwhm: float, draw: Deviates
) -> Parameters:
    """Give the faint galaxies half-light radii that do not depend on B/T, and are mostly small.

    A faint galaxy shows little but its size, which must not then decide its class.
    """
    radius = params.completed(galaxies | _magnitudes(central_share), 0)["half_light_radius"]
    smallest = max(0.3 * fwhm, 0.7)
    wanted = _between(draw, (0, 0.07, 0.7, 1), (smallest, 1.6 * smallest, 6 * smallest, 30))
    growth = np.where(is_faint, wanted / radius, 1)
    return {name: values * growth for name, values in galaxies.items() if name.endswith("_r_eff")}


def _at_signal_to_noise(
    galaxies: Parameters, wanted: Array, properties: ImageProperties
) -> Parameters:
    full = params.completed(galaxies, 0)
    flux = wanted / params.signal_to_noise(full, properties.fwhm, properties.noise)
    return galaxies | {
        name: galaxies[name] + properties.zero_point - 2.5 * np.log10(flux)
        for name in ("disk_mag", "bulge_mag")
    }


def _magnitudes(central_share: Array) -> Parameters:
    return {
        "disk_mag": -2.5 * np.log10(1 - central_share),
        "bulge_mag": -2.5 * np.log10(central_share),
    }


def _division(
    central_share: Array,
    galaxies: Parameters,
    detailed: Array,
    fwhm: float,
    draw: Deviates,
    expected_size: Array,
    scatter: Any,
) -> Parameters:
    """Divide a unit flux so that B/T lies between the central share and an n=4 + n=1 fit's B/T."""
    method = Method(
        reach=draw.log_uniform(2, 4.5),
        weight_slope=draw.uniform(0.5, 0.9),
        size_stiffness=draw.log_uniform(*SIZE_STIFFNESS),
        expected_size=expected_size,
    )
    chosen = {
        name: values[detailed] for name, values in (galaxies | _magnitudes(central_share)).items()
    }
    fitted = central_share.copy()
    fitted[detailed] = fitted_bulge_to_total(
        params.completed(chosen, 0), fwhm, Method(*(values[detailed] for values in method))
    )
    odds = (
        logit(central_share + _FIT_WEIGHT * (fitted - central_share))
        - logit(central_share)
        + draw.normal(scatter + galaxies["tail_fraction"])
    )
    # In whole thousandths, lest the last bits depend on how many are fitted at once.
    counted = np.where(
        detailed, expit(logit(central_share) + np.clip(odds, -4, 4).round(3)), central_share
    )
    return _magnitudes(counted) | {"bulge_contrast": np.exp(logit(central_share) - logit(counted))}
