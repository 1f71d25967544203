"""Transfer learning keeps what it was not taught, and says what it did."""

import numpy as np
import pytest
from helpers import assert_same
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gamornet_astro import BulgeDiskSimulator, GaMorNetClassifier
from gamornet_astro._core.rule import BOUNDARIES, class_indices
from gamornet_astro._models.learner import Labels
from gamornet_astro._training import scoring
from gamornet_astro._training.rehearsal import COORDINATES, LabeledRange, is_right
from gamornet_astro._training.scoring import Answers, Outside


@pytest.fixture(scope="module")
def sample():
    """Faint galaxies with their B/T, and bright ones with theirs."""
    simulator = BulgeDiskSimulator("sdss")
    truth = simulator.sample(1200, seed=5)
    ratio = truth["signal_to_noise"]
    parts = truth[(ratio > 20) & (ratio < 60)][:160], truth[ratio > 400][:60]
    return [(simulator.render(part, seed=6), np.array(part["bulge_to_total"])) for part in parts]


def test_biased_labels_of_faint_galaxies_do_not_bias_bright_ones(sample):
    (faint, truth), (bright, _) = sample
    start, labels = GaMorNetClassifier("sdss"), 0.4 + 0.6 * truth
    learned = start.transfer_learn(
        faint, bulge_to_total=labels, epochs=12, name="mine", progress=False
    )
    record = learned.provenance["transfer"]
    before, after = (record[f"score_{k}"]["bulge_to_total_error"] for k in ("before", "after"))
    assert after < 0.6 * before
    old, new = start.classify(bright), learned.classify(bright)
    assert abs(np.ma.median(new["bulge_to_total"] - old["bulge_to_total"])) < 0.03
    assert new.meta["GMNMODEL"] == "mine"


def test_a_transfer_that_changes_nothing_returns_the_same_single_network(sample, caplog, capsys):
    """The labels are shuffled, and hold no bulge."""
    faint, truth = sample[0]
    start, labels = GaMorNetClassifier("sdss"), np.random.default_rng(1).permutation(truth) * 0.4
    learned = start.transfer_learn(faint, bulge_to_total=labels, epochs=1)
    record = learned.provenance["transfer"]
    assert "no relation to the images" in record["unchanged_because"] in caplog.text
    assert record["score_after"] == record["score_before"]
    assert "before   after  guessing" in capsys.readouterr().out
    learned.save("model.npz")
    assert not any(name.startswith("measuring") for name in np.load("model.npz"))
    old, new = start.classify(faint), GaMorNetClassifier.load("model.npz").classify(faint)
    assert_same(new, old)
    assert (new.meta["GMNMODEL"], new.meta["GMNSUM"]) == (old.meta["GMNMODEL"], old.meta["GMNSUM"])


@pytest.mark.parametrize("name", ["", " ", "mod\u00e8le", "two\nlines", 69 * "x", 7])
def test_a_name_must_fit_a_header(sample, name):
    stamps, truth = sample[0]
    with pytest.raises(ValueError, match="name must be 1 to 68 printable ASCII"):
        GaMorNetClassifier("sdss").transfer_learn(stamps, bulge_to_total=truth, name=name)


def galaxies(rng, count, signal_to_noise):
    values = rng.lognormal(np.log([signal_to_noise, 4, 3]), [0.5, 0.3, 0.02], (count, 3)).T
    return dict(zip(COORDINATES, [*values, rng.random(count)], strict=True))


@given(st.integers(0, 99), st.integers(40, 3000))
def test_the_range_holds_the_labels_kind_and_a_few_strays_do_not_extend_it(seed, count):
    rng = np.random.default_rng(seed)
    labeled = galaxies(rng, count, 20)
    labeled["signal_to_noise"][:5] = [np.nan, 2000, 2000, 2000, 2000]
    labeled_range = LabeledRange(labeled)
    assert labeled_range.remoteness(galaxies(rng, 300, 20)).mean() < 0.05
    assert labeled_range.remoteness(galaxies(rng, 30, 2000)).min() > 0.25


def test_only_answers_that_are_right_are_rehearsed():
    """The scenes are near, far but unsure, far and sure, and a star."""
    value, error = np.full(4, 0.3), np.array([0.05, 0.2, 0.001, 0.2])
    columns = {"bulge_to_total": value, "bulge_to_total_lo": value - error}
    columns["bulge_to_total_hi"] = value + error
    assert is_right(columns, np.array([0.35, 0.7, 0.7, np.nan])).tolist() == [1, 1, 0, 0]


class TestObjection:
    truth = np.random.default_rng(0).random(200)
    is_held_out = np.arange(200) < 50

    def objection(self, before, after, gain=0.5, rise=0.0):
        labels, noise = Labels(class_indices(self.truth, BOUNDARIES), self.truth), self.truth[:50]
        answers = (Answers(np.ones((200, 3)) / 3, values) for values in (before, after))
        outside = Outside(noise, noise + rise + 0.01 * noise[::-1])
        gains = gain + noise - noise.mean()
        return scoring.objection(*answers, labels, self.is_held_out, gains, outside)

    def test_a_better_model_passes(self):
        assert self.objection(self.truth**2, self.truth) is None

    def test_a_fall_in_the_loss_must_be_beyond_chance(self):
        assert "did not fall" in self.objection(self.truth**2, self.truth, gain=0.01)

    def test_a_model_that_only_grew_unsure_is_refused(self):
        assert "no closer" in self.objection(self.truth**2, np.full(200, 0.5))

    def test_a_model_that_is_worse_elsewhere_is_refused(self):
        assert "would rise" in self.objection(self.truth**2, self.truth, rise=0.03)

    def test_guessing_is_the_commonest_class_and_the_median(self):
        labels = Labels(np.array([0, 0, 2]), np.array([0.1, 0.2, 0.8]))
        score = Answers.guessed(labels, 3).score(labels)
        assert_allclose([score["accuracy"], score["bulge_to_total_error"]], [2 / 3, 0.7 / 3])
