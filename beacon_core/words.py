"""Numbers and users' text in words. Two probabilities never look alike: a Pc is 1.2e-05, and a chance is 12%."""

import math
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `beacon --help` imports this module, and pandas is slow to import
    import pandas as pd

# All but the tab and the line feed.
CONTROL_CHARACTERS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def pc_words(pc: float) -> str:
    if math.isnan(pc):
        return "not known"
    if pc < 1.01e-30:  # risks are floored there
        return "0" if pc == 0 else "under 1e-30"
    return f"{pc:.1e}"


def limit_words(pc: float) -> str:
    """A round limit, as in `1e-04`."""
    return pc_words(pc).replace(".0e", "e")


def burn_words(dv_m_s: float) -> str:
    if abs(dv_m_s) >= 1:
        return f"{dv_m_s:.2f} m/s"
    return f"{100 * dv_m_s:.{2 if abs(dv_m_s) < 0.01 else 1}f} cm/s"


def chance_words(chance: float) -> str:
    if math.isnan(chance):
        return "not given"
    return "<0.1%" if chance < 0.001 else f"{chance:.1%}"


def counted(number: float, noun: str) -> str:
    return f"{number:,.10g} {noun}{'' if number == 1 else 's'}"


def lead_words(days: float) -> str:
    """`6 hours`, `1 day` or `2.5 days`."""
    return f"{24 * days:g} hours" if days < 1 else f"{days:g} day{'' if days == 1 else 's'}"


def span_words(days: float) -> str:
    """`2 d 05 h` or `3 h 20 min`."""
    hours, minutes = divmod(int(max(days, 0) * 24 * 60 + 1e-6), 60)
    return f"{hours // 24} d {hours % 24:02d} h" if hours >= 24 else f"{hours} h {minutes:02d} min"


def hours(spans: "pd.Series") -> "pd.Series":
    return spans.dt.total_seconds() / 3600


def duration_words(spans: "pd.Series") -> "pd.Series":
    """Empty where unknown."""
    days = hours(spans) / 24
    return (
        days.map(lambda left: "passed" if left < 0 else span_words(left), na_action="ignore").astype("str").fillna("")
    )


def plain(text: object) -> str:
    """Return text that Markdown renders as itself.

    The word joiner stops bare addresses and :names: from becoming links and icons.
    """
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(text))
    return re.sub(r"(\\[:@]|(?i:www))", "\\1\u2060", escaped).replace("\n", "  \n")
