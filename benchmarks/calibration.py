"""Check the shipped model's errors and calibration on simulated galaxies.

The first sample is drawn by GalSim, with PSF families that training never used. The second is
the "realistic" population.

    python benchmarks/calibration.py
"""

import galsim
import numpy as np
from common import classifier_from, classify_simulated, parser_for

from gamornet_astro import BulgeDiskSimulator, evaluate


def unseen_psf(rng):
    fwhm, kind = np.exp(rng.uniform(np.log(1.5), np.log(6))), rng.integers(3)
    if kind == 0:
        psf = galsim.Kolmogorov(fwhm=fwhm)
    elif kind == 1:
        psf = galsim.VonKarman(lam=700, r0=0.15, L0=float(rng.choice([10, 30]))).dilate(fwhm / 0.72)
    else:
        aberrations = dict(zip(("defocus", "coma1", "astig1"), rng.normal(0, 0.04, 3), strict=True))
        psf = galsim.OpticalPSF(lam_over_diam=fwhm, obscuration=0.3, nstruts=4, **aberrations)
    return psf.shear(g=rng.uniform(0, 0.04), beta=rng.uniform(0, 180) * galsim.degrees)


def galsim_sample(count, rng):
    """Return stamps of n=1 + n=4 galaxies with flat B/T, their PSF images, and their B/T."""
    stamps, psfs, shares = [], [], rng.uniform(0, 1, count)
    for i, share in enumerate(shares):
        if i % 40 == 0:
            star = unseen_psf(rng).drawImage(nx=195, ny=195, scale=1 / 3)
            psf = galsim.InterpolatedImage(star)
            psf_image = psf.drawImage(nx=51, ny=51, scale=1).array
        radius, angle = np.exp(rng.uniform(np.log(3), np.log(18))), rng.uniform(0, 180)
        parts = []
        for profile, flux, size, ratio, turn in (
            (galsim.Exponential, 1 - share, radius, rng.uniform(0.3, 1), 0),
            (
                galsim.DeVaucouleurs,
                share,
                radius * rng.uniform(0.15, 0.8),
                rng.uniform(0.5, 1),
                rng.uniform(-15, 15),
            ),
        ):
            round_part = profile(half_light_radius=size * np.sqrt(ratio), flux=flux)
            parts.append(round_part.shear(q=ratio, beta=(angle + turn) * galsim.degrees))
        galaxy = galsim.Convolve(galsim.Add(parts), psf)
        model = galaxy.drawImage(nx=129, ny=129, scale=1, offset=rng.uniform(-0.5, 0.5, 2)).array
        # S/N as GalSim defines it: that of a matched filter.
        noise = np.linalg.norm(model) / np.exp(rng.uniform(np.log(30), np.log(1000)))
        stamps.append(model + rng.normal(0, noise, model.shape))
        psfs.append(psf_image)
    return stamps, psfs, shares


def report_bulge_to_total(result, truth):
    scored = ~result["bulge_to_total"].mask
    result, truth = result[scored], np.asarray(truth)[scored]
    inside = (truth >= result["bulge_to_total_lo"]) & (truth <= result["bulge_to_total_hi"])
    error = np.median(np.abs(result["bulge_to_total"].filled() - truth))
    print(
        f"  {scored.sum()} of {len(scored)} scored: median B/T error {error:.3f}, 68% interval "
        f"covers {inside.mean():.1%}"
    )


def report_probabilities(result, truth):
    """Print the expected calibration error: the mean gap in ten bins of probability."""
    scored = ~result["p_disk"].mask
    for name in ("disk", "indeterminate", "bulge"):
        stated, actual = result[f"p_{name}"].filled()[scored], (truth["morphology"] == name)[scored]
        bins = np.minimum((10 * stated).astype(int), 9)
        gaps, counts = np.abs(np.bincount(bins, stated - actual)), np.bincount(bins)
        worst = np.max(gaps[counts >= 300] / counts[counts >= 300])
        print(
            f"  p_{name}: mean calibration gap {100 * gaps.sum() / counts.sum():.1f} points, "
            f"worst bin {100 * worst:.1f}"
        )


def report_realistic(classifier, survey, count):
    simulator = BulgeDiskSimulator(survey)
    truth = simulator.sample(count, seed=314)
    result = classify_simulated(classifier, simulator, truth, 159, psf=simulator.survey.psf)
    print(f"The realistic population in {simulator.survey.name}:")
    report_bulge_to_total(result, truth["bulge_to_total"])
    report_probabilities(result, truth)
    mergers = truth["tail_fraction"] > 0.2
    print("  with over a fifth of the light in tidal tails:", end="")
    report_bulge_to_total(result[mergers], truth["bulge_to_total"][mergers])
    bright = truth["signal_to_noise"] > 100
    radius = (
        result["half_light_radius"]
        / simulator.survey.pixel_scale
        / truth["half_light_radius"].value
    )
    for name, ratio in (("radius", radius), ("flux", result["total_flux"] / truth["total_flux"])):
        print(
            f"  median {name} error at S/N > 100: "
            f"{np.nanmedian(np.abs(ratio[bright].to_value('') - 1)):.1%}"
        )
    for low, high in ((10, 30), (30, 100), (100, 300), (300, 4000)):
        rows = (truth["signal_to_noise"] >= low) & (truth["signal_to_noise"] < high)
        scores = evaluate(result[rows], truth[rows])
        error = np.abs(result["bulge_to_total"] - truth["bulge_to_total"])
        print(
            f"  S/N {low}-{high}: {rows.sum()} galaxies, B/T error "
            f"{np.ma.median(error[rows]):.3f}, precision "
            f"{scores.disk_precision:.1%} (disk) {scores.bulge_precision:.1%} (bulge), "
            "indeterminate "
            f"{scores.indeterminate_fraction:.1%}, of which unclassified "
            f"{scores.unclassified_fraction:.1%}"
        )


def report_sersic(classifier, count):
    """Classify single Sersic profiles, which is how many catalogs describe galaxies."""
    print("Single Sersic profiles in candels, of radius 3 to 14 px and magnitude 20 to 22.5:")
    shapes = {"bulge_r_eff": (3, 14), "bulge_mag": (20, 22.5), "bulge_axis_ratio": (0.4, 1)}
    for n in (1, 1.5, 2, 2.5, 3, 4, 6):
        population = shapes | {"disk_mag": np.inf, "bulge_n": n}
        simulator = BulgeDiskSimulator("candels", population=population)
        truth = simulator.sample(count, seed=979)
        result = classify_simulated(classifier, simulator, truth, 323, psf=simulator.survey.psf)
        print(
            f"  n = {n}: median B/T {np.ma.median(result['bulge_to_total']):.2f}, "
            f"{class_shares(result)}"
        )


def class_shares(result):
    found = result["morphology"]
    return f"{np.mean(found == 'disk'):.0%} disk, {np.mean(found == 'bulge'):.0%} bulge"


def report_nuclei(classifier, count):
    """Add a point source, as of an AGN, to late-type disks."""
    simulator = BulgeDiskSimulator("sdss")
    truth = simulator.sample(count, seed=265)
    truth = truth[(truth["bulge_to_total"] < 0.2) & (truth["signal_to_noise"] > 100)]
    hosts = np.array(simulator.render(truth, seed=358))
    truth["disk_mag"].value[:], truth["bulge_mag"] = np.inf, truth["total_mag"]
    truth["nucleus_fraction"] = 1.0
    truth.remove_columns(["bar_fraction", "envelope_fraction", "tail_fraction", "n_neighbors"])
    points = np.array(simulator.render(truth, noise=False))
    print(f"{len(truth)} disks of B/T < 0.2 and S/N > 100, with a nucleus of a share of the light:")
    for share in (0, 0.05, 0.1, 0.2, 0.4):
        stamps = hosts + points * share / (1 - share)
        print(f"  {share}: {class_shares(classifier.classify(stamps, psf=simulator.survey.psf))}")


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--model", help="a model file to score instead")
    parser.add_argument(
        "--count", type=int, default=20_000, help="realistic galaxies; GalSim draws a tenth as many"
    )
    args = parser.parse_args()
    classifier = classifier_from(args.model)
    stamps, psfs, shares = galsim_sample(args.count // 10, np.random.default_rng(271))
    print("GalSim galaxies through Kolmogorov, von Karman and aberrated optical PSFs:")
    result = classifier.classify(stamps, psf=psfs)
    report_bulge_to_total(result, shares)
    offsets = result["bulge_to_total"] - shares
    fifths = (np.ma.median(offsets[(5 * shares).astype(int) == i]) for i in range(5))
    print("  median offset in each fifth of true B/T:", *(f"{offset:+.3f}" for offset in fifths))
    for survey in ("sdss", "candels"):
        report_realistic(classifier, survey, args.count)
    report_sersic(classifier, args.count // 100)
    report_nuclei(classifier, args.count // 10)


if __name__ == "__main__":
    main()
