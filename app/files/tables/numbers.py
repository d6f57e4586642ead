"""Numbers as people and spreadsheets write them."""

import numpy as np
import polars as pl

from decoders.common.arrays import Array, Floats

FLAGS = {
    "true": "1",
    "false": "0",
    "on": "1",
    "off": "0",
    "yes": "1",
    "no": "0",
    "y": "1",
    "n": "0",
}
NUMBER = r"[-+−]?[\d.,'\s]*\d"
UNIT = r"(?:m[23]|[\p{L}\p{Sc}°%²³/])+"
WITH_UNIT = rf"^(?:(\p{{Sc}})\s*({NUMBER})|({NUMBER})\s*({UNIT}))$"
NARROW = (np.dtype(np.int8), np.dtype(np.float32))
# Digits in groups of three, which may or may not be thousands.
GROUPED = r"^\W?[1-9]\d{0,2}([.,]\d{3})+(\s*[^\d.,\seE].*)?$"


def roughly(cells: pl.Series) -> pl.Series:
    """The cells that are plain numbers, with either decimal mark."""
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def are_flags(cells: pl.Series) -> pl.Series:
    return cells.str.contains(rf"(?i)^({'|'.join(FLAGS)}|[01]([.,]0*)?)$")


def are_figures(cells: pl.Series) -> pl.Series:
    """Whether each cell begins as a number or a date does."""
    return cells.str.contains(r"^\W{0,2}\d")


def mostly(marked: pl.Series) -> bool:
    return 2 * marked.sum() > len(marked)


def unit_of(sample: pl.Series) -> str | None:
    """The unit that most of these cells carry, as in `12 mm`, `$5` or `40%`."""
    units, _ = _parted(sample)
    usual = units.drop_nulls().mode().first()
    return str(usual) if usual and mostly(units.eq_missing(usual)) else None


def plain(cells: pl.Series, sample: pl.Series, decimal: str | None) -> pl.Series:
    """Numbers in the spelling that `roughly` reads. `sample` holds the column's first cells.

    Only a `decimal` mark that the user gave makes 1,234 a thousand and more.
    """
    if mostly(are_flags(sample)):
        return cells.str.to_lowercase().replace(FLAGS)
    if unit := unit_of(sample):  # A number in another unit, or in none, is on another scale.
        units, numbers = _parted(cells)
        cells = numbers.zip_with(units.eq_missing(unit), cells + "?")
    cells = cells.str.replace(r"\p{No}", "?")  # Normalizing would turn 10² into 102.
    cells = cells.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-", literal=True)
    for group, mark in [" ", ".,"], ["'", ".,"], [",", "."], [".", ","]:
        optional = "?" * (group in " '" or mark == decimal)
        pattern = rf"^[-+]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{mark}]\d+){optional}$"
        if (grouped := cells.str.contains(pattern).fill_null(False)).any():
            cells = cells.str.replace_all(group, "", literal=True).zip_with(grouped, cells)
    return cells + "e-2" if unit == "%" else cells


def widened(matrix: Array, numbers: Floats) -> Array:
    """`matrix`, in a wider type if it needs one to hold these numbers exactly."""
    with np.errstate(invalid="ignore", over="ignore"):
        for kind in NARROW:
            if kind >= matrix.dtype and np.array_equal(
                numbers.astype(kind), numbers, equal_nan=True
            ):
                return matrix.astype(kind, copy=False)
    return matrix.astype(float, copy=False)


def _parted(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's unit and its number."""
    cells = cells.str.replace(r"^([-−])(\p{Sc})", "$2$1")
    currency, price, number, unit = cells.str.extract_groups(WITH_UNIT).struct.unnest()
    return currency.fill_null(unit), price.fill_null(number)
