"""Draw one row of parameters: a galaxy, and the neighbors around it."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from .._core.types import Array
from .._rendering.canvas import Canvas, Ellipse, add_elliptical
from .._rendering.optics import Optics
from .._rendering.profiles import Profile, bulge_factors, disk_factors, sersic, sersic_reach, shaped
from .structure import Sheet, add_blobs, add_clumps, add_pattern, add_tails

#: The extended parts that may take a share of the bulge's light, and their Sersic indices.
BULGE_PARTS = {"bar": 0.6, "envelope": 1.5}
#: The strengths of what makes a disk other than elliptical.
DISK_STRUCTURE = ("arm_strength", "dust_depth", "clump_fraction")

_NEIGHBOR_FIELD = 80.0  # px: neighbors lie within this of the galaxy, in x and y
_NEIGHBOR_INDICES = (0.7, 1.0, 1.0, 1.5, 2.5, 4.0)
_SMALLEST_PATTERN = 0.8  # px of minor-axis radius, below which arms and dust are not drawn


def _ellipse(row: Mapping[str, float], part: str) -> Ellipse:
    return Ellipse(
        row[f"{part}_r_eff"], row[f"{part}_axis_ratio"], math.radians(row[f"{part}_angle"])
    )


def new_canvas(row: Mapping[str, float], optics: Optics, size: int) -> Canvas:
    """Return an empty canvas with room for this galaxy."""
    thinnest = min(row[f"{part}_axis_ratio"] for part in ("disk", "bulge", *BULGE_PARTS))
    return Canvas(optics, size, row["x_offset"], row["y_offset"], thinnest)


def bulge_shares(columns: Mapping[str, Any]) -> dict[str, Any]:
    """Return each extended part's share of the bulge's light. The nucleus has the rest."""
    shares = {part: columns[f"{part}_fraction"] for part in BULGE_PARTS}
    return shares | {"bulge": 1 - sum(shares.values()) - columns["nucleus_fraction"]}


def point_source_flux(row: Mapping[str, float]) -> float:
    """Return the flux of an active nucleus, which comes on top of its host's."""
    fraction = row["point_source_fraction"]
    return (row["disk_flux"] + row["bulge_flux"]) * fraction / (1 - fraction)


def add_galaxy(canvas: Canvas, row: Mapping[str, float]) -> None:
    """Add any point source and tails, the disk with its structure, and the bulge with its parts."""
    if row["point_source_fraction"] > 0:
        canvas.add_point(point_source_flux(row))
    if (tails := row["tail_fraction"]) > 0:
        flux = (row["disk_flux"] + row["bulge_flux"]) * tails
        rng = np.random.default_rng([int(row["scene_seed"]), 3])
        add_tails(canvas, flux, _ellipse(row, "tail"), rng)
    if (flux := row["disk_flux"] * (1 - tails)) > 0:
        _add_disk(canvas, row, flux)
    if (flux := row["bulge_flux"] * (1 - tails)) > 0:
        for part, share in bulge_shares(row).items():
            if share > 0:
                n = BULGE_PARTS.get(part, row["bulge_n"])
                is_rippled = part == "bulge" and row["ripple"] > 0
                profile = shaped(n, bulge_factors(row)) if is_rippled else sersic(n)
                canvas.add_profile(profile, flux * share, _ellipse(row, part), sersic_reach(n))
        if row["nucleus_fraction"] > 0:
            canvas.add_point(flux * row["nucleus_fraction"])


def _add_disk(canvas: Canvas, row: Mapping[str, float], flux: float) -> None:
    n, profile = row["disk_n"], sersic(row["disk_n"])
    if any(row[name] for name in ("truncation", "ring_strength", "ripple", *DISK_STRUCTURE)):
        profile = shaped(n, disk_factors(row))
        flux = add_disk_structure(canvas, row, profile, flux)
    reach = sersic_reach(n - 2 * min(row["truncation"], 0))
    canvas.add_profile(profile, flux, _ellipse(row, "disk"), reach)


def add_disk_structure(
    sheet: Canvas | Sheet, row: Mapping[str, float], profile: Profile, flux: float
) -> float:
    """Add a disk's clumps, arms and dust. Return the flux that is left for its smooth profile."""
    shape, (arms, dust, clumps) = _ellipse(row, "disk"), (row[name] for name in DISK_STRUCTURE)
    rng = np.random.default_rng([int(row["scene_seed"]), 0])
    if clumps > 0:
        add_clumps(sheet, flux * clumps, shape, rng)
        flux *= 1 - clumps
    if (arms > 0 or dust > 0) and shape.radius * shape.axis_ratio > _SMALLEST_PATTERN:
        flux -= add_pattern(sheet, profile, flux, shape, arms, dust, rng)
    return flux


@cache
def _neighbor_table(n: float) -> tuple[Array, float]:
    """Return a profile with its cusp and its edge softened, and its reach in half-light radii."""
    reach = 3.0 + 3.0 * n
    radii = np.linspace(0, 1, 200) ** 2
    table = sersic(n)(np.hypot(radii * reach, 0.08)) * np.minimum(3 * (1 - radii), 1)
    return table.astype(np.float32), reach


def add_neighbors(canvas: Canvas, row: Mapping[str, float], clearance: float = 0.0) -> Array:
    """Add stars and other galaxies, none within ``clearance`` px. Return their (x, y, radius)."""
    count = int(row["n_neighbors"])
    if count == 0:
        return np.empty((0, 3))
    rng = np.random.default_rng([int(row["scene_seed"]), 1])
    size = max(row["half_light_radius"], 1.5)
    # The first may be a close companion. None is so close as to share the galaxy's position.
    places = rng.uniform(-_NEIGHBOR_FIELD, _NEIGHBOR_FIELD, (count, 2)) @ [1, 1j]
    if rng.random() < 0.3:
        places[0] *= (6 + size * rng.uniform(0.5, 4)) / abs(places[0])
    places *= np.maximum(max(7.0, 0.6 * size, clearance) / np.abs(places), 1)
    # Most are fainter than the galaxy, but a small or faint galaxy has brighter ones too.
    brightest = np.minimum(0.6 + (np.abs(places) / (2 + size)) ** 2 / 3, 100)
    fluxes = (
        (row["disk_flux"] + row["bulge_flux"])
        * 0.004
        * (brightest / 0.004) ** (rng.random(count) ** 2)
    )
    ratios = fluxes / (row["disk_flux"] + row["bulge_flux"])
    radii = np.clip(math.sqrt(6 * size) * ratios**0.25 * rng.lognormal(0, 0.5, count), 1.2, 40)
    radii = np.minimum(radii, 0.7 * np.abs(places))
    radii[rng.random(count) < 0.3] = 0
    stars = radii == 0
    add_blobs(canvas, places.real[stars], places.imag[stars], fluxes[stars], radii[stars])
    for place, flux, radius in zip(places[~stars], fluxes[~stars], radii[~stars], strict=True):
        table, reach = _neighbor_table(_NEIGHBOR_INDICES[rng.integers(len(_NEIGHBOR_INDICES))])
        axis_ratio = rng.uniform(max(0.25, 1 / radius), 1)
        add_elliptical(
            canvas.light,
            canvas.x - np.float32(place.real),
            canvas.y - np.float32(place.imag),
            table * np.float32(flux / (radius**2 * axis_ratio)),
            reach * radius,
            reach * radius * axis_ratio,
            rng.uniform(0, np.pi),
        )
    return np.column_stack([places.real, places.imag, radii])


def draw(row: Mapping[str, float], optics: Optics, size: int) -> Array:
    """Return the noise-free stamp of one row."""
    canvas = new_canvas(row, optics, size)
    add_neighbors(canvas, row)
    add_galaxy(canvas, row)
    return canvas.finish()
