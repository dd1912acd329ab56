"""Numbers, times and ids as people and spreadsheets write them."""

import re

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
_CONTROL = r"[\x00-\x1f\x7f-\x9f]+"
YES_NO = dict.fromkeys(("true", "yes", "y", "1", "1.0"), True) | dict.fromkeys(("false", "no", "n", "0", "0.0"), False)
_LEAP_SECOND = r"(23:59):60"


def heading(text: object) -> str:
    """A column name or key in one spelling: `Time to TCA ` becomes `time_to_tca`."""
    return re.sub(r"[\s-]+", "_", str(text).strip("\ufeff\"' \t\xa0")).lower()


def clean_text(values: pd.Series) -> pd.Series:
    """Return trimmed text, with every spelling of 'no value' as NaN."""
    return _cleaned(_as_arrow(values), values)


def to_words(values: pd.Series) -> pd.Series:
    """Return names or ids on one line. A control character could steer a terminal, or start a row in a spreadsheet."""
    text = _as_arrow(values)
    if pc.any(pc.match_substring_regex(pc.unique(text), _CONTROL)).as_py():  # far quicker than replacing in every row
        text = pc.replace_substring_regex(text, _CONTROL, " ")
    return _cleaned(pc.if_else(pc.is_in(text, SHEET_ERRORS), _NO_TEXT, text), values)


def _as_arrow(values: pd.Series) -> pa.Array:
    return pa.array(as_strings(values).array, pa.large_string())


def _cleaned(text: pa.Array, like: pd.Series) -> pd.Series:
    text = pc.utf8_trim_whitespace(text)
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), _MISSING), _NO_TEXT, text)
    return pd.Series(pd.array(text, dtype="str"), index=like.index, name=like.name)


def to_ids(values: pd.Series) -> pd.Series:
    """Ids as text. Leading zeros stay; the `.0` that a spreadsheet adds goes."""
    return to_words(values).str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)


def to_numbers(values: pd.Series, *, decimal: str = ".") -> tuple[pd.Series, pd.Series]:
    """The numbers, and which cells held something that is no number."""
    if pd.api.types.is_numeric_dtype(values):
        return values.astype(float), pd.Series(False, index=values.index)
    text = as_strings(values)
    if decimal == ",":  # a point is then a thousands mark, which must not pass as a decimal one
        text = text.str.replace(".", "_").str.replace(",", ".")
    try:
        return _cast(text), pd.Series(False, index=values.index)
    except pa.ArrowInvalid:
        text = clean_text(text).str.replace("\u2212", "-")
        readable = text.str.fullmatch(_NUMBER, case=False)
        return _cast(text.where(readable)), text.notna() & ~readable


def _cast(text: pd.Series) -> pd.Series:
    return pd.Series(pa.array(text.array).cast(pa.float64()).to_numpy(zero_copy_only=False), index=text.index)


def to_times(values: pd.Series, *, day_first: bool | None = None) -> tuple[pd.Series, pd.Series]:
    """Return UTC times, and which cells held no time or could be two. By default the cells settle day against month."""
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
    """One time typed by a user."""
    parsed = to_times(pd.Series([text]))[0].iloc[0]
    if pd.isna(parsed):
        raise BeaconError(f"'{text}' is not a time, or could be two. Write it as 2025-06-14T08:00, in UTC.")
    return parsed


def _parse(text: pd.Series, **options: object) -> pd.Series:
    return pd.to_datetime(text, utc=True, errors="coerce", **options).astype(TIME_DTYPE)


def _unusual_times(text: pd.Series, day_first: bool | None) -> pd.Series:
    text = text.str.upper().str.replace(_LEAP_SECOND, r"\1:59", regex=True)
    text = text.str.replace(r"(?:UTC|GMT)\s*([+-])", r"\1", regex=True)  # the parser takes UTC+9 as nine hours behind
    text = text.str.replace(_DAY_OF_YEAR, _calendar_date, regex=True)
    text = text.where(text.str.contains(r"\d{4}") & text.str.contains(r"\d:\d\d"))
    day_first = is_day_first(text) if day_first is None else day_first
    first, second = _day_and_month(text)
    # The parser would turn a date round to make it fit.
    text = text.mask(first.notna() & (first != second) if day_first is None else (second if day_first else first) > 12)
    parsed = _parse(text.where(first.isna()), format="mixed")
    return parsed.fillna(_parse(text.where(first.notna()), format="mixed", dayfirst=bool(day_first)))


def is_day_first(text: pd.Series) -> bool | None:
    """Tell whether dates such as 28/12/2026 begin with the day. None if none of them shows it, or they disagree."""
    first, second = _day_and_month(text)
    day_first = bool((first > 12).any() or (text.str.extract(_YEAR_LAST)[1] == ".").any())
    return None if day_first == bool((second > 12).any()) else day_first


def could_be_two_dates(values: pd.Series) -> pd.Series:
    first, second = _day_and_month(clean_text(values))
    return first.notna() & (first != second)


def names_a_zone(values: pd.Series) -> pd.Series:
    return clean_text(values).str.contains(r":\d\d.*(?:Z|UTC|GMT|[+-]\d\d?(?::?\d\d)?)$", case=False)


def _day_and_month(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return the first two numbers of each date that ends in its year, in the order in which they stand."""
    parts = text.str.extract(_YEAR_LAST)
    return pd.to_numeric(parts[0]), pd.to_numeric(parts[2])


def _calendar_date(match: re.Match[str]) -> str:
    date = str(np.datetime64(f"{match[1]}-01-01") + np.timedelta64(int(match[2]) - 1, "D"))
    return date if date.startswith(match[1]) else "no such day"
