"""Check fit_profiles against imfit, GalSim and published fits, and time it beside pyimfit.

The parts are:
  fields     imfit's stored Sersic fits of real galaxies, and what explains the differences
  sky        the fits' own sky and a mesh like the stored fits', on galaxies added to the frames
  speed      CPU time on the same stamps as pyimfit, which needs `pip install pyimfit`
  simulated  errors and the coverage of intervals on GalSim galaxies
  agn        point-source fractions beside the published ones
  spirals    B/T beside Simard et al. 2011 (only if named)
"""

import time
from functools import cache

import fitting_simulated as simulated
import fitting_sky
import numpy as np
from astropy.io import fits
from astropy.nddata import extract_array
from astropy.stats import mad_std, sigma_clipped_stats
from astropy.table import Table, vstack
from common import classifier_from, data_folder, parser_for, spirals
from regions import PixCoord
from scipy import fft
from threadpoolctl import threadpool_limits

from gamornet_astro import FitFlag, analysis, read_image

_QUIETLY = {"workers": 1, "progress": False}


def plain(table):
    """Return a result's columns as bare arrays, with NaN where there is no value."""
    return {name: np.array(table[name]) for name in table.colnames if name != "sky_coord"}


def flag_counts(flags):
    counts = ((flag.name, np.count_nonzero(flags & int(flag))) for flag in FitFlag)
    return ", ".join(f"{count} {name}" for name, count in counts if count) or "no flags"


@cache
def field_galaxies():
    """Return imfit's fits, and each file's image and PSF."""
    folder = data_folder() / "fields"
    labels, files = Table.read(folder / "fits.csv").group_by("file"), {}
    for name in labels.groups.keys["file"]:
        psf = folder / f"psf-{name.removeprefix('frame-').removesuffix('.bz2')}"
        image = read_image(folder / name)
        image.wcs = None  # so that lengths come in pixels
        files[name] = image, fits.getdata(psf).astype(float)
    return labels, files


def fit_fields(classifier, sky=None, change_psf=None):
    labels, files = field_galaxies()
    parts = []
    for name, (image, psf) in files.items():
        rows = labels["file"] == name
        options = {"psf": change_psf(psf) if change_psf else psf}
        if sky is not None:
            options |= {"sky": sky[rows], "check_psf": False}
        positions = PixCoord(labels["x"][rows], labels["y"][rows])
        parts.append(classifier.fit_profiles(image, positions, **options, **_QUIETLY))
    columns = [plain(part) for part in parts]
    return parts, {name: np.concatenate([part[name] for part in columns]) for name in columns[0]}


def differences(ours, n, radius, axis_ratio):
    ratios = ours["sersic_index"] / np.array(n), ours["sersic_radius"] / np.array(radius)
    return np.array([*np.log10(ratios), ours["axis_ratio"] - np.array(axis_ratio)])


def print_differences(title, values):
    cells = (f"{np.nanmedian(each):+.3f} {np.nanmedian(np.abs(each)):.3f}" for each in values)
    print(f"  {title:44}" + "   ".join(cells))


def with_second_pixel(psf):
    """Blur a PSF by a pixel. imfit sums its model over pixels before it applies the PSF."""
    response = np.outer(*(np.sinc(fft.fftfreq(size)) for size in psf.shape))
    return fft.ifft2(fft.fft2(psf) * response).real


def fields(classifier, args):
    labels, files = field_galaxies()
    theirs = labels["sersic_n"], labels["r_eff"], labels["axis_ratio"]
    parts, ours = fit_fields(classifier)
    found = differences(ours, *theirs)
    failed = ours["fit_flags"] & int(FitFlag.NOT_FITTED | FitFlag.NOT_CONVERGED)
    print(f"{len(labels)} real galaxies: {np.mean(failed == 0):.1%} converge;", end=" ")
    print(flag_counts(ours["fit_flags"]))
    print(f"  {'Ours less imfit: median, median absolute':44}n (dex)        radius (dex)   q")
    print_differences("image, positions and PSF only", found)

    # The stored fits do not record their sky. Find the one at which our flux equals theirs.
    noise = {name: mad_std(image.data[::5, ::5]) for name, (image, _) in files.items()}
    noise = np.array([noise[name] for name in labels["file"]])
    fluxes = [
        np.log(fit_fields(classifier, ours["sky"] - step * noise)[1]["total_flux"] / labels["flux"])
        for step in (0, 0.1)
    ]
    offsets = np.nan_to_num(np.clip(0.1 * fluxes[0] / (fluxes[1] - fluxes[0]), -1, 1))
    sky = ours["sky"] + np.array(offsets) * noise
    print_differences(
        "and the sky that gives imfit's flux", differences(fit_fields(classifier, sky)[1], *theirs)
    )
    _, alike = fit_fields(classifier, sky, with_second_pixel)
    print_differences("and the pixel applied twice, as imfit does", differences(alike, *theirs))

    if args.worst:
        worst = np.argsort(-np.nan_to_num(np.abs(found[0]), nan=np.inf))[:10]
        rows = [row for part in parts for row in part]
        examine([(labels[i], rows[i]) for i in worst], files, args.worst)


def skies(classifier, args):
    labels, files = field_galaxies()
    rng, found, meshes = np.random.default_rng(args.seed), {}, []
    for name, (image, psf) in files.items():
        rows, survey = labels[labels["file"] == name], "KiDS" if "kids" in name else "SDSS"
        meshes.append(
            fitting_sky.mesh_sky(image.data)[1][
                np.rint(rows["y"]).astype(int), np.rint(rows["x"]).astype(int)
            ]
        )
        rows = vstack([rows] * 4)
        stamps, mesh = fitting_sky.injected(image.data, psf, rows, rng)
        for kind, sky in (("our sky", None), ("the mesh", mesh)):
            ours = plain(classifier.fit_profiles(stamps, psf=psf, sky=sky, **_QUIETLY))
            misses = differences(ours, rows["sersic_n"], rows["r_eff"], rows["axis_ratio"])
            found.setdefault(f"{survey}, {kind}", []).append(misses)
    print(f"  {'Less the truth: median, median absolute':44}n (dex)        radius (dex)   q")
    for title, parts in found.items():
        print_differences(f"{title}, {np.hstack(parts).shape[1]} added galaxies", np.hstack(parts))
    ours = fit_fields(classifier, np.concatenate(meshes))[1]
    theirs = labels["sersic_n"], labels["r_eff"], labels["axis_ratio"]
    print_differences("Real galaxies with the mesh, less imfit", differences(ours, *theirs))


def examine(pairs, files, path):
    """Draw our fits, and run imfit again with the sky from a ring around each stamp."""
    import imfit_peer
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(len(pairs), 4, figsize=(11.6, 26), layout="constrained")
    print("  The worst ten: file, x, y, S/N; n of the stored fit, of ours, and of imfit run again")
    for (label, row), panels in zip(pairs, axes, strict=True):
        image, psf = files[label["file"]]
        stamp = np.nan_to_num(cut(label, files, label["stamp"]) - ring_mean(label, files))
        again = imfit_peer.fit(stamp, psf, "sersic")[4]
        print(
            f"  {label['file'][:19]:19} {label['x']:5.0f} {label['y']:5.0f} {label['snr']:4}",
            *(f"{n:6.2f}" for n in (label["sersic_n"], row["sersic_index"], again)),
            FitFlag(int(row["fit_flags"])).name or "",
        )
        analysis.plot_fit(row, image, psf=psf, axes=panels)
    figure.savefig(path, dpi=70)


def cut(row, files, width):
    place = round(row["y"]), round(row["x"])
    return extract_array(files[row["file"]][0].data, (width, width), place).astype(float)


def ring_mean(row, files):
    """Return the clipped mean of the pixels just outside a galaxy's stamp."""
    around, edge = cut(row, files, row["stamp"] + 30), 15
    around[edge:-edge, edge:-edge] = np.nan
    return sigma_clipped_stats(around[np.isfinite(around)])[0]


def speed(classifier, args):
    try:
        import imfit_peer
    except ImportError:
        return print("pyimfit is not installed.")
    labels, files = field_galaxies()
    labels = labels[[np.isfinite(cut(row, files, row["stamp"])).all() for row in labels]]
    for profile, count in (("sersic", args.stamps), ("bulge+disk", args.stamps // 4)):
        rows = labels[np.linspace(0, len(labels) - 1, min(count, len(labels))).astype(int)]
        stamps = [cut(row, files, row["stamp"]) - ring_mean(row, files) for row in rows]
        psfs = [files[name][1] for name in rows["file"]]
        classifier.fit_profiles(stamps[:2], psf=psfs[:2], profile=profile, **_QUIETLY)
        began = time.process_time()
        ours = plain(classifier.fit_profiles(stamps, psf=psfs, profile=profile, sky=0, **_QUIETLY))
        seconds, theirs, results = time.process_time() - began, [], []
        for stamp, psf in zip(stamps, psfs, strict=True):
            began = time.process_time()
            results.append(imfit_peer.fit(stamp, psf, profile))
            theirs.append(time.process_time() - began)
        print(
            f"{profile}, {len(rows)} real stamps: {1e3 * seconds / len(rows):.1f} ms of CPU each. "
            f"pyimfit takes {1e3 * np.mean(theirs):.0f} ms (median {1e3 * np.median(theirs):.0f}), "
            f"{sum(theirs) / seconds:.0f} times as long."
        )
        if profile == "sersic":
            _, _, _, ellipticity, n, _, radius = np.transpose(results)
            found = differences(ours, n, radius, 1 - ellipticity)
            print_differences("ours less these fits, with the same sky", found)


def galsim(classifier, args):
    fwhm = 3.0
    psf = simulated.psf_of(fwhm)
    print(f"{args.galaxies} GalSim galaxies of each profile, of S/N 30 to 1000, with the true PSF.")
    print("Each column: coverage of the 68% interval, then coverage and median error at S/N > 200.")
    for profile in ("sersic", "bulge+disk", "sersic+point"):
        stamps, truth = simulated.simulate(profile, args.galaxies, fwhm, (30, 1000), seed=args.seed)
        is_bright = truth.pop("signal_to_noise") > 200
        for kind in ("white", "correlated"):
            images = stamps + simulated.noise(stamps.shape, kind == "correlated", args.seed)
            found = plain(classifier.fit_profiles(images, psf=psf, profile=profile, **_QUIETLY))
            print(f"{profile}, {kind} noise: {flag_counts(found['fit_flags'])}")
            for name, true in truth.items():
                covers = (found[f"{name}_lo"] <= true) & (true <= found[f"{name}_hi"])
                is_share = name in ("bulge_to_total", "point_source_fraction", "axis_ratio")
                errors = found[name] - true if is_share else np.log10(found[name] / true)
                print(
                    f"  {name:22} {covers.mean():.0%}   {covers[is_bright].mean():.0%}",
                    f"{np.median(np.abs(errors[is_bright])):.3f}{'' if is_share else ' dex'}",
                )


def agn(classifier, args):
    folder = data_folder() / "hsc-agn"
    labels = Table.read(folder / "labels.csv")
    found = classifier.fit_profiles(
        [folder / name for name in labels["file"]],
        PixCoord(labels["x_peak"], labels["y_peak"]),
        psf=[fits.getdata(folder / name) for name in labels["psf"]],
        profile="sersic+point",
        **_QUIETLY,
    )
    print("Point-source fractions of real AGN: published, ours (68% interval)")
    for label, row in zip(labels, found, strict=True):
        value, low, high = (row[f"point_source_fraction{end}"] for end in ("", "_lo", "_hi"))
        print(
            f"  {label['file']:10} {label['ps_fraction']:.2f}  {value:.2f} ({low:.2f}-{high:.2f})",
            FitFlag(int(row["fit_flags"])).name or "",
        )


def simard(classifier, args):
    labels, stamps, psfs = spirals()
    found = plain(classifier.fit_profiles(stamps, psf=psfs, profile="bulge+disk", **_QUIETLY))
    errors = found["bulge_to_total"] - np.array(labels["bulge_to_total_r"])
    print(
        f"{len(labels)} real spirals, B/T less Simard's: median {np.median(errors):+.3f}, median "
        f"absolute {np.median(np.abs(errors)):.3f}; {flag_counts(found['fit_flags'])}"
    )


PARTS = {
    "fields": fields,
    "sky": skies,
    "speed": speed,
    "simulated": galsim,
    "agn": agn,
    "spirals": simard,
}

if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS)[:-1])
    parser.add_argument("--model", help="the model that gives the first guess")
    parser.add_argument("--stamps", type=int, default=24, help="how many pyimfit fits")
    parser.add_argument("--galaxies", type=int, default=150, help="how many GalSim draws")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--worst", metavar="FILE", help="refit and draw the worst ten of fields")
    args = parser.parse_args()
    classifier = classifier_from(args.model)
    with threadpool_limits(1):
        for part in args.parts:
            PARTS[part](classifier, args)
            print()
