"""Measure what transfer learning gains, and whether it does harm.

GAMORNET_ASTRO_TEST_DATA=... python benchmarks/transfer.py [PART ...] [--model FILE]

harm:      faint real galaxies with poor labels, and then the error on bright spirals (1 minute)
simulated: the gain of a Table 1 model from realistic galaxies; it ignores --model (15 minutes)
real:      cross-validation on the labeled SDSS galaxies (a few minutes)
"""

import numpy as np
from astropy.table import Table, vstack
from common import (
    classifier_from,
    data_folder,
    located,
    most_probable,
    parser_for,
    spirals,
    zoo_classes,
)
from protocol import MODELS
from real_galaxies import report
from regions import PixCoord

from gamornet_astro import BulgeDiskSimulator, GaMorNetClassifier, analysis, read_image, read_psf
from gamornet_astro._simulation.populations import BASIC
from gamornet_astro._training.scoring import summary

FOLDS = 5
PARTS = {"harm", "simulated", "real"}


def from_poor_labels(start, seeds, compare):
    """Learn the SDSS pipeline's fracdev as B/T. For faint galaxies it is mostly 0 or 1."""
    folder = data_folder() / "sdss-frame"
    objects = Table.read(folder / "objects.csv")
    faint = objects[objects["type"] == "galaxy"]
    frame = read_image(folder / "frame-r-000094-1-0012.fits.bz2")
    options = {"psf": read_psf(folder / "psf-r-000094-1-0012.fits"), "progress": False}
    labels, stamps, psfs = spirals()

    def error(classifier):
        found = classifier.classify(stamps, psf=psfs)["bulge_to_total"]
        return np.ma.median(np.abs(found - labels["bulge_to_total_r"]))

    print(f"From {len(faint)} faint galaxies labeled by fracdev; median B/T error of the spirals:")
    print(f"  {'before':26} {error(start):.3f}")
    for rehearse, seed in [(False, 0)] * compare + [(True, seed) for seed in range(seeds)]:
        learned = start.transfer_learn(
            frame,
            PixCoord(faint["x"], faint["y"]),
            bulge_to_total=faint["fracdev_r"],
            rehearse=rehearse,
            seed=seed,
            **options,
        )
        record = learned.provenance["transfer"]
        before, after = (record[f"score_{k}"]["bulge_to_total_error"] for k in ("before", "after"))
        print(
            f"  {f'rehearse={rehearse}, seed {seed}':26} {error(learned):.3f}; mean error on the "
            f"held-out labels {before:.3f} to {after:.3f}, kept epoch {record['best_epoch']}"
        )
    print(summary(record))


def from_table_1(count, compare):
    start = GaMorNetClassifier.load(MODELS / "ghosh2020-candels.npz")
    simulator = BulgeDiskSimulator(start.survey)
    simulator._population = BASIC  # which no release changes, so that the figures compare
    truth = simulator.sample(count, seed=25)
    labeled, others = truth[: count // 4], truth[count // 4 :]
    stamps = simulator.render(labeled, seed=75)
    print(
        f"From the Table 1 CANDELS model, with {len(labeled):,} realistic galaxies; errors on the "
        f"other {len(others):,}:"
    )
    models = {"before": start}
    for kind in ("bulge_to_total", "morphology"):
        for rehearse in (True, False) if compare else (True,):
            models[f"{kind} labels, rehearse={rehearse}"] = start.transfer_learn(
                stamps, rehearse=rehearse, progress=False, **{kind: labeled[kind]}
            )
    results = {name: [] for name in models}
    for first in range(0, len(others), 2000):
        stamps = simulator.render(others[first : first + 2000], seed=75)
        for name, classifier in models.items():
            results[name].append(classifier.classify(stamps, progress=False))
    for name, parts in results.items():
        result, history = vstack(parts), models[name].history
        wrong = np.mean(most_probable(result) != others["morphology"])
        error = np.ma.median(np.abs(result["bulge_to_total"] - others["bulge_to_total"]))
        epochs = "" if name == "before" else f", {len(history) - 1} epochs"
        print(f"  {name:38} class wrong {wrong:.1%}, median B/T error {error:.3f}{epochs}")


def cross_validated(classifier, stamps, psfs, **labels):
    """Classify each galaxy with a model that learned from the other folds."""
    ((kind, values),) = labels.items()
    order = np.argsort(values, kind="stable")  # Dealt in turn, so that each fold has each class.
    parts, changed = [], 0
    for fold in range(FOLDS):
        held_out = order[fold::FOLDS]
        rest = np.setdiff1d(order, held_out)
        options = {kind: values[rest], "psf": [psfs[i] for i in rest], "progress": False}
        learned = classifier.transfer_learn([stamps[i] for i in rest], **options)
        changed += learned.provenance["transfer"]["best_epoch"] > 0
        parts.append(
            learned.classify([stamps[i] for i in held_out], psf=[psfs[i] for i in held_out])
        )
        parts[-1]["row"] = held_out
    print(f"  The weights changed in {changed} of {FOLDS} folds.")
    result = vstack(parts, metadata_conflicts="silent")
    result.sort("row")
    return result


def on_real_galaxies(classifier):
    labels, stamps, psfs = spirals()
    zoo, cutouts = located("sdss-zoo")
    simard = np.asarray(labels["bulge_to_total_r"])
    classes = np.append(analysis.classes_from_bulge_to_total(simard), zoo_classes(zoo))
    stamps = [np.ma.array(stamp.data, mask=stamp.mask) for stamp in stamps]
    # Centered, since only a Cutout2D knows where its galaxy is.
    stamps += [centered(cutout) for cutout in cutouts]
    psfs += [classifier.survey.psf] * len(zoo)
    print(f"On the real SDSS sets, by {FOLDS}-fold cross-validation with class labels:")
    before = classifier.classify(stamps, psf=psfs)
    after = cross_validated(classifier, stamps, psfs, morphology=classes)
    for name, result in (("before", before), ("after", after)):
        report(f"  {name}", np.asarray(result["morphology"]), classes)
        print(
            f"{'':14} median B/T error of the spirals "
            f"{np.ma.median(np.abs(result['bulge_to_total'][: len(simard)] - simard)):.3f}"
        )


def centered(cutout):
    x, y = np.round(cutout.input_position_cutout).astype(int)
    half = min(x, y, cutout.shape[1] - 1 - x, cutout.shape[0] - 1 - y)
    return cutout.data[y - half : y + half + 1, x - half : x + half + 1]


def main():
    parser = parser_for(__doc__)
    parser.add_argument(
        "--count",
        type=int,
        default=28_800,
        help="realistic galaxies; a quarter is the paper's 7,200",
    )
    parser.add_argument("--model", help="a model file, in place of the shipped one")
    parser.add_argument("parts", nargs="*", default=["harm"], help="default: harm; or all")
    parser.add_argument("--seeds", type=int, default=1, help="how often to repeat the harm test")
    parser.add_argument("--compare", action="store_true", help="also learn with rehearse=False")
    args = parser.parse_args()
    classifier = classifier_from(args.model).replace(survey="sdss-r")
    parts = PARTS if "all" in args.parts else set(args.parts)
    if unknown := parts - PARTS:
        parser.error(f"unknown part {unknown.pop()!r}")
    if "harm" in parts:
        from_poor_labels(classifier, args.seeds, args.compare)
    if "real" in parts:
        on_real_galaxies(classifier)
    if "simulated" in parts:
        from_table_1(args.count, args.compare)


if __name__ == "__main__":
    main()
