"""What galaxies have beyond a smooth profile: arms, patches, dust, clumps, tails and arcs."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from .._core.jit import jit
from .._core.types import Array
from .._rendering.canvas import Canvas, Ellipse
from .._rendering.profiles import Profile

# Structure is drawn face-on, on a square grid in units of the half-light radius.
_CELLS, _HALF_WIDTH = 88, 3.3
_AXIS = np.linspace(-_HALF_WIDTH, _HALF_WIDTH, _CELLS, dtype=np.float32)
_RADIUS = np.hypot(_AXIS, _AXIS[:, None])
_LOG_RADIUS, _AZIMUTH = np.log(_RADIUS), np.arctan2(_AXIS[:, None], _AXIS)
_TAPER = np.clip((_HALF_WIDTH - _RADIUS) / 0.6, 0, 1)
_RING_RADII = np.linspace(0, 1.5 * _HALF_WIDTH, 256)
_RING_INDEX = np.rint(_RADIUS / _RING_RADII[1]).astype(np.intp)
_TEXTURE_SIZE = 512
_WIDEST_SHEET = 280  # px

#: The Sersic index whose light lies at about the radii of a tidal tail's.
TAIL_INDEX = 0.5
_TAIL_RADII = np.linspace(0.2, 2.2, 24)  # in half-light radii


class Sheet(NamedTuple):
    """Light to draw structure on, and its pixels' offsets: a `Canvas` without a telescope."""

    light: Array
    x: Array
    y: Array

    @classmethod
    def around(cls, radius: float) -> "Sheet":
        """Return an empty one with room for the arms of a disk of this half-light radius."""
        half = min(math.ceil(_HALF_WIDTH * radius) + 2, _WIDEST_SHEET // 2)
        axis = np.arange(-half, half + 1, dtype=np.float32)
        return cls(np.zeros((len(axis), len(axis)), np.float32), axis, axis)


@cache
def _textures() -> list[Array]:
    """Return fixed random fields of unit variance, fine to coarse, to cut patches from."""
    white = np.random.default_rng(0).standard_normal((3, _TEXTURE_SIZE, _TEXTURE_SIZE), np.float32)
    fields = [gaussian_filter(w, s, mode="wrap") for w, s in zip(white, (1, 2, 4), strict=True)]
    return [field / field.std() for field in fields]


def _patch(rng: np.random.Generator) -> Array:
    row, column = rng.integers(_TEXTURE_SIZE - _CELLS, size=2)
    return _textures()[rng.integers(3)][row : row + _CELLS, column : column + _CELLS]


def _spiral(strength: float, rng: np.random.Generator) -> Array:
    """Return the logarithm of the contrast of arms, their patchiness and lopsidedness."""
    count = (1, 2, 2, 2, 2, 3, 3, 4)[rng.integers(8)]
    winding = math.copysign(1 / math.tan(math.radians(rng.uniform(10, 40))), rng.random() - 0.5)
    start, phase, lean, lopsided, patchy = rng.random(5).tolist()
    # Inside this radius the arms are straight, as a weak bar is.
    unwound = math.log(0.05 + 0.9 * rng.random() ** 2)
    wave = (
        count * (_AZIMUTH - winding * np.maximum(_LOG_RADIUS, unwound))
        + 2 * math.pi * phase
        + 0.4 * _patch(rng)
    )
    pattern = np.cos(wave) + lopsided**3 * np.cos(_AZIMUTH + 2 * math.pi * lean)
    pattern += 0.6 * patchy * _patch(rng)
    return strength * pattern * np.minimum(_RADIUS / (0.15 + 0.8 * start), 1) ** 2


def _dust(depth: float, axis_ratio: float, rng: np.random.Generator) -> Array:
    """Return an optical depth: a lane on the near side, the straighter the more edge-on."""
    offset, width = rng.uniform(-0.7, 0.7), rng.uniform(0.12, 0.4)
    lane = np.exp(-0.5 * ((_AXIS[:, None] - offset) / width) ** 2 - 0.2 * _AXIS**2)
    patches = np.maximum(_patch(rng), 0) * np.exp(-_RADIUS)
    return depth * ((1 - axis_ratio) ** 2 * lane + 0.5 * patches)


def add_pattern(
    canvas: Canvas | Sheet,
    profile: Profile,
    flux: float,
    shape: Ellipse,
    arms: float,
    dust: float,
    rng: np.random.Generator,
) -> float:
    """Move a disk's light into arms and out of dust. Return the small net flux added."""
    contrast = np.exp(_spiral(arms, rng) - _dust(dust, shape.axis_ratio, rng))
    smooth = profile(_RING_RADII).astype(np.float32)[_RING_INDEX] * _TAPER
    change = smooth * (contrast * (smooth.sum() / (smooth * contrast).sum()) - 1)
    change *= np.float32(flux / (shape.radius**2 * shape.axis_ratio))
    return _add_projected(canvas.light, canvas.x, canvas.y, change, *shape)


def add_clumps(
    canvas: Canvas | Sheet, flux: float, shape: Ellipse, rng: np.random.Generator
) -> None:
    """Add star-forming clumps that follow the disk's light, but for its very center."""
    count = int(rng.integers(2, 40))
    places = _projected(shape, rng.gamma(3.0, 0.37, count), rng.uniform(0, 2 * np.pi, count))
    fluxes = rng.lognormal(0, 0.8, count)
    sigmas = shape.radius * rng.uniform(0.01, 0.09, count)
    add_blobs(canvas, places.real, places.imag, fluxes * (flux / fluxes.sum()), sigmas)


def add_tails(canvas: Canvas, flux: float, shape: Ellipse, rng: np.random.Generator) -> None:
    """Add a curved tidal tail, a fainter one across from it, and perhaps a second nucleus."""
    starts = rng.uniform(0, 2 * np.pi) + np.array([[0], [rng.normal(np.pi, 0.6)]])
    azimuths = starts + rng.normal(0, 0.8) * rng.uniform(0.3, 1.5, (2, 1)) * _TAIL_RADII
    places = _projected(shape, _TAIL_RADII, azimuths).ravel()
    fluxes = _TAIL_RADII * 2 ** -(_TAIL_RADII**2) * rng.lognormal(0, 0.4, azimuths.shape)
    fluxes[1] *= rng.random()
    sigmas = shape.radius * 0.04 * 5 ** rng.random((2, 1)) * (0.7 + _TAIL_RADII)
    if rng.random() < 0.3:
        nucleus = 0, rng.integers(len(_TAIL_RADII) // 3)
        fluxes[nucleus] += fluxes.sum() * rng.uniform(0.15, 0.8)
        sigmas[nucleus] *= 0.5
    fluxes *= flux / fluxes.sum()
    add_blobs(canvas, places.real, places.imag, fluxes.ravel(), sigmas.ravel())


def add_arcs(canvas: Canvas, flux: float, radius: float, rng: np.random.Generator) -> None:
    """Add a clumpy source, lensed by an isothermal sphere of this Einstein radius and a shear."""
    columns, rows = (np.abs(axis) < 2.2 * radius for axis in (canvas.x, canvas.y))
    places = (canvas.x[columns] + 1j * canvas.y[rows, None]) / np.float32(radius)
    turns = np.exp(2j * np.pi * rng.random(2)).tolist()
    shear, middle = 0.15 * rng.random() * turns[0], 0.6 * rng.random() ** 1.5 * turns[1]
    behind = places * (1 - 1 / (np.abs(places) + 0.02)) - shear * places.conj() - middle
    size, light = 0.03 * 8 ** rng.random(), np.zeros(places.shape, np.float32)
    for part in range(rng.integers(1, 4)):
        offset, scale = (part > 0) * size * complex(*rng.normal(size=2)), size / (1 + 2 * part)
        scale = max(scale, 0.4 / radius)
        light += np.exp(-np.minimum(np.abs(behind - offset) / scale, 30)) * rng.uniform(0.5, 2)
    canvas.light[np.ix_(rows, columns)] += light * (flux / light.sum())


def _projected(shape: Ellipse, radii: Array, azimuths: Array) -> Array:
    """Return x + iy of places in an inclined plane, given in units of its half-light radius."""
    places = radii * (np.cos(azimuths) + 1j * shape.axis_ratio * np.sin(azimuths))
    return places * (shape.radius * np.exp(1j * shape.angle))


def add_blobs(canvas: Canvas | Sheet, x: Array, y: Array, fluxes: Array, sigmas: Array) -> None:
    """Add round Gaussians at offsets from the galaxy. A sigma of 0 is a star."""
    _add_gaussians(canvas.light, x - canvas.x[0], y - canvas.y[0], fluxes, sigmas)


@jit
def _add_gaussians(image: Array, x: Array, y: Array, fluxes: Array, sigmas: Array) -> None:
    for k in range(len(x)):
        half, sigma = int(3.5 * sigmas[k] + 0.5), sigmas[k] if sigmas[k] > 0.3 else 0.3
        left, bottom = math.floor(x[k] + 0.5) - half, math.floor(y[k] + 0.5) - half
        along, sum_x, sum_y = np.empty((2, 2 * half + 1)), 0.0, 0.0
        for i in range(2 * half + 1):
            dx, dy = (left + i - x[k]) / sigma, (bottom + i - y[k]) / sigma
            along[0, i], along[1, i] = math.exp(-0.5 * dx * dx), math.exp(-0.5 * dy * dy)
            sum_x += along[0, i]
            sum_y += along[1, i]
        for j in range(max(0, bottom), min(len(image), bottom + 2 * half + 1)):
            weight = along[1, j - bottom] * fluxes[k] / (sum_x * sum_y)
            for i in range(max(0, left), min(len(image), left + 2 * half + 1)):
                image[j, i] += weight * along[0, i - left]


@jit
def _add_projected(
    image: Array, x: Array, y: Array, plane: Array, radius: float, axis_ratio: float, angle: float
) -> float:
    """Add a face-on map as seen inclined, by bilinear interpolation. Return the sum added."""
    middle = (_CELLS - 1) / 2
    cos = math.cos(angle) * middle / (_HALF_WIDTH * radius)
    sin = math.sin(angle) * middle / (_HALF_WIDTH * radius)
    reach = _HALF_WIDTH * radius
    total = 0.0
    # The pixels' offsets ascend in steps of 1.
    for j in range(max(0, int(-reach - y[0])), min(len(y), int(reach - y[0]) + 2)):
        for i in range(max(0, int(-reach - x[0])), min(len(x), int(reach - x[0]) + 2)):
            p = middle + cos * x[i] + sin * y[j]
            q = middle + (cos * y[j] - sin * x[i]) / axis_ratio
            if 0 <= p < _CELLS - 1 and 0 <= q < _CELLS - 1:
                a, b = int(p), int(q)
                lower = plane[b, a] + (p - a) * (plane[b, a + 1] - plane[b, a])
                upper = plane[b + 1, a] + (p - a) * (plane[b + 1, a + 1] - plane[b + 1, a])
                value = lower + (q - b) * (upper - lower)
                image[j, i] += value
                total += value
    return total
