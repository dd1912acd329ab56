"""Printed units. One of the right kind is converted; one of the wrong kind is a slip, and the standard's unit rules."""

import re
from collections import Counter
from functools import lru_cache

import numpy as np
import pandas as pd

from beacon_core.readers.values import to_numbers

# Each unit's kind, and its size in the first unit of that kind.
_BASIC = {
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


@lru_cache(maxsize=4096)
def conversion(printed: str, standard: str) -> float | None:
    """What to multiply by to get the standard unit. None if the printed one is unknown or of another kind."""
    given, wanted = _measure(printed), _measure(standard)
    if given is None or wanted is None or given[0] != wanted[0]:
        return None
    return given[1] / wanted[1]


def changes_nothing(printed: str, standard: str) -> bool:
    """Whether a number can be read as if it had no printed unit."""
    return conversion(printed, standard) in (None, 1) and not _is_strange_kilometres(printed)


def _is_strange_kilometres(printed: str) -> bool:
    """A spelling that we cannot read is no slip, and must not pass for metres."""
    return bool(re.search("km|kilom", printed, re.I)) and _measure(printed) is None


def to_quantities(
    values: pd.Series, unit: str, *, decimal: str = ".", slips: bool = False
) -> tuple[pd.Series, pd.Series]:
    """Like `to_numbers`, in that unit, for cells that may print their own, as in `0.09 [km]` or `0.09 km`.

    With `slips`, a standard fixes the unit, so one in brackets that is of the wrong kind is passed over.
    """
    parsed, bad = to_numbers(values, decimal=decimal)
    if not bad.any():
        return parsed, bad
    parts = values[bad].astype("str").str.extract(_WITH_UNIT).dropna()
    factors = np.array([conversion(printed, unit) for printed in parts[1]], dtype=float)
    # Without brackets, words that are no such unit may be anything.
    is_unit = (parts[1].str.startswith("[") & slips) | np.isfinite(factors)
    is_unit &= ~parts[1].map(_is_strange_kilometres).astype(bool)
    numbers, unreadable = to_numbers(parts[0], decimal=decimal)
    read = parts.index[is_unit & ~unreadable]
    parsed = parsed.copy()
    parsed[read] = (numbers * np.nan_to_num(factors, nan=1.0))[read]
    return parsed, bad & ~bad.index.isin(read)


def to_quantities_under(values: pd.Series, unit: str, factor: float, decimal: str) -> tuple[pd.Series, pd.Series]:
    """Like `to_quantities`, under a heading whose unit multiplies the bare numbers. A cell's own unit wins."""
    parsed, bad = to_quantities(values, unit, decimal=decimal)
    if factor != 1:
        parsed = (to_numbers(values, decimal=decimal)[0] * factor).fillna(parsed)
    return parsed, bad


def is_unit(text: str) -> bool:
    return bool(text.strip()) and _measure(text) is not None


def _measure(unit: str) -> tuple[dict[str, int], float] | None:
    """The power of each kind in a unit such as `m**2/(kg*s)`, and its size."""
    plain = unit.lower().partition("]")[0].replace("**", "^").replace("²", "^2")
    plain = re.sub(r"\s*\^\s*[{(]?(-?\d)(?:\.0)?[})]?", r"^\1", plain[:40])
    plain = re.sub(r"\bsq(?:uare)?[. ]+([a-z]+)", r"\1^2", plain)
    powers: Counter[str] = Counter()
    size = 1.0
    for place, part in enumerate(plain.split("/")):
        for factor in re.findall(r"[^\s*()\[]+", part):
            found = _FACTOR.fullmatch(factor)
            if found is None or found[1] not in _BASIC:
                return None
            kind, scale = _BASIC[found[1]]
            power = int(found[2] or 1) * (-1 if place else 1)
            powers[kind] += power
            size *= scale**power
    return {kind: power for kind, power in powers.items() if kind and power}, size
