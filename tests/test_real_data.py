"""Real survey files, found through GAMORNET_ASTRO_TEST_DATA."""

import astropy.units as u
import galsim
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.nddata import Cutout2D
from astropy.stats import mad_std
from astropy.table import Table
from helpers import flags, galaxies
from regions import PixCoord
from scipy import ndimage
from scipy.stats import spearmanr

from gamornet_astro import BulgeDiskSimulator, Flag, GaMorNetClassifier, analysis, read_image


@pytest.mark.parametrize("index", range(5))
def test_the_authors_galfit_simulations_as_well_as_galsim(real_data, index):
    row = Table.read(real_data / "galfit-sims/parameters.csv")[index]
    psf = galsim.Gaussian(sigma=1.29, flux=0.68) + galsim.Gaussian(sigma=2.88, flux=0.32)
    ours = theirs = row["sky"]
    for part, n in (("disk", 1), ("bulge", 4)):  # They have different centers.
        mag, radius, ratio, angle, x, y = (
            row[f"{part}_{name}"]
            for name in ("mag", "r_eff_pix", "axis_ratio", "angle_deg", "x", "y")
        )
        shape = {f"{part}_r_eff": radius, f"{part}_axis_ratio": ratio, f"{part}_angle": angle}
        table = galaxies(part == "bulge", mag=mag, x_offset=x - 83, y_offset=y - 83, **shape)
        ours = ours + BulgeDiskSimulator("ghosh2020-sdss").render(table, noise=False)[0].data
        profile = galsim.Sersic(
            n, half_light_radius=radius * ratio**0.5, flux=10 ** (0.4 * (25.11 - mag))
        )
        scene = galsim.Convolve(profile.shear(q=ratio, beta=angle * galsim.degrees), psf)
        theirs = theirs + scene.drawImage(nx=167, ny=167, scale=1, offset=(x - 83, y - 83)).array
    data = fits.getdata(real_data / "galfit-sims" / row["file"])
    chi_squares = [np.mean((data - model) ** 2) / 0.016**2 for model in (ours, theirs)]
    print("Reduced chi-square, ours and GalSim's:", chi_squares)
    assert chi_squares[0] < 1.02 * chi_squares[1]


def test_the_tutorial_galaxies(real_data):
    paths = sorted((real_data / "gamornet-examples").glob("*.fits"))
    assert list(GaMorNetClassifier("sdss").classify(paths)["morphology"]) == ["disk", "bulge"]


def test_an_sdss_frame(real_data):
    folder, classifier = real_data / "sdss-frame", GaMorNetClassifier("sdss")
    objects, classes = Table.read(folder / "objects.csv"), []
    is_bright = (objects["type"] == "galaxy") & (objects["mag_r"] < 19)
    for band in "gr":
        image = read_image(folder / f"frame-{band}-000094-1-0012.fits.bz2")
        table = classifier.add_columns(objects, image)
        own = classifier.add_columns(
            objects[:1], image, psf=fits.getdata(folder / f"psf-{band}-000094-1-0012.fits")
        )
        assert u.allclose(table["psf_fwhm"], own["psf_fwhm"], rtol=0.05)
        assert np.mean(table["morphology"][objects["type"] == "star"] == "unclassified") >= 0.95
        assert np.mean(table["morphology"][is_bright] == "unclassified") <= 0.1
        classes.append(table["morphology"][is_bright])
    assert {"disk", "bulge"} not in [set(pair) for pair in zip(*classes, strict=True)]


@pytest.fixture(scope="module")
def spirals(real_data):
    """Our result and Simard's B/T."""
    labels = Table.read(real_data / "sdss-spirals/labels.csv")
    paths = [real_data / "sdss-spirals" / name for name in labels["file"]]
    result = GaMorNetClassifier().classify(paths, psf=[fits.getdata(path, "PSF") for path in paths])
    return result, labels["bulge_to_total_r"]


@pytest.fixture(scope="module")
def classes(real_data, spirals):
    """Our classes and the labels, for each real galaxy that is labeled disk or bulge."""
    found = list(spirals[0]["morphology"])
    zoo, candels = (Table.read(real_data / name / "labels.csv") for name in ("sdss-zoo", "candels"))
    candels = candels[candels["full_coverage"] == "True"]
    for name, survey, table in (("sdss-zoo", "sdss-r", zoo), ("candels", "candels", candels)):
        for row in table:
            image = read_image(real_data / name / row["file"])
            position = SkyCoord(row["ra"], row["dec"], unit="deg")
            cutout = Cutout2D(image.data, position, 2 * max(image.shape), wcs=image.wcs)
            found.append(GaMorNetClassifier(survey).classify([cutout])["morphology"][0])
    labels = np.concatenate(
        [
            analysis.classes_from_bulge_to_total(spirals[1]),
            [{"spiral": "disk", "elliptical": "bulge"}.get(name, "") for name in zoo["galaxy_zoo"]],
            analysis.classes_from_sersic_index(candels["sersic_n"]),
        ]
    )
    decided = np.isin(labels, ["disk", "bulge"])
    return np.array(found)[decided], labels[decided]


def test_spirals_follow_simard(spirals):
    ours, theirs = spirals[0]["bulge_to_total"].filled(), spirals[1]
    assert spearmanr(ours, theirs)[0] >= 0.75
    assert np.median(np.abs(ours - theirs)) <= 0.04
    assert np.mean(np.abs(ours - theirs) <= 0.1) >= 0.86


def test_real_galaxies_get_their_class(classes):
    found, labels = classes
    assert np.mean(found == labels) >= 0.84
    assert np.mean(found[labels == "bulge"] == "bulge") >= 0.7


def test_few_get_the_opposite_class(classes):
    found, labels = classes
    assert np.mean(np.isin(found, ["disk", "bulge"]) & (found != labels)) <= 0.01


def test_candels_galaxies_are_found_despite_their_headers(real_data):
    for row in Table.read(real_data / "candels/labels.csv"):
        result = GaMorNetClassifier("candels").classify(
            real_data / "candels" / row["file"], SkyCoord(row["ra"], row["dec"], unit="deg")
        )
        assert not flags(result[0]) & (Flag.OFF_IMAGE | Flag.NOT_DETECTED)


def test_every_archive_file_gives_a_table_or_a_choice(real_data):
    choices = {"legacysurvey_multi_hdu.fits": {"hdu": 3}, "hsc_5band_cube.fits": {"plane": 2}}
    paths = list((real_data / "archives").iterdir())
    assert len(paths) >= 9
    assert choices.keys() <= {path.name for path in paths}
    for path in paths:
        choice = choices.get(path.name, {})
        if choice:
            with pytest.raises(ValueError, match=f"Choose one with {next(iter(choice))}="):
                read_image(path)
        image = read_image(path, **choice)
        center = image.wcs.pixel_to_world(image.shape[1] / 2, image.shape[0] / 2)
        result = GaMorNetClassifier(psf=3 * u.pix).classify(image, center)
        assert (
            PixCoord(result["x"][0], result["y"][0]).separation(
                PixCoord(image.shape[1] / 2, image.shape[0] / 2)
            )
            < 0.01
        )


@pytest.mark.parametrize(
    ("name", "color", "mass", "to_classes", "label"),
    [
        ("sdss", "u_r", "logMstar", analysis.classes_from_bulge_to_total, "BT_r"),
        ("candels", "U_V", "lmass", analysis.classes_from_sersic_index, "n"),
    ],
)
def test_disks_are_bluer_than_bulges(real_data, name, color, mass, to_classes, label):
    table = Table.read(real_data / f"catalogues/{name}-colour-mass.csv")
    percent = analysis.demographics(
        table, color=color, mass=mass, morphology=to_classes(table[label]), green_valley="fit"
    )["percent"]
    assert percent[0] > 1.5 * percent[4]
    assert percent[6] > 1.5 * percent[2]


def test_saturated_stars_are_not_galaxies(real_data):
    image = read_image(real_data / "sdss-frame" / "frame-r-000094-1-0012.fits.bz2")
    smooth = ndimage.uniform_filter(image.data, 5)
    labels, count = ndimage.label(smooth > 500 * mad_std(image.data))
    places = np.array(ndimage.maximum_position(smooth, labels, range(1, count + 1)))[:, ::-1]
    result = GaMorNetClassifier().classify(image, places)
    assert len(result) > 5
    assert set(result["morphology"]) == {"unclassified"}
