"""Format numbers, times and users' text for display.

The two kinds of probability never look alike: a Pc is written 1.2e-05, and a model's chance 12%.
"""

import math
import re
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `beacon --help` imports this module, and pandas is slow to import
    import pandas as pd

# Every control character but the tab and the line feed.
CONTROL_CHARACTERS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def format_pc(pc: float) -> str:
    """Return a Pc with two digits, such as `1.2e-05`.

    One that would round up to a round number, which may be a band's limit, gets three: `9.97e-05`.
    """
    if math.isnan(pc):
        return "not known"
    if pc < 1.01e-30:  # risks are floored there
        return "0" if pc == 0 else "under 1e-30"
    text = f"{pc:.1e}"
    if text[2:3] == "0" and float(text) > pc * (1 + 1e-6):
        return f"{float(Context(prec=3, rounding=ROUND_FLOOR).create_decimal(f'{pc:.9g}')):.2e}"
    return text


def format_limit(pc: float) -> str:
    """Return a limit with just the digits that it has, as in `1e-04` or `1.25e-05`."""
    return re.sub(r"\.?0*e", "e", f"{pc:.3e}")


def round_two_digits(value: float, *, up: bool) -> float:
    """Round a non-negative number up or down to two significant digits, which is how it is printed."""
    if not value > 0:
        return value
    digits = Context(prec=2, rounding=ROUND_CEILING if up else ROUND_FLOOR)
    return float(digits.create_decimal(f"{value:.12g}"))


def format_speed(dv_m_s: float) -> str:
    """Return a speed in m/s, or in cm/s if it is under 1 m/s."""
    return f"{dv_m_s:.4g} m/s" if abs(dv_m_s) >= 1 else f"{100 * dv_m_s:.4g} cm/s"


def format_burn(dv_m_s: float) -> str:
    """Return an along-track burn's size and direction, such as `2 cm/s forward`."""
    return f"{format_speed(abs(dv_m_s))} {'forward' if dv_m_s > 0 else 'backward'}"


def format_time(time: "pd.Timestamp") -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def format_chance(chance: float) -> str:
    """Return a chance from 0 to 1 as a percentage, such as `12.0%`."""
    if math.isnan(chance):
        return "not given"
    return "<0.1%" if chance < 0.001 else f"{chance:.1%}"


def format_points(chance: float) -> str:
    """Return a difference of two chances in percentage points, such as `+12.0 points`."""
    return f"{100 * chance:+.{1 if abs(chance) >= 0.01 else 2}f} points"


def format_count(number: float, noun: str) -> str:
    """Return a number with its noun, such as `1 event` or `1,200 events`."""
    return f"{number:,.10g} {noun}{'' if number == 1 else 's'}"


def format_lead_time(days: float) -> str:
    """Return a time before TCA, such as `6 hours`, `1 day` or `2.5 days`."""
    return f"{24 * days:g} hours" if days < 1 else f"{days:g} day{'' if days == 1 else 's'}"


def format_duration(days: float) -> str:
    """Return a duration, such as `2 d 05 h` or `3 h 20 min`."""
    hours, minutes = divmod(int(max(days, 0) * 24 * 60 + 1e-6), 60)
    return f"{hours // 24} d {hours % 24:02d} h" if hours >= 24 else f"{hours} h {minutes:02d} min"


def to_hours(spans: "pd.Series") -> "pd.Series":
    return spans.dt.total_seconds() / 3600


def format_durations(spans: "pd.Series") -> "pd.Series":
    """Format a column of timedeltas. A negative one is `passed`, and a missing one is empty."""
    days = to_hours(spans) / 24
    formatted = days.map(lambda left: "passed" if left < 0 else format_duration(left), na_action="ignore")
    return formatted.astype("str").fillna("")


def escape(text: object) -> str:
    """Return text that Streamlit's Markdown shows exactly as it is.

    Besides escaping punctuation, it inserts an empty span wherever an address would become a link, `:name:` an icon or
    `->` an arrow. The span is invisible, and is not copied with the text.
    """
    pieces = re.split(
        r"(?<=@)|(?<=:)(?=//|(?!\d\d:)[\w+/-]+:)|(?<=www)(?=\.)|(?<=[<>~-])(?=[>=-]+(?:\s|$))",
        str(text),
        flags=re.IGNORECASE,
    )
    escaped = (re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", piece) for piece in pieces)
    return ":gray[]".join(escaped).replace("\n", "  \n")
