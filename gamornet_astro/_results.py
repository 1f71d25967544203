"""Lay measurements out as the tables that users get."""

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import Column, MaskedColumn, QTable

from ._core.about import REFERENCE, __version__
from ._core.columns import COLUMNS, FIT_DESCRIPTIONS, POSITIONS, PROBABILITIES, Kind
from ._core.errors import GaMorNetWarning
from ._core.flags import NO_DATA, SCREENED
from ._core.printing import Result
from ._core.rule import DecisionRule
from ._core.types import Array
from ._imaging.targets import Targets
from ._io.units import flux_unit
from ._models.architecture import Architecture, Measurements
from ._models.model import Model


def column_names(architecture: Architecture, optional: Collection[str]) -> list[str]:
    """Return the columns that a model adds to a table, having refused any that it cannot give."""
    if lacking := [name for name in optional if name not in architecture.optional_columns]:
        raise ValueError(
            f"The {architecture.name!r} network gives no {lacking[0]}. The shipped model does."
        )
    names = {"morphology", *PROBABILITIES, "morphology_flags", *architecture.columns, *optional}
    return [name for name in COLUMNS if name in names]


def classification(
    model: Model,
    rule: DecisionRule,
    targets: Targets,
    found: Measurements,
    optional: Collection[str],
) -> QTable:
    """Return one row for each target."""
    columns = model.architecture.tabulate(found, rule, optional)
    is_unclassified = found.flags & int(NO_DATA | SCREENED if rule.screen else NO_DATA) != 0
    for name, values in columns.items():
        if COLUMNS[name].kind is Kind.SCORE:
            columns[name] = np.clip(values, 0, 1)
            columns[name][is_unclassified] = np.nan
    columns["morphology"] = rule.apply(**{name: columns[name] for name in PROBABILITIES})
    columns["morphology_flags"] = found.flags
    return lay_out(located(targets, columns), provenance(model, rule, targets, found.meta))


def fits(targets: Targets, columns: Mapping[str, Array], meta: Mapping[str, Any]) -> QTable:
    """Return one row for each target, from the columns of fits. Parts get magnitudes too."""
    columns = dict(columns)
    if "zero_point" in columns:
        for name in [name for name in columns if name.startswith(("bulge_flux", "disk_flux"))]:
            # The lower end of a flux is the upper end of its magnitude.
            part, _, end = name.partition("_flux")
            other_end = {"": "", "_lo": "_hi", "_hi": "_lo"}[end]
            with np.errstate(divide="ignore"):
                magnitude = columns["zero_point"] - 2.5 * np.log10(columns[name])
            columns[f"{part}_mag{other_end}"] = magnitude
    table = lay_out(located(targets, columns), _with_source(targets, meta))
    for name in FIT_DESCRIPTIONS.keys() & columns.keys():
        table[name].info.description = FIT_DESCRIPTIONS[name]
    return table


def located(targets: Targets, columns: Mapping[str, Array]) -> dict[str, Any]:
    """Add the targets' positions, and give units to lengths in pixels and to sums of pixels.

    Angles come in degrees, counterclockwise from +y, and are turned to the sky's axes.
    """
    result: dict[str, Any] = {"x": targets.x, "y": targets.y, **columns}
    if targets.sky_coord is not None:
        result["sky_coord"] = targets.sky_coord.copy()
    for kind, factor_of in _FACTORS.items():
        if names := [name for name in columns if COLUMNS[name].kind is kind]:
            factor = factor_of(targets)
            result |= {name: columns[name] * factor for name in names}
    if names := [name for name in columns if COLUMNS[name].kind is Kind.ANGLE]:
        result |= _on_sky(targets, {name: columns[name] for name in names})
    return result


def _on_sky(targets: Targets, angles: Mapping[str, Array]) -> dict[str, u.Quantity]:
    """Return position angles from 0 to 180 degrees. Their intervals may reach beyond that."""
    north, handedness = targets.compass()
    result = {}
    for name in (name for name in angles if not name.endswith(("_lo", "_hi"))):
        result[name] = handedness * (angles[name] - north) % 180
        if f"{name}_lo" in angles:
            ends = [handedness * (angles[name + end] - angles[name]) for end in ("_lo", "_hi")]
            result[f"{name}_lo"], result[f"{name}_hi"] = result[name] + np.sort(ends, axis=0)
    return {name: values * u.deg for name, values in result.items()}


def lay_out(columns: Mapping[str, Any], meta: Mapping[str, Any]) -> QTable:
    """Order, type, mask and describe the columns as `COLUMNS` specifies."""
    places = {name: columns[name] for name in POSITIONS if name in columns}
    # Given to a column's constructor, a format is not tried out, which takes long.
    parts = places | {
        name: Column(places[name], format=".2f") for name in places.keys() & {"x", "y"}
    }
    for column in (column for name, column in COLUMNS.items() if name in columns):
        values = np.asanyarray(columns[column.name], column.dtype, order="C")
        notes = {"description": column.description, "format": column.format, "copy": False}
        if isinstance(values, u.Quantity):
            values = values.view()
            values.info.description, values.info.format = column.description, column.format
        elif column.kind is Kind.SCORE:
            values = MaskedColumn(values, mask=np.isnan(values), fill_value=np.nan, **notes)
        else:
            values = Column(values, **notes)
        parts[column.name] = values
    return Result(parts, meta=dict(meta), copy=False)


def _pixel_size(targets: Targets) -> u.Quantity:
    readable = targets.readable_images
    if readable and all(image.pixel_scale is not None for image in readable):
        return targets.each([image.pixel_scale or np.nan for image in targets.images]) * u.arcsec
    return 1 * u.pix


def _flux_per_sum(targets: Targets) -> u.Quantity:
    each = [flux_unit(image.unit, image.pixel_scale) for image in targets.images]
    readable = [
        unit for (_, unit), is_bad in zip(each, targets.unreadable, strict=True) if not is_bad
    ]
    common, factors = common_unit(readable)
    return targets.each([factor * factors.get(unit, np.nan) for factor, unit in each]) * common


def _pixel_unit(targets: Targets) -> u.Quantity:
    units = [
        image.unit if isinstance(image.unit, u.UnitBase) else u.one for image in targets.images
    ]
    first = next(
        (unit for unit, bad in zip(units, targets.unreadable, strict=True) if not bad), u.one
    )
    factors = {unit: unit.to(first) if unit.is_equivalent(first) else np.nan for unit in set(units)}
    return targets.each([factors[unit] for unit in units]) * first


_FACTORS: dict[Kind, Callable[[Targets], Any]] = {
    Kind.LENGTH: _pixel_size,
    Kind.FLUX: _flux_per_sum,
    Kind.BRIGHTNESS: _pixel_unit,
    Kind.IMAGE_ANGLE: lambda _: u.deg,
    Kind.MAGNITUDE: lambda _: u.mag,
}


def common_unit(units: Iterable[u.UnitBase]) -> tuple[u.UnitBase, dict[u.UnitBase, float]]:
    """Return the first of some units of flux, and the factor (or NaN) to it from each."""
    distinct = list(dict.fromkeys(units)) or [u.dimensionless_unscaled]
    factors = {
        unit: unit.to(distinct[0]) if unit.is_equivalent(distinct[0]) else np.nan
        for unit in distinct
    }
    if others := [f"'{unit}'" for unit, factor in factors.items() if np.isnan(factor)]:
        message = (
            f"total_flux is in '{distinct[0]}', and is NaN for the images in {', '.join(others)}."
        )
        warnings.warn(message, GaMorNetWarning, stacklevel=2)
    return distinct[0], factors


def provenance(
    model: Model, rule: DecisionRule, targets: Targets, psf_meta: Mapping[str, Any]
) -> dict[str, Any]:
    """Return a classification's ``meta``."""
    low, high = rule.boundaries
    screen = "screened" if rule.screen and model.architecture.screens else "all"
    meta = {
        "GMNMODEL": model.name,
        "GMNSUM": model.checksum[:16],
        "GMNRULE": f"disk {rule.disk:g}, bulge {rule.bulge:g}, B/T {low:g}-{high:g}, {screen}",
        **psf_meta,
    }
    return _with_source(targets, meta)


def _with_source(targets: Targets, meta: Mapping[str, Any]) -> dict[str, Any]:
    """Complete a result's ``meta``: short, flat keys and values, so that they survive FITS."""
    meta = {"GMNVERS": f"gamornet_astro {__version__}", **meta, "GMNCITE": REFERENCE}
    had_stale_sip = any(image.had_stale_sip for image in targets.images)
    return meta | {"GMNWCS": "stale SIP terms ignored"} if had_stale_sip else meta


def clashes(table: QTable, names: Iterable[str], prefix: str, overwrite: bool) -> list[str]:
    """Return the table's columns that ours would replace, if the user has allowed that."""
    ours = {f"{prefix}{name}".lower() for name in names}
    found = [name for name in table.colnames if name.lower() in ours]
    if found and not overwrite:
        raise ValueError(
            f"The table already has the column(s) {', '.join(found)}. Give ours a prefix, such as "
            "prefix='r_' (or --prefix), or replace them with add_columns(..., overwrite=True)."
        )
    return found


def append(table: QTable, result: QTable, prefix: str, overwrite: bool) -> QTable:
    """Add a result's columns and ``meta`` to a table, in place, leaving out its positions."""
    columns: Mapping[str, Any] = {
        name: result[name] for name in result.colnames if name not in POSITIONS
    }
    table.remove_columns(clashes(table, columns, prefix, overwrite))
    table.add_columns(list(columns.values()), names=[prefix + name for name in columns], copy=False)
    table.meta.update({prefix + key: value for key, value in result.meta.items()})
    return table
