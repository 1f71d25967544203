"""Judge two skies by galaxies of known shape, which are laid on blank parts of real frames."""

import numpy as np
from astropy.stats import mad_std
from astropy.table import Table
from photutils.background import Background2D
from scipy import ndimage

from gamornet_astro import BulgeDiskSimulator, Survey

_SIZE = 129


def mesh_sky(image):
    """Return the sources' mask, and the sky as SExtractor's estimator gives it in 256 px boxes."""
    smooth = ndimage.gaussian_filter(np.nan_to_num(image - Background2D(image, 64).background), 1.5)
    mask = ndimage.maximum_filter(smooth > 3.5 * mad_std(smooth[::3, ::3]), 9)
    return mask, Background2D(image, 256, mask=mask, exclude_percentile=80).background


def injected(image, psf, fits, rng):
    """Return stamps of an image with these Sersic profiles added, and the mesh's sky at each."""
    mask, sky = mesh_sky(image)
    half = _SIZE // 2
    is_blank = ~ndimage.maximum_filter(mask | np.isnan(image), 9)[half:-half, half:-half]
    corners = rng.choice(np.argwhere(is_blank), len(fits))
    survey = Survey.get("sdss").replace(psf=psf, cutout_size=_SIZE)
    shape = {
        "r_eff": fits["r_eff"],
        "axis_ratio": fits["axis_ratio"],
        "angle": rng.uniform(0, 180, len(fits)),
    }
    rows = Table({f"{part}_{key}": shape[key] for part in ("bulge", "disk") for key in shape})
    rows["bulge_n"], rows["disk_mag"] = fits["sersic_n"], np.inf
    rows["bulge_mag"] = survey.zero_point - 2.5 * np.log10(fits["flux"])
    models = BulgeDiskSimulator(survey).render(rows, noise=False)
    stamps = [
        model.data + image[y : y + _SIZE, x : x + _SIZE]
        for model, (y, x) in zip(models, corners, strict=True)
    ]
    return stamps, sky[*(corners + half).T]
