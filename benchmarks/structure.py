"""Score the classes, structure, AGN hosts and flags on real galaxies that imfit has fitted.

GAMORNET_ASTRO_TEST_DATA=... python benchmarks/structure.py
"""

import numpy as np
from astropy.io import fits
from astropy.table import Table, vstack
from common import classifier_from, data_folder, field_stamps, fields, parser_for
from regions import PixCoord
from scipy import ndimage

from gamornet_astro import Flag, read_image

CLASSES = ("disk", "indeterminate", "bulge", "unclassified")


def counts(found):
    return f"{len(found)}: " + ", ".join(f"{np.sum(found == name)} {name}" for name in CLASSES)


def has(result, flag):
    return np.asarray(result["morphology_flags"] & int(flag) != 0)


def values(result, name):
    return np.array(result[name], float)


def classified_fields(classifier):
    """Return imfit's stored fits of the field galaxies, and our result for them."""
    fitted = vstack([rows for *_, rows in fields()])
    result = vstack(
        [
            classifier.classify(image, PixCoord(rows["x"], rows["y"]), psf=psf, structure=True)
            for image, psf, rows in fields()
        ],
        metadata_conflicts="silent",
    )
    return fitted, result


def report_fields(classifier):
    fitted, result = classified_fields(classifier)
    n = fitted["sersic_n"]
    print("Field galaxies against imfit")
    print(f"  n < 2, {counts(result['morphology'][n < 2])}")
    print(f"  n > 2.5, {counts(result['morphology'][n > 2.5])}")
    is_elongated = fitted["axis_ratio"] < 0.8
    for name, reference in (
        ("sersic_index", n),
        ("sersic_radius", fitted["r_eff"]),
        ("axis_ratio", fitted["axis_ratio"]),
        ("position_angle", fitted["angle"] - 90),
    ):
        found, rows = values(result, name), slice(None)
        if name == "position_angle":
            reference, rows = found + (reference - found + 90) % 180 - 90, is_elongated
        misses = np.log10(found / reference) if "sersic" in name else found - reference
        inside = (values(result, f"{name}_lo") <= reference) & (
            reference <= values(result, f"{name}_hi")
        )
        print(
            f"  {name}: median difference {np.nanmedian(np.abs(misses[rows])):.3f}, offset "
            f"{np.nanmedian(misses[rows]):+.3f}, interval holds {np.mean(inside[rows]):.0%}"
        )
    ratios = (values(result, "sersic_radius") / fitted["r_eff"])[n > 4]
    print(
        f"  Sersic radius over imfit's for the {len(ratios)} of n > 4: {np.nanmedian(ratios):.2f}"
    )
    misses = np.hypot(result["x_center"] - fitted["x"], result["y_center"] - fitted["y"])
    print(f"  center: median difference {np.nanmedian(misses):.2f} px")
    flags = (Flag.POINT_SOURCE, Flag.DISTURBED, Flag.BLENDED)
    print("  " + ", ".join(f"{flag.name} {has(result, flag).sum()}" for flag in flags))
    return fitted, result


def report_ellipticals(classifier):
    folder = data_folder() / "hst-ellipticals"
    labels = Table.read(folder / "labels.csv")
    paths = [folder / name for name in labels["file"]]
    result = classifier.classify(
        [read_image(path) for path in paths],
        PixCoord(labels["x"], labels["y"]),
        psf=[fits.getdata(path, "PSF") for path in paths],
    )
    print(f"HST early types, {counts(result['morphology'])}")
    flags = (Flag.POINT_SOURCE, Flag.DISTURBED)
    print("  " + ", ".join(f"{flag.name} {has(result, flag).sum()}" for flag in flags))
    return labels, result


def report_real_agn(classifier):
    folder = data_folder() / "hsc-agn"
    labels = Table.read(folder / "labels.csv")
    arguments = (
        [folder / name for name in labels["file"]],
        PixCoord(*labels["x_peak", "y_peak"].columns.values()),
    )
    psfs = [fits.getdata(folder / name) for name in labels["psf"]]
    result = classifier.classify(*arguments, psf=psfs, agn=True, structure=True)
    flagged = has(classifier.classify(*arguments, psf=psfs), Flag.POINT_SOURCE | Flag.UNRESOLVED)
    print(f"HSC AGN: by default {flagged.sum()} of {len(labels)} are POINT_SOURCE or UNRESOLVED")
    for name, published in (("point_source_fraction", "ps_fraction"), ("sersic_index", "host_n")):
        print(f"  {name}:", *(f"{a:.2f}" for a in values(result, name)))
        print("  published:".ljust(len(name) + 3), *(f"{a:.2f}" for a in labels[published]))


def moved(image, start, end, shape):
    """Return an image of this shape that has the (x, y) ``start`` of another at ``end``."""
    offset = np.subtract(start, end)[::-1]
    return ndimage.affine_transform(np.nan_to_num(image), np.eye(2), offset, shape, order=5)


def report_added_nuclei(classifier, rng, repeats=3):
    fitted, stamps, places, psfs = field_stamps()
    rows = np.repeat(np.flatnonzero(fitted["snr"] > 75), repeats)
    stamps, places, psfs = stamps[rows], places[rows], [psfs[i] for i in rows]
    before = np.array(classifier.classify(stamps, places, psf=psfs)["morphology"])
    shares = rng.uniform(0.2, 0.6, len(rows))
    for stamp, place, psf, flux in zip(
        stamps, places, psfs, fitted["flux"][rows] * shares / (1 - shares), strict=True
    ):
        stamp += flux * moved(psf / psf.sum(), (np.array(psf.shape) - 1) / 2, place, stamp.shape)
    told = classifier.classify(stamps, places, psf=psfs, agn=True, structure=True)
    after = np.array(told["morphology"])
    is_decided, was_decided = (np.isin(each, ["disk", "bulge"]) for each in (after, before))
    error = np.nan_to_num(np.abs(values(told, "point_source_fraction") - shares), nan=1)
    print(f"{len(rows) // repeats} field galaxies, each {repeats} times with 20-60% in a nucleus")
    print(
        f"  agn=True: {is_decided.mean():.0%} decided, of which "
        f"{np.mean((after == before)[is_decided]):.0%} keep their class "
        f"({np.mean((after == before)[is_decided & was_decided]):.0%} of those that had one); "
        f"median error of the fraction {np.median(error):.3f}"
    )
    for name in ("disk", "bulge"):
        print(f"    {name}s, {counts(after[before == name])}")
    default = classifier.classify(stamps, places, psf=psfs)
    is_flagged, disks = has(default, Flag.POINT_SOURCE), before == "disk"
    is_fooled = (default["morphology"] == "bulge") & ~is_flagged
    print(
        f"  by default: {is_flagged[disks].mean():.0%} of the disks are flagged, and "
        f"{is_fooled[disks].mean():.0%} become unflagged bulges"
    )


def report_pairs(classifier, rng):
    """Lay another galaxy of the same field, of 0.3 to 1 times the flux, within one radius."""
    fitted, stamps, places, psfs = field_stamps()
    pairs, separations = stamps.copy(), rng.uniform(0.5, 1, len(stamps)) * fitted["r_eff"]
    for i, row in enumerate(fitted):
        others = np.flatnonzero((fitted["file"] == row["file"]) & (np.arange(len(fitted)) != i))
        ratios = np.log(fitted["flux"][others] / row["flux"] / rng.uniform(0.3, 1))
        j, angle = others[np.argmin(np.abs(ratios))], rng.uniform(0, 2 * np.pi)
        place = places[i] + separations[i] * np.array([np.cos(angle), np.sin(angle)])
        other = stamps[j] - np.nanmedian(stamps[j])
        pairs[i] += moved(other, places[j], place, other.shape)
    result = classifier.classify(pairs, places, psf=psfs)
    is_marked = has(result, Flag.DISTURBED | Flag.BLENDED)
    is_resolved = separations > values(result, "psf_fwhm")
    print(
        f"{len(pairs)} pairs 0.5 to 1 radius apart: DISTURBED or BLENDED marks "
        f"{is_marked.mean():.0%}; {is_marked[is_resolved].mean():.0%} of the {is_resolved.sum()} "
        f"more than a FWHM apart, and {is_marked[~is_resolved].mean():.0%} of the others"
    )


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--model", help="a model file to score instead")
    classifier = classifier_from(parser.parse_args().model)
    report_fields(classifier)
    report_ellipticals(classifier)
    report_real_agn(classifier)
    report_added_nuclei(classifier, np.random.default_rng(1))
    report_pairs(classifier, np.random.default_rng(2))


if __name__ == "__main__":
    main()
