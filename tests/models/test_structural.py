import astropy.units as u
import numpy as np
import pytest
from astropy.nddata import CCDData
from astropy.table import QTable
from helpers import FWHM, PSF, SURVEY, flags, galaxies, stamp, star, tan_wcs
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from released.cases import RELEASED_MODEL
from scipy.special import expit, softmax

from gamornet_astro import BulgeDiskSimulator, Flag, GaMorNetClassifier
from gamornet_astro._core.columns import STRUCTURE, with_interval
from gamornet_astro._models.compact import posterior
from gamornet_astro._models.compact.outputs import Mixture

WITH_INTERVALS = (
    *("half_light_radius", "total_flux", "sersic_index", "sersic_radius"),
    *("axis_ratio", "position_angle", "point_source_fraction"),
)


def sersic(n, radius=7.0, axis_ratio=0.5, angle=30.0, **columns):
    shape = {"bulge_r_eff": radius, "bulge_axis_ratio": axis_ratio, "bulge_angle": angle}
    return stamp(1.0, bulge_n=n, **shape | columns)


def turn(first, second):
    return (np.asarray(first) - second + 90) % 180 - 90


@pytest.mark.parametrize("n", [0.7, 1, 2, 4])
def test_a_sersic_profile_is_recovered(classifier, n):
    image = sersic(n, x_offset=0.3, y_offset=-0.4, psf=PSF)
    row = classifier.classify(image.data, psf=PSF, structure=True)[0]
    assert row["sersic_index"] == pytest.approx(n, rel=0.15)
    assert row["sersic_radius"].to_value(u.pix) == pytest.approx(7, rel=0.1)
    assert row["axis_ratio"] == pytest.approx(0.5, abs=0.04)
    assert row["position_angle"].to_value(u.deg) == pytest.approx(120, abs=3)
    assert (row["x_center"], row["y_center"]) == pytest.approx((50.3, 49.6), abs=0.15)
    assert row["point_source_fraction"] == 0
    assert not flags(row)


def test_structure_is_opt_in_and_changes_no_other_column(classifier, field):
    result = classifier.classify(field.image, field.coords, structure=True)
    assert set(result.colnames) - set(field.result.colnames) == set(STRUCTURE)
    for name in with_interval("bulge_to_total", "half_light_radius", "total_flux"):
        assert np.array_equal(result[name], field.result[name])
    for name in WITH_INTERVALS:
        value, low, high = (result[each] for each in with_interval(name))
        assert np.all((low <= value) & (value <= high)), name


def test_flips_and_transposes_turn_the_angle_and_the_center(classifier):
    image = sersic(1.5, angle=20.0, x_offset=0.4, y_offset=0.2).data
    images = [image, image[:, ::-1], image[::-1], image.T, np.rot90(image)]
    result = classifier.classify(images, structure=True)
    first = result["position_angle"].value[0]
    expected = [first, -first, -first, 90 - first, first + 90]
    assert_allclose(turn(result["position_angle"].value, expected), 0, atol=0.1)
    x, y = result["x_center"] - 50, result["y_center"] - 50
    assert_allclose(x, [x[0], -x[0], x[0], y[0], y[0]], atol=0.01)
    assert_allclose(y, [y[0], y[0], -y[0], x[0], -x[0]], atol=0.01)


@pytest.mark.parametrize("rotation", [0, 35, 160])
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_angle_runs_from_north_through_east(classifier, rotation, mirrored):
    wcs = tan_wcs((101, 101), angle=rotation)
    wcs.wcs.cd = wcs.wcs.cd * [-1 if mirrored else 1, 1]
    along = wcs.pixel_to_world(50 + np.cos(np.radians(30)), 50 + np.sin(np.radians(30)))
    expected = wcs.pixel_to_world(50, 50).position_angle(along).deg
    row = classifier.classify(CCDData(sersic(1).data, wcs=wcs, unit="adu"), structure=True)[0]
    assert abs(turn(row["position_angle"].value, expected)) < 3


def test_a_binned_galaxy_is_measured_in_the_images_pixels(classifier):
    image = sersic(1, radius=50.0, size=501, mag=16.0).data
    row = classifier.classify(image, structure=True)[0]
    assert row["sersic_radius"].value == pytest.approx(50, rel=0.08)
    assert (row["x_center"], row["y_center"]) == pytest.approx((250, 250), abs=1)


def test_an_elongated_psf_is_not_taken_for_the_galaxys_shape(classifier):
    y, x = np.mgrid[-20:21, -20:21]
    psf = (1 + (x / 4.2) ** 2 + (y / 2.8) ** 2) ** -3.5
    image = sersic(1, radius=3.0, axis_ratio=1.0, psf=psf, mag=20.0)
    assert classifier.classify(image, psf=psf, structure=True)["axis_ratio"][0] > 0.88


def test_a_nucleus_is_measured_and_its_host_described(classifier):
    shares = np.array([0.2, 0.4, 0.7])
    truth = galaxies(np.full(3, 0.05), point_source_fraction=shares)
    stamps = BulgeDiskSimulator(SURVEY.replace(psf=PSF)).render(truth, seed=1)
    classifier = classifier.replace(psf=PSF)
    result = classifier.classify(stamps, agn=True, structure=True)
    assert list(result["morphology"]) == 3 * ["disk"]
    assert_allclose(result["point_source_fraction"], shares, atol=0.05)
    assert_allclose(result["total_flux"].value, 10 ** (0.4 * (25 - 19.5)), rtol=0.15)
    default = classifier.classify(stamps)
    assert all(Flag.POINT_SOURCE in flags(row) for row in default)
    assert "bulge" not in default["morphology"]


def test_agn_may_be_given_for_each_galaxy(classifier, field):
    marks = np.arange(10) < 3
    every = classifier.classify(field.image, field.coords, agn=True)
    some = classifier.add_columns(QTable([field.coords]), field.image, agn=marks)
    expected = np.where(marks, every["bulge_to_total"], field.result["bulge_to_total"])
    assert_allclose(some["bulge_to_total"], expected, atol=1e-5)
    for bad, error in (("yes", TypeError), (0.3, TypeError), ([True, False], ValueError)):
        with pytest.raises(error, match="agn must be"):
            classifier.classify(field.image, field.coords, agn=bad)


def test_intervals_reach_pure_disks_and_bulges_and_keep_to_the_range_of_n(classifier):
    stamps = [stamp(0, mag=17.5, disk_n=0.3).data, stamp(1, mag=17.5, bulge_n=8).data]
    disk, bulge = classifier.classify(stamps, structure=True)
    assert (disk["bulge_to_total_lo"], bulge["bulge_to_total_hi"]) == (0, 1)
    assert 0.3 <= disk["sersic_index_lo"] < 0.6
    assert 6 < bulge["sersic_index_hi"] <= 8


def test_a_star_is_no_host(classifier):
    assert Flag.UNRESOLVED in flags(classifier.classify(star(), agn=True)[0])


def test_a_double_nucleus_is_flagged(classifier):
    first = stamp(0.6, x_offset=-2.5).data
    pair = first + stamp(0.6, mag=19.9, x_offset=3.0, y_offset=2.0, noise=False).data
    alone, merged = classifier.classify([first, pair])
    assert Flag.DISTURBED in flags(merged)
    assert Flag.DISTURBED not in flags(alone)


def test_rows_without_a_galaxy_have_no_structure(classifier):
    blank = np.random.default_rng(1).normal(size=(101, 101))
    result = classifier.classify([blank, star().data, np.full((9, 9), np.nan)], structure=True)
    assert all(np.isnan(result[name]).all() for name in STRUCTURE)
    assert set(STRUCTURE) < set(classifier.classify([], structure=True).colnames)


def test_the_released_model_names_what_it_lacks():
    old = GaMorNetClassifier.load(RELEASED_MODEL).replace(psf=FWHM)
    with pytest.raises(ValueError, match="'compact' network gives no sersic_index"):
        old.classify(stamp(0.1), structure=True)
    with pytest.raises(ValueError, match="cannot allow for a nucleus"):
        old.classify(stamp(0.1), agn=True)
    with pytest.raises(ValueError, match="does not record its prior"):
        old.prior()


def test_the_prior_favors_bulges_among_compact_galaxies(classifier):
    compact, large = (classifier.prior(size=size, signal_to_noise=15) for size in (0.4, 4))
    assert compact["probability"].sum() == pytest.approx(1)
    assert compact["probability"][10:].sum() > large["probability"][10:].sum()
    assert np.all(compact["screened"] > large["screened"])


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 2**32 - 1), st.floats(0.02, 0.98))
def test_a_mixture_has_each_level_below_its_quantile(seed, level):
    rng = np.random.default_rng(seed)
    mixture = Mixture(*rng.normal([[[0]], [[0]], [[-1]]], [[[2]], [[2]], [[0.7]]], (3, 5, 6)))
    found = posterior.quantiles(mixture, np.array([[level]])).T
    below = expit((np.log(found / (1 - found)) - mixture.locations) / np.exp(mixture.log_scales))
    assert_allclose(np.sum(softmax(mixture.log_weights, axis=1) * below, axis=1), level, atol=1e-4)
