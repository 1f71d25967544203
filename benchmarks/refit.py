"""Run imfit again on the real field galaxies, each over its own sky, and score against that.

The stored fits took their sky from a coarse mesh, which is their largest error. This needs pyimfit,
and some minutes.

    GAMORNET_ASTRO_TEST_DATA=... python benchmarks/refit.py
"""

from pathlib import Path

import imfit_peer
import numpy as np
from common import classifier_from, parser_for
from fitting import (
    cut,
    differences,
    field_galaxies,
    fit_fields,
    plain,
    print_differences,
    ring_mean,
)
from structure import classified_fields, counts


def refitted():
    """Return the index, the radius and the axis ratio that imfit finds."""
    labels, files = field_galaxies()
    found = []
    for row in labels:
        stamp = np.nan_to_num(cut(row, files, row["stamp"]) - ring_mean(row, files))
        found.append(imfit_peer.fit(stamp, files[row["file"]][1], "sersic"))
    *_, ellipticity, n, _, radius = np.transpose(found)
    return np.array([n, radius, 1 - ellipticity])


def report(classifier, theirs):
    stored, result = classified_fields(classifier)
    stored.rename_columns(["sersic_n", "r_eff"], ["sersic_index", "sersic_radius"])
    network = plain(result)
    print(f"  {'Less imfit run again: median, median abs.':44}n (dex)        radius (dex)   q")
    print_differences("the stored fits", differences(plain(stored), *theirs))
    print_differences("our fits", differences(fit_fields(classifier)[1], *theirs))
    print_differences("the network", differences(network, *theirs))
    n, radius, _ = theirs
    ratios = (network["sersic_radius"] / radius)[n > 4]
    print(f"  Its radius over imfit's for the {len(ratios)} of n > 4: {np.nanmedian(ratios):.2f}")
    for title, rows in (("n < 2", n < 2), ("n > 2.5", n > 2.5)):
        print(f"  {title}, {counts(network['morphology'][rows])}")


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--model", help="a model file to score instead")
    parser.add_argument("--fits", type=Path, help="a text file that keeps imfit's results")
    args = parser.parse_args()
    theirs = np.loadtxt(args.fits) if args.fits and args.fits.exists() else refitted()
    if args.fits:
        np.savetxt(args.fits, theirs)
    report(classifier_from(args.model), theirs)


if __name__ == "__main__":
    main()
