"""How the B/T of a detailed galaxy is counted, against fits to its rendered pixels."""

import numpy as np
import pytest
from helpers import FWHM, SURVEY, galaxies, stamp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import least_squares
from scipy.special import expit, huber, logit
from scipy.stats import norm

from gamornet_astro import BulgeDiskSimulator
from gamornet_astro._simulation import parameters
from gamornet_astro._simulation.decomposition import Method, fitted_bulge_to_total, fitted_sersic
from gamornet_astro._simulation.defects import Glow
from gamornet_astro._simulation.populations import BASIC


def fitted(table, reach=4.0, weight_slope=0.8, size_stiffness=0.045):
    full = parameters.completed(parameters.from_table(table, None), 25)
    method = Method(*(np.full(len(table), v) for v in (reach, weight_slope, size_stiffness, 0.54)))
    return fitted_bulge_to_total(full, FWHM.value, method)


def fitted_to_pixels(image):
    """Fit an n=4 bulge and an n=1 disk, with the same prior on the ratio of their radii."""

    def misses(p):
        shapes = {"bulge_r_eff": p[3], "bulge_axis_ratio": p[4], "disk_axis_ratio": p[5]}
        model = stamp(p[0], mag=p[1], radius=p[2], noise=False, **shapes).data
        prior = 0.045 * np.sqrt(2 * huber(0.3, np.log(p[3] / p[2] / 0.54)))
        return np.append((model - image) / np.linalg.norm(image), prior)

    bounds = ([0, 18, 1, 0.3, 0.1, 0.1], [1, 21, 30, 30, 1, 1])
    start = [0.3, 19.5, 8, 4, 0.8, 0.6]
    return least_squares(misses, start, bounds=bounds, diff_step=0.01, ftol=1e-4).x[0]


@given(st.floats(0.02, 0.95), st.floats(3, 30), st.floats(0.2, 1), st.floats(-90, 90))
def test_a_plain_galaxy_is_recovered(share, radius, axis_ratio, angle):
    shapes = {"bulge_r_eff": 0.54 * radius, "disk_axis_ratio": axis_ratio, "bulge_angle": angle}
    assert_allclose(fitted(galaxies(share, radius, **shapes)), share, atol=0.005)


@pytest.mark.parametrize(
    "detail",
    [
        {"bulge_n": 1.5, "bulge_r_eff": 1.5},
        {"truncation": 1.2},
        {"truncation": -0.45},
        {"ring_strength": 1.0},
        {"ripple": 0.2, "scene_seed": 2},
        {"tail_fraction": 0.3, "tail_r_eff": 20.0, "tail_axis_ratio": 0.6, "tail_angle": 30.0},
        {"bar_fraction": 0.5, "bar_r_eff": 4.0, "bar_axis_ratio": 0.3, "bar_angle": 30.0},
    ],
)
def test_details_move_the_fit_as_they_move_one_to_pixels(detail):
    """An upturned disk leaves the bulge's radius so loose that the two fits differ by more."""
    change = fitted_to_pixels(stamp(0.25, noise=False, **detail).data) - 0.25
    assert abs(change) > 0.05
    ours = fitted(galaxies(0.25, **detail), weight_slope=1.0)[0] - 0.25
    tolerance = 0.25 if detail.get("truncation", 0) < 0 else 0.15
    assert ours == pytest.approx(change, rel=tolerance, abs=0.03)


@given(st.sampled_from([0, 0.1, 0.5, 0.9, 1]), st.floats(0.05, 20))
def test_the_contrast_scales_the_drawn_ratio_and_keeps_the_total(share, contrast):
    drawn = stamp(share, noise=False, size=41, bulge_contrast=contrast)
    plain = stamp(expit(logit(share) + np.log(contrast)), noise=False, size=41)
    assert drawn.meta["bulge_to_total"] == pytest.approx(share)
    assert_allclose(drawn.data, plain.data, atol=1e-5 * plain.data.max())


def test_a_compact_bulge_stays_compact():
    """The prior on its radius must not make a bulge of a disk with a bright, small center."""
    assert fitted(galaxies(0.35, radius=14.0, bulge_r_eff=1.7))[0] < 0.45


def test_detailed_galaxies_scatter_about_their_fit():
    simulator = BulgeDiskSimulator(SURVEY)
    simulator._population = BASIC
    table = simulator.sample(4000, seed=1)
    is_plain = table["bulge_n"] == 4
    assert 0.29 < is_plain.mean() < 0.35
    assert np.all(table["bulge_contrast"][is_plain] == 1)

    counted = logit(table["bulge_to_total"])
    drawn = expit(counted + np.log(table["bulge_contrast"]))
    scatter = counted - logit(0.1 * drawn + 0.9 * fitted(table, 3.0, 0.7))
    is_merger, is_detailed = table["tail_fraction"] > 0.2, ~is_plain & (drawn > 0.05)
    for part in (drawn < 0.5, drawn > 0.5):
        low, middle, high = np.quantile(scatter[is_detailed & part], [0.16, 0.5, 0.84])
        assert_allclose([middle, (high - low) / 2], [0, 0.29], atol=0.03)
    assert scatter[is_merger].std() > 1.4 * scatter[is_detailed & ~is_merger].std()


def sersic_label(table, glows=()):
    return fitted_sersic(parameters.completed(parameters.from_table(table, None), 25), 3.1, glows)


@pytest.mark.parametrize("share", [0, 0.15, 0.4, 0.7, 1])
def test_the_sersic_label_is_what_a_fit_to_the_pixels_finds(classifier, share):
    label = sersic_label(galaxies(share))
    fit = classifier.fit_profiles(stamp(share, mag=17.5, size=161).data, sky=0)[0]
    assert label["sersic_index"][0] == pytest.approx(fit["sersic_index"], rel=0.08)
    assert label["sersic_radius"][0] == pytest.approx(fit["sersic_radius"].value, rel=0.05)
    assert label["axis_ratio"][0] == pytest.approx(fit["axis_ratio"], abs=0.02)
    assert label["angle"][0] + 90 == pytest.approx(fit["position_angle"].value, abs=1)


def test_the_sersic_label_follows_arms_dust_and_clumps(classifier):
    """It cannot follow them wholly, since it sees their symmetric part at 60 wavevectors."""
    table = galaxies(
        np.full(16, 0.05), mag=17.5, arm_strength=0.7, dust_depth=1.2, clump_fraction=0.15
    )
    table["scene_seed"] = np.arange(len(table))
    fits = classifier.fit_profiles(BulgeDiskSimulator(SURVEY).render(table, seed=1), sky=0)
    for name in ("sersic_index", "axis_ratio"):
        smooth, structured = (
            np.mean(np.abs(np.log(sersic_label(each)[name] / fits[name])))
            for each in (galaxies(0.05), table)
        )
        assert structured < 0.5 * smooth


def test_the_sersic_label_follows_a_glow(classifier):
    image, glow = stamp(0.4, mag=17.5, size=161).data, Glow(150, 0, 0, 20, 20)
    offsets = np.arange(161) - 80
    image += glow.flux * np.outer(*[norm.pdf(offsets, scale=20)] * 2)
    fit = classifier.fit_profiles(image, sky=0)[0]
    bare, label = (sersic_label(galaxies(0.4, mag=17.5), glows) for glows in ([], [glow]))
    assert bare["sersic_radius"][0] < 0.93 * fit["sersic_radius"].value
    assert label["sersic_radius"][0] == pytest.approx(fit["sersic_radius"].value, rel=0.05)


def test_the_sizes_of_faint_galaxies_do_not_tell_their_class():
    table = BulgeDiskSimulator(SURVEY).sample(5000, seed=1)
    faint = table[table["signal_to_noise"] < 24]
    sizes, is_bulge = np.log(faint["half_light_radius"].value), faint["bulge_to_total"] > 0.5
    assert 0.3 < is_bulge.mean() < 0.45
    assert sizes[is_bulge].mean() == pytest.approx(sizes[~is_bulge].mean(), abs=0.2)
