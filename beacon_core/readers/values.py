"""Parse columns of ids, numbers, times and quantities with units, as people and spreadsheets write them.

`to_numbers`, `to_times` and `to_quantities` return the values and a mask of the bad cells. An empty cell is missing,
but is not bad.
"""

import math
import re
import unicodedata
from collections import Counter
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from beacon_core.errors import BeaconError
from beacon_core.schema import TIME_DTYPE, as_strings

_MISSING = pa.array(["", "nan", "null", "none", "na", "n/a", "#n/a", "<na>", "nat", "-"], pa.large_string())
SHEET_ERRORS = pa.array(["#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"], pa.large_string())
_NO_TEXT = pa.scalar(None, pa.large_string())
_NUMBER = r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)"
_DAY_OF_YEAR = r"^(\d{4})-(\d{3})(?!\d)"
_YEAR_LAST = r"^(\d{1,2})([/.-])(\d{1,2})[/.-]\d{2}"
_ANY_UNIT = r" *(%|\[.*\]|[a-z/]{1,4})? *"
_CONTROL = r"[\x00-\x1f\x7f-\x9f]+"
YES_NO = dict.fromkeys(("true", "yes", "y", "1", "1.0"), True) | dict.fromkeys(("false", "no", "n", "0", "0.0"), False)
_LEAP_SECOND = r"(23:59):60"

# Each unit's dimension, and its size in SI units.
_BASE_UNITS = {
    **dict.fromkeys(("m", "meter", "meters", "metre", "metres"), ("length", 1.0)),
    **dict.fromkeys(("km", "kms", "kilometer", "kilometers", "kilometre", "kilometres"), ("length", 1e3)),
    "cm": ("length", 1e-2),
    "mm": ("length", 1e-3),
    **dict.fromkeys(("ft", "feet"), ("length", 0.3048)),
    **dict.fromkeys(("mi", "mile", "miles"), ("length", 1609.344)),
    "nmi": ("length", 1852.0),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), ("time", 1.0)),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), ("time", 60.0)),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), ("time", 3600.0)),
    **dict.fromkeys(("d", "day", "days"), ("time", 86_400.0)),
    "kg": ("mass", 1.0),
    "w": ("power", 1.0),
    "%": ("", 0.01),
}
_FACTOR = re.compile(r"([a-z%]+)\^?(-?\d)?")
_WITH_UNIT = r"^\s*([-+\u2212]?[\d.,]+(?:[eE][-+\u2212]?\d+)?|[Nn][Aa][Nn]|)\s*(\[.*|[A-Za-z%].*)$"


def heading_key(text: object) -> str:
    """Normalise a column heading or JSON key for comparison: `Time to TCA ` becomes `time_to_tca`."""
    return re.sub(r"[\s-]+", "_", str(text).strip("\ufeff\"' \t\xa0")).lower()


def normalised_heading(heading: str) -> str:
    """Return a heading in lower case, with plain dashes, and with a space between any words that it joins."""
    plain = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", heading[:100]))
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])|_", " ", plain).lower()


def clean_text(values: pd.Series) -> pd.Series:
    """Return trimmed text, with every spelling of 'no value' as NaN."""
    return _cleaned(_as_arrow(values), values)


def to_names(values: pd.Series) -> pd.Series:
    """Like `clean_text`, but control characters become spaces and spreadsheet errors such as #REF! become NaN.

    A control character in a name could send commands to a terminal, or start a new row in a spreadsheet.
    """
    text = _as_arrow(values)
    if pc.any(pc.match_substring_regex(pc.unique(text), _CONTROL)).as_py():  # far quicker than replacing in every row
        text = pc.replace_substring_regex(text, _CONTROL, " ")
    return _cleaned(pc.if_else(pc.is_in(text, SHEET_ERRORS), _NO_TEXT, text), values)


def join_text(parts: list[pd.Series], separator: str) -> pd.Series:
    """Join columns of text row by row, leaving out what is missing."""
    joined = parts[0]
    for part in [part for part in parts[1:] if part.count()]:
        joined = (joined + separator + part).fillna(joined).fillna(part)
    return joined


def _as_arrow(values: pd.Series) -> pa.Array:
    return pa.array(as_strings(values).array, pa.large_string())


def _cleaned(text: pa.Array, like: pd.Series) -> pd.Series:
    text = pc.utf8_trim_whitespace(text)
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), _MISSING), _NO_TEXT, text)
    return pd.Series(pd.array(text, dtype="str"), index=like.index, name=like.name)


def to_ids(values: pd.Series) -> pd.Series:
    """Return ids as text. Leading zeros are kept, and the `.0` that a spreadsheet adds is removed."""
    return to_names(values).str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)


def unescape_formulas(text: pd.Series) -> pd.Series:
    """Remove the apostrophe that BEACON's CSV files put before a cell that a spreadsheet would run as a formula."""
    return text.str.replace(r"^'([=+@-])", r"\1", regex=True)


def to_numbers(values: pd.Series, *, decimal: str = ".") -> tuple[pd.Series, pd.Series]:
    """Return the values as floats, and a mask of the cells that hold something other than a number."""
    if pd.api.types.is_numeric_dtype(values):
        return values.astype(float), pd.Series(False, index=values.index)
    text = as_strings(values)
    if decimal == "," and values.dtype == object:  # a workbook's own numbers
        text = text.where([isinstance(cell, str) for cell in values], text.str.replace(".", ","))
    if decimal == ",":  # a point is then a thousands mark, which must not pass as a decimal one
        text = text.str.replace(".", "_").str.replace(",", ".")
    try:
        return _cast(text), pd.Series(False, index=values.index)
    except pa.ArrowInvalid:
        text = clean_text(text).str.replace("\u2212", "-")
        readable = text.str.fullmatch(_NUMBER, case=False)
        return _cast(text.where(readable)), text.notna() & ~readable


def decimal_mark(cells: pd.DataFrame) -> str:
    """Return the decimal mark that most cells of text use, or "" if none shows it. 1,234 and 1.234 may be thousands."""
    # In a workbook, a number that is stored as one has no mark.
    columns = [
        as_strings(column[[isinstance(cell, str) for cell in column]] if column.dtype == object else column)
        for _, column in cells.select_dtypes(exclude=["number", "datetime", "datetimetz"]).items()
    ]
    text = pd.concat([pd.Series(dtype="str"), *columns], ignore_index=True)
    text = text[~text.str.fullmatch(rf"\W?[1-9]\d{{0,2}}[.,]\d{{3}}{_ANY_UNIT}")]
    votes = {mark: text.str.fullmatch(rf"[^\w.,]*\d*[{mark}]\d+([eE][-+]?\d+)?{_ANY_UNIT}").sum() for mark in ".,"}
    return max(votes, key=votes.__getitem__) if any(votes.values()) else ""


def _cast(text: pd.Series) -> pd.Series:
    return pd.Series(pa.array(text.array).cast(pa.float64()).to_numpy(zero_copy_only=False), index=text.index)


def to_times(values: pd.Series, *, day_first: bool | None = None) -> tuple[pd.Series, pd.Series]:
    """Return the values as UTC times, and a mask of the cells that are invalid or ambiguous.

    `day_first` says how to read a date such as 01/02/2026. If it is None, the column's other dates decide.
    """
    if pd.api.types.is_datetime64_any_dtype(values):
        return pd.to_datetime(values, utc=True).astype(TIME_DTYPE), pd.Series(False, index=values.index)
    text = clean_text(values)
    # A bare number could be a year, a spreadsheet's day count or an epoch.
    dated = text.mask(text.str.fullmatch(r"[+-]?\d*[.,]?\d*|now|today", case=False))
    parsed = _parse(dated, format="ISO8601")
    unusual = dated.notna() & parsed.isna()
    if unusual.any():
        parsed[unusual] = _unusual_times(dated[unusual], day_first)
    parsed = parsed.where(parsed.dt.year.between(1957, 2200))
    return parsed, text.notna() & parsed.isna()


def to_time(text: str) -> pd.Timestamp:
    """Parse one time typed by a user, as UTC. Raise BeaconError if it is invalid or ambiguous."""
    parsed = to_times(pd.Series([text]))[0].iloc[0]
    if pd.isna(parsed):
        raise BeaconError(f"'{text}' is not a time, or could be two. Write it as 2025-06-14T08:00, in UTC.")
    return parsed


def _parse(text: pd.Series, **options: object) -> pd.Series:
    return pd.to_datetime(text, utc=True, errors="coerce", **options).astype(TIME_DTYPE)


def _unusual_times(text: pd.Series, day_first: bool | None) -> pd.Series:
    """Parse times that are not plain ISO 8601, such as 2026-045T08:00 or 14/02/2026 08:00. Each needs a time of day."""
    text = text.str.upper().str.replace(_LEAP_SECOND, r"\1:59", regex=True)
    text = text.str.replace(r"(?:UTC|GMT)\s*([+-])", r"\1", regex=True)  # the parser takes UTC+9 as nine hours behind
    text = text.str.replace(_DAY_OF_YEAR, _calendar_date, regex=True)
    has_year = text.str.contains(r"\d{4}|^\d\d?[-/. ]\w+[-/. ]\d\d[ T,]")
    text = text.where(has_year & text.str.contains(r"\d:\d\d"))
    day_first = is_day_first(text) if day_first is None else day_first
    first, second = _day_and_month(text)
    month = second if day_first else first
    # Drop ambiguous dates and impossible months, for which the parser would silently guess or swap day and month.
    text = text.mask(is_ambiguous_date(text) if day_first is None else month > 12)
    parsed = _parse(text.where(first.isna()), format="mixed")
    return parsed.fillna(_parse(text.where(first.notna()), format="mixed", dayfirst=bool(day_first)))


def is_day_first(text: pd.Series) -> bool | None:
    """Tell whether dates such as 28/12/2026 begin with the day. None if none of them shows it, or they disagree."""
    first, second = _day_and_month(text)
    day_first = bool((first > 12).any() or (text.str.extract(_YEAR_LAST)[1] == ".").any())
    return None if day_first == bool((second > 12).any()) else day_first


def is_ambiguous_date(values: pd.Series) -> pd.Series:
    """Mark the dates whose meaning depends on the order of day and month: 01/02/26, but not 02/02/26."""
    first, second = _day_and_month(clean_text(values))
    return first.notna() & (first != second)


def has_time_of_day(values: pd.Series) -> pd.Series:
    """Mark the cells that give more than a date."""
    return clean_text(values).str.contains(r"\d:\d\d|\dT\d\d")


def is_time_of_day(values: pd.Series) -> bool:
    """Tell whether a column holds times of day without dates."""
    text = clean_text(values).dropna()
    return bool(len(text) and text.str.fullmatch(r"\d\d?:\d\d[\d:.,]* ?[A-Za-z]{0,3}").mean() > 0.5)


def has_time_zone(values: pd.Series) -> pd.Series:
    """Mark the times that end in a zone or offset of their own, such as Z or +01:00."""
    return clean_text(values).str.contains(r":\d\d.*(?:Z|UTC|GMT|[+-]\d\d?(?::?\d\d)?)$", case=False)


def _day_and_month(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return the first and second numbers of each date that ends in its year, and NaN for other cells."""
    parts = text.str.extract(_YEAR_LAST)
    return pd.to_numeric(parts[0]), pd.to_numeric(parts[2])


def _calendar_date(match: re.Match[str]) -> str:
    date = str(np.datetime64(f"{match[1]}-01-01") + np.timedelta64(int(match[2]) - 1, "D"))
    return date if date.startswith(match[1]) else "no such day"


@lru_cache(maxsize=4096)
def conversion_factor(printed: str, standard: str) -> float | None:
    """Return the factor from the printed unit to the standard one, such as 1000 from km to m.

    The result is None if the printed unit is unknown or has another dimension.
    """
    given, wanted = _parse_unit(printed), _parse_unit(standard)
    if given is None or wanted is None or given[0] != wanted[0]:
        return None
    return given[1] / wanted[1]


@lru_cache(maxsize=4096)
def can_ignore_unit(printed: str, standard: str) -> bool:
    """Tell whether a CDM's number can be read without its printed unit.

    That is so if the unit is blank, or has the standard's size even with the wrong dimension: NASA's samples mark a
    speed [m] for [m/s]. Any other unit could hide a factor, and so turn a red green. A pure number may be marked with
    anything that is no factor, such as [n/a].
    """
    if not printed.strip("[] "):
        return True
    given, wanted = _parse_unit(printed), _parse_unit(standard)
    if wanted is None or not wanted[0]:
        return conversion_factor(printed, standard) in (None, 1)
    return given is not None and math.isclose(given[1], wanted[1])


def to_quantities(
    values: pd.Series, unit: str, *, decimal: str = ".", ignore_wrong_unit: bool = False
) -> tuple[pd.Series, pd.Series]:
    """Like `to_numbers`, but convert to `unit` the cells that print their own, as in `0.09 [km]` or `0.09 km`.

    With `ignore_wrong_unit`, a bracketed unit that cannot be converted is ignored if `can_ignore_unit` allows it.
    """
    parsed, bad = to_numbers(values, decimal=decimal)
    if not bad.any():
        return parsed, bad
    parts = values[bad].astype("str").str.extract(_WITH_UNIT).dropna().set_axis(["number", "unit"], axis=1)
    factors = np.array([conversion_factor(printed, unit) for printed in parts["unit"]], dtype=float)
    if ignore_wrong_unit:
        # Text without brackets could be anything, so it counts as a unit only if it converts.
        is_ignored = [printed.startswith("[") and can_ignore_unit(printed, unit) for printed in parts["unit"]]
        factors = np.where(is_ignored, 1.0, factors)
    numbers, unreadable = to_numbers(parts["number"], decimal=decimal)
    read = parts.index[np.isfinite(factors) & ~unreadable]
    parsed = parsed.copy()
    parsed[read] = (numbers * factors)[read]
    return parsed, bad & ~bad.index.isin(read)


def to_scaled_quantities(values: pd.Series, unit: str, factor: float, decimal: str) -> tuple[pd.Series, pd.Series]:
    """Like `to_quantities`, but cells with no unit of their own are multiplied by `factor`.

    The factor comes from the column's heading. Under "Miss (km)", `0.5` is 500 m, and `90 m` is still 90 m.
    """
    parsed, bad = to_quantities(values, unit, decimal=decimal)
    if factor != 1:
        parsed = (to_numbers(values, decimal=decimal)[0] * factor).fillna(parsed)
    return parsed, bad


def is_unit(text: str) -> bool:
    return bool(text.strip()) and _parse_unit(text) is not None


def _parse_unit(unit: str) -> tuple[dict[str, int], float] | None:
    """Return a unit's power of each dimension and its size in SI units, or None if it cannot be parsed.

    For example, `km/s` gives `({"length": 1, "time": -1}, 1000.0)`.
    """
    plain = unit.lower().partition("]")[0].replace("**", "^").replace("²", "^2")
    plain = re.sub(r"\s*\^\s*[{(]?(-?\d)(?:\.0)?[})]?", r"^\1", plain[:40])
    plain = re.sub(r"\bsq(?:uare)?[. ]+([a-z]+)", r"\1^2", plain)
    powers: Counter[str] = Counter()
    size = 1.0
    for place, part in enumerate(plain.split("/")):
        for factor in re.findall(r"[^\s*()\[]+", part):
            found = _FACTOR.fullmatch(factor)
            if found is None or found[1] not in _BASE_UNITS:
                return None
            kind, scale = _BASE_UNITS[found[1]]
            power = int(found[2] or 1) * (-1 if place else 1)
            powers[kind] += power
            size *= scale**power
    return {kind: power for kind, power in powers.items() if kind and power}, size
