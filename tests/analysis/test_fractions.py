import astropy.units as u
import numpy as np
import pytest
from astropy.table import QTable, Table, vstack
from helpers import FWHM, PSF, SURVEY, galaxies, star
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from released.cases import RELEASED_MODEL

from gamornet_astro import BulgeDiskSimulator, GaMorNetClassifier, GaMorNetWarning, analysis
from gamornet_astro.analysis._evidence import Evidence
from gamornet_astro.analysis._population import cells_about, infer, interval

COUNT = 600


def observed(classifier, shares, mag, seed):
    rng = np.random.default_rng(seed)
    radius = np.exp(rng.uniform(np.log(4), np.log(10), len(shares)))
    truth = galaxies(
        shares, radius, mag, disk_axis_ratio=rng.uniform(0.3, 1, len(shares)),
        bulge_axis_ratio=rng.uniform(0.5, 1, len(shares)),
    )  # fmt: skip
    stamps = BulgeDiskSimulator(SURVEY.replace(psf=PSF)).render(truth, seed=seed)
    result = classifier.classify(stamps, psf=PSF)
    result["true"], result["mag"] = shares, mag * u.mag
    return result


@pytest.fixture(scope="module")
def _sample(classifier):
    """A quarter are bulges. The first half are bright, and the others have S/N near 20."""
    rng = np.random.default_rng(1)
    shares = rng.uniform(0, 0.4, 2 * COUNT) + 0.6 * (np.arange(2 * COUNT) % 4 == 0)
    return observed(classifier, shares, np.repeat([20.0, 22.9], COUNT), 2)


@pytest.fixture
def sample(_sample):
    return _sample.copy()


def ends(row):
    return [row[name] for name in ("fraction", "fraction_lo", "fraction_hi")]


def test_faint_galaxies_give_the_fraction_of_bright_ones(sample):
    bright, faint = analysis.bulge_fraction(sample, by="mag", bins=[19, 21, 24] * u.mag)
    assert bright["fraction"] == pytest.approx(0.25, abs=0.03)
    assert faint["fraction"] == pytest.approx(0.25, abs=0.1)
    averaged = np.mean(sample["p_bulge"][COUNT:] + sample["p_indeterminate"][COUNT:] / 2)
    assert abs(faint["fraction"] - 0.25) < 0.6 * abs(averaged - 0.25)
    assert 0.02 < np.ptp(ends(bright)) < np.ptp(ends(faint))
    assert (bright["low"], faint["median"]) == (19 * u.mag, 22.9 * u.mag)
    assert faint["number"] + faint["n_unclassified"] == COUNT


def test_few_galaxies_give_a_wide_interval_and_none_give_nan(sample):
    assert np.ptp(ends(analysis.bulge_fraction(sample[-3:])[0])) > 0.35
    empty, _ = analysis.bulge_fraction(sample, by="mag", bins=[5, 10, 30])
    assert np.isnan(ends(empty)).all()
    assert empty["number"] == 0
    assert np.isnan(analysis.bulge_fraction(sample[:0])["fraction"]).all()


def test_stars_in_the_table_are_not_taken_for_lost_bulges(classifier, sample):
    stars = classifier.classify(600 * [star()])
    both = vstack([sample[:COUNT], stars], metadata_conflicts="silent")
    row = analysis.bulge_fraction(both)[0]
    assert row["fraction"] == pytest.approx(0.25, abs=0.04)
    assert row["n_unclassified"] >= 600


def test_weights_categories_and_other_boundaries(sample):
    bright = sample[:COUNT]
    weights = np.where(bright["true"] > 0.5, 3e-6, 1e-6)
    assert analysis.bulge_fraction(bright, weights=weights)["fraction"][0] == pytest.approx(
        0.5, abs=0.04
    )
    kinds = analysis.bulge_fraction(bright, by=np.where(bright["true"] > 0.5, "red", "blue"))
    assert list(kinds["value"]) == ["blue", "red"]
    assert_allclose(kinds["fraction"], [0, 1], atol=0.04)
    value, low, high = ends(analysis.bulge_fraction(bright, boundary=0.2)[0])
    assert abs(value - np.mean(bright["true"] > 0.2)) < high - low < 0.13


@pytest.mark.xfail(
    reason="The shipped model reads these B/T 0.035 low: 0.53 for 0.61.", strict=True
)
def test_the_fraction_above_a_low_boundary_is_close(sample):
    bright = sample[:COUNT]
    low = analysis.bulge_fraction(bright, boundary=0.2)["fraction"][0]
    assert low == pytest.approx(np.mean(bright["true"] > 0.2), abs=0.07)


def test_the_distribution_adds_up_and_shows_the_gap(sample):
    edges = [0, 0.2, 0.4, 0.6, 1]
    table = analysis.bulge_to_total_distribution(sample[:COUNT], edges=edges)
    true = np.histogram(sample["true"][:COUNT], edges)[0] / COUNT
    assert table["fraction"].sum() == pytest.approx(1)
    assert_allclose(table["fraction"], true, atol=0.08)
    binned = analysis.bulge_to_total_distribution(
        sample, edges=[0, 0.3, 1], by="mag", bins=[19, 21, 24]
    )
    assert list(binned["bulge_to_total_high"]) == [0.3, 1, 0.3, 1]
    assert len(analysis.plot_bulge_to_total_distribution(binned).get_legend().texts) == 2


@pytest.mark.parametrize("suffix", ["csv", "fits", "ecsv", "parquet"])
def test_a_prefixed_table_from_a_file_gives_the_same(sample, tmp_path, suffix):
    expected = ends(analysis.bulge_fraction(sample)[0])
    sample.remove_column("sky_coord")
    sample.rename_columns(sample.colnames, [f"r_{name}" for name in sample.colnames])
    sample.meta = (
        {f"r_{key}": value for key, value in sample.meta.items()} if suffix != "fits" else {}
    )
    sample.write(tmp_path / f"result.{suffix}")
    found = analysis.bulge_fraction(Table.read(tmp_path / f"result.{suffix}"))[0]
    assert_allclose(ends(found), expected, atol=0.01 if suffix == "csv" else 1e-6)


def test_several_results_need_a_prefix(classifier, field):
    table = classifier.classify({"g": field.image, "r": field.image}, field.coords)
    with pytest.raises(ValueError, match=r"Choose prefix= from \['g_', 'r_'\]"):
        analysis.bulge_fraction(table)
    assert analysis.bulge_fraction(table, prefix="g_")["fraction"][0] == pytest.approx(
        0.5, abs=0.05
    )


def test_another_models_result_is_not_read_with_our_prior(field):
    old = GaMorNetClassifier.load(RELEASED_MODEL).replace(psf=FWHM)
    result = old.classify(field.image, field.coords)
    with pytest.raises(ValueError, match="made by another model"):
        analysis.bulge_fraction(result)
    options = {"color": np.ones(10), "mass": np.full(10, 10.0), "green_valley": "ghosh2020-sdss"}
    with pytest.warns(GaMorNetWarning, match="classes are counted"):
        assert analysis.demographics(result, **options).meta["method"] == "counts"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "nothing"}, "no column 'nothing'"),
        ({"bins": 3}, "bins needs by="),
        ({"by": "mag", "bins": [3, 2]}, "ascending edges"),
        ({"by": "mag", "bins": 10**9}, "1 to 1000 bins"),
        ({"by": [1, 2]}, "a value for each"),
        ({"weights": np.full(2 * COUNT, np.nan)}, "weights must be finite"),
        ({"boundary": 2.5}, "boundary must be a B/T"),
        ({"prefix": "g_"}, "no column 'g_bulge_to_total_lo'"),
    ],
)
def test_bad_arguments_are_named(sample, options, message):
    with pytest.raises(ValueError, match=message):
        analysis.bulge_fraction(sample, **options)


def test_demographics_counts_the_undecided_galaxies_too(sample):
    faint = sample[COUNT:]
    faint["color"], faint["mass"] = np.where(np.arange(COUNT) % 2 == 0, 2.0, 0.5), 10.0
    options = {"color": "color", "mass": "mass", "green_valley": "ghosh2020-candels"}
    table = analysis.demographics(faint, **options)
    counted = analysis.demographics(faint, method="counts", **options)
    totals = [each["number"][each["zone"] == "total"].sum() for each in (table, counted)]
    assert totals[0] == pytest.approx(COUNT, abs=10)
    assert totals[1] < 0.8 * COUNT
    red_disks = table[(table["morphology"] == "disk") & (table["zone"] == "red sequence")][0]
    assert red_disks["percent"] == pytest.approx(100 / 3, abs=10)
    for each in (table, counted):
        assert np.all(
            (each["percent_lo"] <= each["percent"]) & (each["percent"] <= each["percent_hi"])
        )
    assert "±" in analysis.plot_color_mass(faint, **options)[1].get_title()
    rates = -10 - faint["true"]
    assert len(analysis.plot_ssfr(faint, ssfr=rates).collections) == 2


def test_the_plot_shows_each_bins_interval(sample):
    table = analysis.bulge_fraction(sample, by="signal_to_noise", bins=3)
    bars = analysis.plot_bulge_fraction(table).containers[0].lines[2][1].get_segments()
    assert_allclose(np.array(bars)[:, :, 1].T, [table["fraction_lo"], table["fraction_hi"]])
    assert isinstance(table, QTable)


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.floats(0.05, 0.95), st.floats(0.03, 0.25), st.integers(0, 1000))
def test_exact_likelihoods_give_the_true_fraction(true, error, seed):
    rng, edges, count = np.random.default_rng(seed), cells_about(0.5), 4000
    middles = (edges[1:] + edges[:-1]) / 2
    shares = middles[rng.integers(3, size=count) + 7 * (np.arange(count) < true * count)]
    likelihood = np.exp(-0.5 * ((rng.normal(shares, error)[:, None] - middles) / error) ** 2)
    ones = np.ones(count)
    evidence = Evidence(
        likelihood + 1e-30, likelihood * 0 + 1e-3, ones, ones, np.zeros(count, int), 0
    )
    value, low, high = interval(infer(evidence, edges, ones, rng).above(0.5))
    assert abs(value - true) < max(1.5 * (high - low), 0.01)
    assert high - low < 0.2
