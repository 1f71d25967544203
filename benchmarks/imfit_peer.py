"""Fit a stamp with pyimfit, in the way that a careful user would."""

import astropy.units as u
import numpy as np
import pyimfit
from astropy.convolution import Gaussian2DKernel
from astropy.stats import mad_std
from photutils.segmentation import SourceCatalog, SourceFinder
from scipy import ndimage, signal
from scipy.special import gamma, gammaincinv


def _first_guess(stamp):
    """Return the mask of a stamp's neighbors, and the central galaxy's rough shape."""
    smooth = signal.fftconvolve(stamp, Gaussian2DKernel(1.2).array, "same")
    segments = SourceFinder(8, contrast=0.01)(smooth, 0.8)
    own = segments.data[len(stamp) // 2, len(stamp) // 2]
    others = ndimage.binary_dilation((segments.data > 0) & (segments.data != own), iterations=3)
    source = SourceCatalog(stamp, segments, convolved_data=smooth).select_label(own)
    guess = {
        "x": source.centroid[0] + 1,
        "y": source.centroid[1] + 1,
        "radius": source.semimajor_axis.value,
        "ell": min(source.ellipticity.value, 0.8),
        "angle": source.orientation.to_value(u.deg) - 90,
        "flux": source.segment_flux,
    }
    return others & (segments.data != own), guess


def _sersic(guess, share, factor, n, is_free):
    radius, b = factor * guess["radius"], gammaincinv(2 * n, 0.5)
    area = 2 * np.pi * n * np.exp(b) * b ** (-2 * n) * gamma(2 * n) * (1 - guess["ell"]) * radius**2
    brightness = share * guess["flux"] / area
    part = pyimfit.make_imfit_function("Sersic")
    part.PA.setValue(guess["angle"], [guess["angle"] - 180, guess["angle"] + 180])
    part.ell.setValue(guess["ell"], [0, 0.95])
    part.n.setValue(n, [0.25, 8]) if is_free else part.n.setValue(n, fixed=True)
    part.I_e.setValue(brightness, [0, 1000 * brightness])
    part.r_e.setValue(radius, [0.2, 30 * radius])
    return part


def fit(stamp, psf, profile):
    """Return imfit's parameters for a stamp without sky: by its default solver, on one thread."""
    stamp = stamp / mad_std(stamp)
    mask, guess = _first_guess(stamp)
    model = pyimfit.SimpleModelDescription()
    model.x0.setValue(guess["x"], [guess["x"] - 5, guess["x"] + 5])
    model.y0.setValue(guess["y"], [guess["y"] - 5, guess["y"] + 5])
    if profile == "sersic":
        model.addFunction(_sersic(guess, 1.0, 1.0, 1.5, True))
    else:
        model.addFunction(_sersic(guess, 0.3, 0.5, 4.0, False))
        model.addFunction(_sersic(guess, 0.7, 1.2, 1.0, False))
    fitter = pyimfit.Imfit(model, psf=psf, maxThreads=1)
    return fitter.fit(stamp, error=np.ones_like(stamp), mask=mask).params
