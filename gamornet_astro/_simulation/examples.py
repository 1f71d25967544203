"""Labeled scenes to train on."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.labels import POINT_SOURCE_SHARE, Source, Truth
from .._imaging.examples import Example
from .._psf.summary import Summary
from .._rendering.canvas import Canvas
from .._rendering.optics import Optics
from . import defects, populations, scenes, telescopes
from . import parameters as params
from .camera import Camera
from .decomposition import fitted_sersic
from .sampling import ImageProperties
from .structure import add_arcs, add_blobs

_SCENES_PER_TELESCOPE = {False: 32, True: 64}  # basic scenes, and rich ones
_STAMP_SIZES = (140, 140, 140, 140, 108, 83, 83, 64, 48)
_BLENDED = 0.1  # light of neighbors over the galaxy's own, in a Gaussian aperture
_BARE_FWHM_ERROR = 0.1
_STRONG_TAILS, _STRONG_ARCS = 0.15, 0.04  # their light over the galaxy's, for it to be disturbed


class _Telescope(NamedTuple):
    optics: Optics
    summaries: Summary
    stamp_size: int


class _Extras(NamedTuple):
    """What a rich scene may hold beyond a basic one. The defaults add nothing."""

    is_rich: bool = False
    companion: dict[str, float] | None = None
    has_arcs: bool = False
    is_tight: bool = False
    has_cosmic_rays: bool = False
    enlargement: float = 0.0
    knows_sky: bool = False
    is_dimmed: bool = False


def survey_examples(
    camera: Camera,
    population: Any,
    count: int,
    rng: np.random.Generator,
    impostors: bool,
    rich: bool = False,
) -> Iterator[Example]:
    """Yield galaxies exactly as the simulator renders them, and a few stars and blank stamps.

    In ``rich`` scenes some have a point source, and all are labeled with their Sersic profile.
    """
    properties, size = camera.properties, camera.size
    middle = (size - 1) / 2
    rows = _rows(population, properties, count, rng, rich)
    labels = _sersic_labels(rows, properties.fwhm) if rich else [{}] * count
    for row, label in zip(rows, labels, strict=True):
        source = _pick_source(rng, 0.02 * impostors, 0.02 * impostors)
        canvas = scenes.new_canvas(row, camera.optics, size)
        scenes.add_neighbors(canvas, row)
        blended = _add_source(canvas, row, source, properties.fwhm)
        image = canvas.finish() + camera.noise(rng)
        truth = _truth(row, source, blended, size)._replace(**label)
        yield Example(image, middle, middle, camera.summary, truth)


def varied_examples(
    base: ImageProperties, population: Any, count: int, rng: np.random.Generator, rich: bool = False
) -> Iterator[Example]:
    """Yield galaxies, stars and artifacts as random telescopes would show them, flaws and all.

    ``rich`` scenes add point sources, close pairs, arcs, elongated PSFs and more flaws.
    """
    at_once = _SCENES_PER_TELESCOPE[rich]
    for start in range(0, count, at_once):
        kernel = telescopes.random_kernel(rng, rich)
        summaries = telescopes.true_summaries(kernel)
        properties = base._replace(fwhm=summaries.fwhm[0])
        telescope = _Telescope(Optics(kernel), summaries, int(rng.choice(_STAMP_SIZES)))
        rows = _rows(population, properties, min(at_once, count - start), rng, rich)
        for row in rows:
            for name in ("disk_flux", "bulge_flux"):
                row[name] /= properties.noise
        drawn, examples, glows = list(map(dict, rows)), [], []
        for row in drawn:
            extras = _pick_extras(row, rows, rng) if rich else _Extras()
            example, glow = _varied_example(row, telescope, extras, rng)
            examples.append(example)
            glows.append(glow)
        labels = _sersic_labels(drawn, properties.fwhm, glows) if rich else [{}] * len(drawn)
        for example, label in zip(examples, labels, strict=True):
            yield example._replace(truth=example.truth._replace(**label))


def _sersic_labels(
    rows: list[dict[str, float]], fwhm: float, glows: Sequence[defects.Glow] = ()
) -> list[dict[str, Any]]:
    full = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return list(params.rows(fitted_sersic(full, fwhm, glows)))


def _pick_extras(
    row: dict[str, float], others: list[dict[str, float]], rng: np.random.Generator
) -> _Extras:
    lensing = 0.1 * (row["half_light_radius"] > 5) * (1 if row["bulge_to_total"] > 0.6 else 0.1)
    companion, arcs, tight, rays, enlarged, sky, dimmed = (
        rng.random(7) < [0.09, lensing, 0.07, 0.02, 0.05, 0.15, 0.2]
    ).tolist()
    return _Extras(
        is_rich=True,
        companion=others[rng.integers(len(others))] if companion else None,
        has_arcs=arcs,
        is_tight=tight or (arcs and rng.random() < 0.4),
        has_cosmic_rays=rays,
        enlargement=enlarged * rng.uniform(1.5, 3.5),
        knows_sky=sky,
        is_dimmed=dimmed,
    )


def _rows(
    population: Any, properties: ImageProperties, count: int, rng: np.random.Generator, rich: bool
) -> list[dict[str, float]]:
    full = params.completed(
        populations.sample(population, properties, count, rng), properties.zero_point
    )
    full["signal_to_noise"] = params.signal_to_noise(full, properties.fwhm, properties.noise)
    if rich:
        fractions = np.interp(rng.random(count), [0, 0.72, 1], [0.03, 0.6, 0.92])
        is_active = rng.random(count) < POINT_SOURCE_SHARE
        full["point_source_fraction"] = np.where(
            is_active, fractions, full["point_source_fraction"]
        )
    return list(params.rows(full))


def _truth(
    row: dict[str, float], source: Source, is_blended: bool, size: int, arcs: float = 0.0
) -> Truth:
    flux = row["disk_flux"] + row["bulge_flux"]
    disturbance = max(row["tail_fraction"] / _STRONG_TAILS, arcs / _STRONG_ARCS)
    return Truth(
        source,
        row["bulge_to_total"],
        row["half_light_radius"],
        flux,
        row["signal_to_noise"],
        is_blended,
        point_source_fraction=row["point_source_fraction"],
        is_disturbed=np.nan if 0 < disturbance < 1 else disturbance > 0,
        x=(size - 1) / 2 + row["x_offset"],
        y=(size - 1) / 2 + row["y_offset"],
    )


def _pick_source(rng: np.random.Generator, stars: float, nothing: float) -> Source:
    pick = rng.random()
    return (
        Source.STAR if pick < stars else Source.NOTHING if pick < stars + nothing else Source.GALAXY
    )


def _add_source(canvas: Canvas, row: dict[str, float], source: Source, fwhm: float) -> bool:
    """Add the source to a canvas that holds its neighbors. Return whether they blend with it."""
    flux = row["disk_flux"] + row["bulge_flux"]
    sigma = 1.2 * np.hypot(row["half_light_radius"] * (source == Source.GALAXY), fwhm / 2)
    weight_x, weight_y = (
        np.exp(-0.5 * np.minimum(v**2 / float(sigma) ** 2, 50)) for v in (canvas.x, canvas.y)
    )
    blended = bool(weight_y @ canvas.light @ weight_x > _BLENDED * 0.6 * flux)
    if source == Source.GALAXY:
        scenes.add_galaxy(canvas, row)
    elif source == Source.STAR:
        canvas.add_point(flux)
    return blended


def _varied_example(
    row: dict[str, float], telescope: _Telescope, extras: _Extras, rng: np.random.Generator
) -> tuple[Example, defects.Glow]:
    optics, summaries, size = telescope
    fwhm, source = summaries.fwhm[0], _pick_source(rng, stars=0.08, nothing=0.04)
    _widen_population(row, source, fwhm, rng)
    if extras.is_dimmed and source == Source.GALAXY and 12 < row["signal_to_noise"] < 32:
        _rescale(row, 1, 0.45)
    # Some images are as clean as a user's own simulations.
    is_flawed = rng.random() < 0.8
    canvas = scenes.new_canvas(row, optics, size)
    neighbors = scenes.add_neighbors(canvas, row, 7 + fwhm if source == Source.NOTHING else 0)
    blended = _add_source(canvas, row, source, fwhm)
    flux, is_galaxy, arcs = row["disk_flux"] + row["bulge_flux"], source == Source.GALAXY, 0.0
    if is_flawed:
        defects.add_faint_sources(canvas, fwhm, rng)
    point = scenes.point_source_flux(row) if is_galaxy else flux * (source == Source.STAR)
    if is_flawed and extras.is_rich and point:
        defects.add_psf_errors(canvas, point, fwhm, rng)
    if is_galaxy and is_flawed and extras.is_rich and row["arm_strength"] > 0:
        defects.add_lopsidedness(canvas, flux, row["half_light_radius"], rng)
    if is_galaxy and extras.has_arcs:
        arcs, radius = (
            0.012 * 30 ** rng.random(),
            row["half_light_radius"] * 0.3 * 6 ** rng.random(),
        )
        add_arcs(canvas, arcs * flux, float(np.clip(radius, 2.5 * fwhm, 45)), rng)
    star = _add_star_nearby(canvas, row, source, fwhm, rng)
    image = canvas.finish()
    is_pair = is_galaxy and extras.companion is not None
    if is_galaxy and extras.companion is not None:
        image += scenes.draw(_beside(row, extras.companion, fwhm, rng), optics, size)

    center = ((size - 1) / 2 + row["x_offset"], (size - 1) / 2 + row["y_offset"])
    glow = defects.Glow()
    if is_flawed:
        if star is not None:
            defects.add_glare(image, (center[0] + star[0], center[1] + star[1]), star[2], rng)
        if is_galaxy:
            glow = defects.add_glow(image, center, flux, row["half_light_radius"], rng)
        defects.add_artifact(image, center, source == Source.NOTHING, fwhm, rng)
        if extras.has_cosmic_rays:
            defects.add_cosmic_rays(image, center, rng)
        defects.add_noise(image, center, rng, min(extras.enlargement, fwhm))
        defects.add_sky_errors(image, rng)
        defects.drop_pixels(image, center, row["half_light_radius"], neighbors, rng)
    elif source == Source.NOTHING or rng.random() < 0.85:
        image += rng.standard_normal(image.shape, np.float32)
    else:
        row["signal_to_noise"] = np.nan

    if extras.is_tight:
        defects.crop(image, center, max(row["half_light_radius"] * rng.uniform(0.9, 2.4), 10))

    miss = rng.uniform(0, 6 if rng.random() < 0.15 else 1) * np.exp(2j * np.pi * rng.random())
    # The PSF of a star in a real image is never quite that of the model.
    error = 0.04 if source == Source.STAR else 0.02
    psf = telescopes.as_known(summaries, rng, error, _BARE_FWHM_ERROR * extras.is_rich)
    truth = _truth(row, source, blended, size, arcs)
    example = Example(image, center[0] + miss.real, center[1] + miss.imag, psf, truth)
    if not extras.is_rich:
        return example, glow
    if is_pair:
        truth = truth._replace(is_blended=True, is_disturbed=True)
        # Pairs are far more common here than in the sky, and must not blur what a lone galaxy
        # teaches. A few keep their labels, so that a pair's intervals are wide.
        truth = truth if rng.random() < 0.2 else truth._replace(bulge_to_total=np.nan)
    psf.elongation = psf.elongation + rng.normal(0, 0.008 * rng.random(), 2)
    sky = 0.1 * rng.random() * rng.normal() if extras.knows_sky else np.nan
    return example._replace(truth=truth, sky=sky), glow


def _beside(
    row: dict[str, float], other: dict[str, float], fwhm: float, rng: np.random.Generator
) -> dict[str, float]:
    """Return another galaxy, scaled and moved so that it merges with the first."""
    other, radius = other | {"n_neighbors": 0, "point_source_fraction": 0}, row["half_light_radius"]
    _rescale(other, max(radius * rng.lognormal(-0.1, 0.45), 1) / other["half_light_radius"], 1)
    wanted = (row["disk_flux"] + row["bulge_flux"]) * 0.2 ** (rng.random() ** 1.4)
    _rescale(other, 1, wanted / (other["disk_flux"] + other["bulge_flux"]))
    distance = min(max(radius, 0.9 * fwhm) * 0.45 * 4.5 ** rng.random(), 30)
    place = distance * np.exp(2j * np.pi * rng.random())
    return other | {"x_offset": place.real, "y_offset": place.imag}


def _widen_population(
    row: dict[str, float], source: Source, fwhm: float, rng: np.random.Generator
) -> None:
    """Reach beyond the population, to all that a catalog may point at."""
    if source != Source.GALAXY:
        quantile = rng.random()
        wanted = np.exp(np.interp(quantile, [0, 0.5, 0.85, 1], np.log([5, 60, 3000, 3e5])))
        _rescale(row, 1, wanted * 1.77 * fwhm / (row["disk_flux"] + row["bulge_flux"]))
        row["half_light_radius"] = 0.0
    elif row["half_light_radius"] > 15 and rng.random() < 0.13:
        # Galaxies too large for the views teach the network to ask for binning.
        growth = 1.5 * 5 ** rng.random()
        _rescale(row, growth, growth ** rng.uniform(0, 1))
    elif row["signal_to_noise"] < 30 and rng.random() < 0.15:
        _rescale(row, 1, 0.4)


def _rescale(row: dict[str, float], size: float, signal_to_noise: float) -> None:
    for name in (name for name in row if name.endswith(("_r_eff", "light_radius"))):
        row[name] *= size
    row["signal_to_noise"] *= signal_to_noise
    for name in ("disk_flux", "bulge_flux"):
        row[name] *= size * signal_to_noise


def _add_star_nearby(
    canvas: Canvas, row: dict[str, float], source: Source, fwhm: float, rng: np.random.Generator
) -> tuple[float, float, float] | None:
    """Perhaps add a star's companion, or a bright star whose wings reach the position.

    Return the (x, y, flux) of the star that may glare, if there is one.
    """
    flux, pick = row["disk_flux"] + row["bulge_flux"], rng.random()
    if source == Source.STAR:
        if pick < 0.15:
            place = fwhm * rng.uniform(1.2, 4) * np.exp(2j * np.pi * rng.random(1))
            add_blobs(
                canvas, place.real, place.imag, flux * 10 ** rng.uniform(-1.3, 0.8, 1), np.zeros(1)
            )
        return 0.0, 0.0, flux
    if pick > (0.2 if source == Source.NOTHING else 0.01):
        return None
    nearest = 8 + 2 * fwhm + 2 * row["half_light_radius"]
    place = (nearest + rng.uniform(0, 25)) * np.exp(2j * np.pi * rng.random(1))
    bright = fwhm**2 * 10 ** rng.uniform(3, 5.3, 1)
    add_blobs(canvas, place.real, place.imag, bright, np.zeros(1))
    return place.real[0], place.imag[0], bright[0]
