"""What real images add to a scene: imperfect noise and sky, artifacts and missing pixels.

Images here are in units of the sky noise, and positions are (x, y) in their pixels.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import correlate1d, gaussian_filter

from .._core.types import Array
from .._rendering.canvas import Canvas
from .structure import add_blobs

Position = tuple[float, float]


class Glow(NamedTuple):
    """A wide Gaussian: its flux, its offset from the galaxy, and its widths."""

    flux: Any = 0.0
    x: Any = 0.0
    y: Any = 0.0
    sigma_x: Any = 0.0
    sigma_y: Any = 0.0

    def transform(self, wavevectors: Array) -> Array:
        """Return the cosine transform at each x + iy, in radians per pixel."""
        kx, ky = wavevectors.real, wavevectors.imag
        damping = np.exp(-0.5 * ((self.sigma_x * kx) ** 2 + (self.sigma_y * ky) ** 2))
        return self.flux * damping * np.cos(kx * self.x + ky * self.y)


def add_faint_sources(canvas: Canvas, fwhm: float, rng: np.random.Generator) -> None:
    """Scatter galaxies near the detection limit, as in a deep field."""
    count = int(rng.random() ** 2 * canvas.light.size / 400)
    x, y = rng.uniform(canvas.x[0], canvas.x[-1], (2, count))
    fluxes = 1.5 * fwhm * np.minimum(2 * rng.random(count) ** -0.8, 60)
    fluxes[np.hypot(x, y) < 4 + fwhm] = 0
    add_blobs(canvas, x, y, fluxes, rng.uniform(0.4, 2.5, count))


def add_lopsidedness(canvas: Canvas, flux: float, radius: float, rng: np.random.Generator) -> None:
    """Move some of a spiral's light to one side, as is usual without any merger."""
    place = radius * rng.uniform(0.3, 1) * np.exp(2j * np.pi * rng.random()) * np.array([1, -1])
    moved = flux * 0.06 * rng.random() * np.array([1, -1])
    add_blobs(canvas, place.real, place.imag, moved, np.full(2, min(0.45 * radius, 6)))


def add_noise(
    image: Array, center: Position, rng: np.random.Generator, enlargement: float = 0.0
) -> None:
    """Add sky and photon noise, perhaps correlated by resampling or with a step in depth.

    A mosaic whose pixels are finer than the camera's by ``enlargement`` has smoother noise still.
    """
    noise = rng.standard_normal(image.shape, np.float32)
    if rng.random() < 0.75:
        electrons = np.float32(4 * 100 ** rng.random())  # in one standard deviation of the sky
        noise *= np.sqrt(1 + np.maximum(image, 0) / electrons)
    if rng.random() < 0.08:
        beyond = _beyond_line(len(image), center, rng.uniform(1, 45), rng)
        noise[beyond] *= np.float32(3.5 ** rng.uniform(-1, 1))
    if enlargement:
        noise = gaussian_filter(noise, 0.4 * enlargement) * np.float32(enlargement**0.5)
    elif rng.random() < 0.4:
        leak = rng.uniform(0.02, 0.27)
        taps = np.array([leak, 1 - 2 * leak, leak])
        if rng.random() < 0.15:
            taps = np.convolve(taps, taps)
        noise = correlate1d(correlate1d(noise, taps, 0), taps, 1)
    image += noise


def add_sky_errors(image: Array, rng: np.random.Generator) -> None:
    """Add the slope and the ripple that an imperfect sky subtraction leaves."""
    if rng.random() < 0.35:
        axis = np.linspace(-1, 1, len(image), dtype=np.float32)
        a, b, c, d, e = (rng.normal(size=5) * 0.2 * rng.random()).tolist()
        image += (a * axis + 0.4 * b * axis**2)[:, None] + (c * axis + 0.4 * d * axis**2)
        image += np.outer(0.4 * e * axis, axis)


def add_glow(
    image: Array, center: Position, flux: float, radius: float, rng: np.random.Generator
) -> Glow:
    """Perhaps add faint light around a galaxy, or take some away.

    Tidal debris and scattered light add it, and a sky fitted too close to the galaxy takes it away.
    """
    if rng.random() >= 0.45:
        return Glow()
    sigmas = (radius + 2) * rng.uniform(1.5, 5) * rng.lognormal(0, 0.25, 2)
    shift = sigmas * rng.normal(0, 0.4, 2)
    offsets = (np.arange(len(image)) - (np.array(center) + shift)[:, None]) / sigmas[:, None]
    along_x, along_y = np.exp(-0.5 * np.minimum(offsets**2, 50)).astype(np.float32)
    added = flux * rng.normal(0.03, 0.1)
    image += np.outer(along_y * np.float32(added / (2 * np.pi * sigmas.prod())), along_x)
    return Glow(added, *shift, *sigmas)


def add_artifact(
    image: Array, center: Position, is_target: bool, fwhm: float, rng: np.random.Generator
) -> None:
    """Perhaps add a cosmic ray or a trail: often at the position itself, or seldom elsewhere."""
    pick, at = rng.random(), (rng.uniform(0, len(image)), rng.uniform(0, len(image)))
    if is_target:
        at = center
    elif np.hypot(at[0] - center[0], at[1] - center[1]) < 8:
        return
    if pick < (0.35 if is_target else 0.06):
        _add_cosmic_ray(image, at, rng)
    elif pick < (0.5 if is_target else 0.07):
        _add_trail(image, at, fwhm, rng)


def add_glare(image: Array, at: Position, flux: float, rng: np.random.Generator) -> None:
    """Perhaps give a bright star a halo and spikes, and saturate it."""
    if flux > 5000 and rng.random() < 0.6:
        _add_spikes(image, at, flux, rng)
    is_inside = 0 <= min(at) <= max(at) <= len(image) - 1
    if (
        is_inside
        and (peak := image[round(at[1]), round(at[0])]) > 500
        and rng.random() < peak / (peak + 3000)
    ):
        _saturate(image, at, rng)


def add_cosmic_rays(image: Array, center: Position, rng: np.random.Generator) -> None:
    """Add the many hits of a single exposure in space, but none on the galaxy's center."""
    for x, y in rng.uniform(0, len(image), (rng.integers(4, 30), 2)).tolist():
        if np.hypot(x - center[0], y - center[1]) > 10:
            _add_cosmic_ray(image, (x, y), rng)


def add_psf_errors(canvas: Canvas, flux: float, fwhm: float, rng: np.random.Generator) -> None:
    """Move a few percent of a central point's light about, as no model of the PSF foresees."""
    x, y = fwhm * rng.uniform(0.4, 1.3) * rng.normal(size=(2, 6))
    moved = flux * 0.02 * rng.random() ** 1.5 * rng.normal(size=6)
    add_blobs(canvas, x, y, moved, np.zeros(6))
    canvas.add_point(-moved.sum())


def _add_cosmic_ray(image: Array, at: Position, rng: np.random.Generator) -> None:
    """Add a hot pixel or a short, sharp track."""
    length = int(rng.choice([1, 1, 2, 3, 5, 9, 16]))
    track = complex(*at) + np.exp(2j * np.pi * rng.random()) * (np.arange(length) - length // 2)
    x, y = (np.clip(np.rint(v).astype(int), 0, len(image) - 2) for v in (track.real, track.imag))
    charge = 8 * 1000 ** rng.random() * rng.uniform(0.4, 1, length)
    thick = rng.random(2) * (rng.random(2) < 0.3)
    for row, column, share in ((0, 0, 1), (0, 1, thick[0]), (1, 0, thick[1]), (1, 1, thick.min())):
        image[y + row, x + column] += share * charge


def _add_trail(image: Array, at: Position, fwhm: float, rng: np.random.Generator) -> None:
    """Add a satellite trail, a diffraction spike or a bad column through a position."""
    angle = float(rng.choice([0, np.pi / 2, rng.uniform(0, np.pi), rng.uniform(0, np.pi)]))
    distance = _distance_from_line(len(image), at, angle)
    sigma = rng.uniform(0.3, 0.6 * fwhm + 0.3)
    image += 2 * 200 ** rng.random() * np.exp(-np.minimum(0.5 * (distance / sigma) ** 2, 30))


def _saturate(image: Array, at: Position, rng: np.random.Generator) -> None:
    """Flatten a bright star's core. Its charge may bleed, and a pipeline may have patched it."""
    column, row = round(at[0]), round(at[1])
    level = max(image[row, column] * 0.9 * 300 ** -(rng.random() ** 1.5), 400)
    span, length = np.sqrt(np.sum(image > level)), rng.integers(2, 14)
    if rng.random() < 0.35:
        # Each row is interpolated across the columns that the charge reached.
        left, right = column + np.array([-1, 1]) * (1 + span * rng.uniform(0.3, 0.6, 2)).astype(int)
        patch = image[max(row - length, 0) : row + int(span) + 1, max(left, 0) : right + 1]
        patch[:] = np.linspace(patch[:, 0], patch[:, -1], patch.shape[1], axis=1)
        return
    if rng.random() < 0.5:
        width = int(0.2 * span)
        image[
            max(row - length, 0) : row + length + 1, max(column - width, 0) : column + width + 1
        ] = level
    is_full = image >= level
    roughness = rng.uniform(0, 0.25) * rng.normal(
        size=len(image) if rng.random() < 0.5 else image.shape
    )
    image[is_full] = (level * np.exp(np.broadcast_to(roughness, image.shape).T))[is_full]


def _add_spikes(image: Array, at: Position, flux: float, rng: np.random.Generator) -> None:
    """Add the scattered light and diffraction spikes of a bright star."""
    axis = np.arange(len(image), dtype=np.float32)
    x, y = axis - float(at[0]), (axis - float(at[1]))[:, None]
    spikes = np.cos(rng.choice([2, 2, 3]) * np.arctan2(y, x) + rng.uniform(0, np.pi)) ** 2
    halo = (1 + (x**2 + y**2) / rng.uniform(3, 8) ** 2) ** -1.5 * (
        1 + rng.uniform(0, 3) * spikes**12
    )
    image += halo * (rng.uniform(0, 0.05) * flux / halo.sum())


def drop_pixels(
    image: Array, center: Position, radius: float, neighbors: Array, rng: np.random.Generator
) -> None:
    """Blank what masks, edges and a tight stamp remove around a galaxy of this radius."""
    size = len(image)
    if rng.random() < 0.2:
        for x, y, extent in neighbors:
            hole = min((2 + extent) * rng.uniform(1, 3), 0.8 * np.hypot(x, y))
            _blank_circle(image, center[0] + x, center[1] + y, hole)
    if rng.random() < 0.15:
        for _ in range(rng.integers(1, 5)):
            place = (3 + radius) * rng.uniform(0.5, 3) * np.exp(2j * np.pi * rng.random())
            hole = abs(place) * rng.uniform(0.1, 0.6)
            _blank_circle(image, center[0] + place.real, center[1] + place.imag, hole)
    if rng.random() < 0.06:
        count = int(image.size * 0.1 * rng.random() ** 3) + 5
        image.flat[rng.integers(image.size, size=count)] = np.nan
    if rng.random() < 0.05:
        column = int(np.clip(center[0] + rng.normal(0, 3 + radius), 0, size - 1))
        (image if rng.random() < 0.5 else image.T)[:, column : column + rng.integers(1, 4)] = np.nan
    if rng.random() < 0.12:
        image[_beyond_line(size, center, 2 + 50 * rng.random() ** 2, rng)] = np.nan
    if rng.random() < 0.25:
        crop(image, center, max(radius * 1.2 * 6 ** rng.random(), rng.uniform(7, 20)))


def crop(image: Array, center: Position, half: float) -> None:
    """Blank all but a square that reaches this far to each side."""
    for axis, middle in zip((image.T, image), center, strict=True):
        axis[: max(int(middle - half), 0)] = axis[int(middle + half) + 1 :] = np.nan


def _blank_circle(image: Array, x: float, y: float, radius: float) -> None:
    axis = np.arange(len(image), dtype=np.float32)
    image[(axis - float(x)) ** 2 + ((axis - float(y)) ** 2)[:, None] < radius**2] = np.nan


def _distance_from_line(size: int, at: Position, angle: float) -> Array:
    axis = np.arange(size)
    along_x, along_y = (axis - at[0]) * np.cos(angle), (axis - at[1]) * np.sin(angle)
    return along_x.astype(np.float32) + along_y.astype(np.float32)[:, None]


def _beyond_line(size: int, center: Position, distance: float, rng: np.random.Generator) -> Array:
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.integers(4) * np.pi / 2
    return _distance_from_line(size, center, angle) > distance
