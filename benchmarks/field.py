"""How well and how fast classify_field finds galaxies.

It counts the known galaxies and stars of real and simulated frames that get exactly one row, counts
the rows on the disks of real spirals, and times an SDSS frame beside photutils. With --mosaic it
also watches the memory on a large file.
"""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from astropy.convolution import convolve
from astropy.io import fits
from astropy.table import Table
from common import classifier_from, data_folder, parser_for, spirals
from photutils.background import Background2D
from photutils.segmentation import SourceCatalog, SourceFinder, make_2dgaussian_kernel
from scipy.spatial import KDTree
from timing import measure, private_memory

from gamornet_astro import BulgeDiskSimulator, GaMorNetWarning, read_image

MATCH = 4.0  # px


def rows_at(result, known, radius=MATCH):
    """Return how many rows lie within a radius of each known position."""
    tree = KDTree(np.column_stack([result["x"], result["y"]]))
    places = np.column_stack([known["x"], known["y"]])
    return tree.query_ball_point(places, radius, return_length=True)


def galaxies_of(result):
    return result[result["morphology"] != "unclassified"]


def report(what, holds):
    print(f"{what}: {np.sum(holds)} of {len(holds)} ({np.mean(holds):.1%})")


def fitted_galaxies(classifier):
    folder = data_folder() / "fields"
    known, once, classified = Table.read(folder / "fits.csv"), [], []
    for group in known.group_by("file").groups:
        name = str(group["file"][0])
        psf = folder / f"psf-{name.removeprefix('frame-').removesuffix('.bz2')}"
        result = classifier.classify_field(folder / name, psf=psf, progress=False)
        radius = np.maximum(MATCH, group["r_eff"])
        once += list((rows_at(result, group) == 1) & (rows_at(result, group, radius) == 1))
        classified += list(rows_at(galaxies_of(result), group) == 1)
    report("Fitted galaxies with one row, and no other within their radius", once)
    report("Fitted galaxies with one classified row", classified)


def pipeline_objects(classifier, image):
    known = Table.read(data_folder() / "sdss-frame" / "objects.csv")
    result = classifier.classify_field(image)
    bright = known[(known["type"] == "galaxy") & (known["mag_r"] < 20.5)]
    print(f"The SDSS frame has {len(result)} rows, {len(galaxies_of(result))} of them classified")
    report("Its galaxies of r < 20.5 with one row", rows_at(result, bright) == 1)
    report("The same, with one classified row", rows_at(galaxies_of(result), bright) == 1)
    report(
        "Its stars called galaxies",
        rows_at(galaxies_of(result), known[known["type"] == "star"]) > 0,
    )


def spiral_disks(classifier):
    """The stamps' neighbors are masked, so a second row in the middle half is a fragment."""
    counts = []
    for stamp, psf in zip(*spirals()[1:], strict=True):
        result, width = classifier.classify_field(stamp, psf=psf), stamp.shape[0]
        counts += list(rows_at(result, {"x": [width / 2], "y": [width / 2]}, width / 4))
    report("Spirals with one row in the middle half of their stamp", np.equal(counts, 1))


def simulated_fields(classifier):
    simulator, found, strengths = BulgeDiskSimulator("sdss-r"), [], []
    classifier = classifier.replace(survey="sdss-r")
    for seed in range(3):
        image, coords = simulator.render_field(
            simulator.sample(250, seed=seed), size=2000, seed=seed
        )
        known, result = classifier.classify(image, coords), classifier.classify_field(image)
        radius = (known["half_light_radius"] / simulator.survey.pixel_scale).value
        found += list(rows_at(result, known, np.fmax(MATCH, radius / 2)) == 1)
        strengths += list(known["signal_to_noise"])
    for low, high in ((10, 20), (20, np.inf)):
        chosen = (np.array(strengths) >= low) & (np.array(strengths) < high)
        report(f"Simulated galaxies of S/N {low} to {high} with one row", np.array(found)[chosen])


def speed(classifier, image, repeats):
    """Time photutils on a frame that is ready for it, and from the frame as it is given to us."""

    def prepared():
        sky = Background2D(image.data, 64)
        data = image.data - sky.background
        return data, convolve(data, make_2dgaussian_kernel(3.0, size=5)), sky.background_rms_median

    def peer(data, smooth, noise):
        segments = SourceFinder(10)(smooth, 1.5 * noise)
        return SourceCatalog(data, segments, convolved_data=smooth).to_table()

    ready = prepared()
    calls = {
        "classify_field": lambda: classifier.classify_field(image),
        "photutils": lambda: peer(*ready),
        "photutils with its sky and smoothing": lambda: peer(*prepared()),
    }
    times, rows = {name: [] for name in calls}, {}
    for _ in range(repeats + 1):
        for name, call in calls.items():
            began = np.array([time.perf_counter(), time.process_time()])
            rows[name] = len(call())
            times[name].append([time.perf_counter(), time.process_time()] - began)
    ours = np.median(times["classify_field"][1:], axis=0)[0]
    for name, each in times.items():
        elapsed, cpu = np.median(each[1:], axis=0)
        print(
            f"{name}: {rows[name]} rows in {elapsed:.3f} s ({cpu:.3f} s of CPU); "
            f"classify_field takes {ours / elapsed:.2f} of that"
        )


def mosaic(classifier, image, side):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "mosaic.fits"
        copies = [side // length + 1 for length in image.shape]
        fits.writeto(path, np.tile(np.float32(image.data), copies)[:side, :side])
        before, results = private_memory(), []
        seconds, peak = measure(
            lambda: results.append(classifier.classify_field(path, progress=False))
        )
    print(
        f"A mosaic of {side} px ({side**2 * 4 / 2**20:.0f} MB): {len(results[0])} rows in "
        f"{seconds:.1f} s, with {peak - before:.0f} MB more memory"
    )


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--model", help="a model file (default: the shipped one)")
    parser.add_argument("--repeats", type=int, default=5, help="of each timing")
    parser.add_argument("--mosaic", type=int, metavar="SIDE", help="its width in pixels")
    args = parser.parse_args()
    warnings.simplefilter("ignore", GaMorNetWarning)
    classifier = classifier_from(args.model)
    image = read_image(data_folder() / "sdss-frame" / "frame-r-000094-1-0012.fits.bz2")
    fitted_galaxies(classifier)
    pipeline_objects(classifier, image)
    spiral_disks(classifier)
    simulated_fields(classifier)
    speed(classifier, image, args.repeats)
    if args.mosaic:
        mosaic(classifier, image, args.mosaic)


if __name__ == "__main__":
    main()
