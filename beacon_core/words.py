"""Numbers in words. The two probabilities never look alike: a Pc is 1.2e-05, and a chance is a percentage."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `beacon --help` imports this module, and pandas is slow to import
    import pandas as pd

# All but the tab and the line feed.
CONTROL_CHARACTERS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def pc_words(pc: float) -> str:
    return "none" if math.isnan(pc) else f"{pc:.1e}"


def chance_words(chance: float) -> str:
    if math.isnan(chance):
        return "not given"
    return "<0.1%" if chance < 0.001 else f"{chance:.1%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration_words(spans: "pd.Series", passed: str = "passed") -> "pd.Series":
    """`2 d 05 h` or `3 h 20 min`; empty where unknown."""

    def words(minutes: float) -> str:
        if minutes < 0:
            return passed
        hours, rest = divmod(int(minutes), 60)
        return f"{hours // 24} d {hours % 24:02d} h" if hours >= 24 else f"{hours} h {rest:02d} min"

    return (spans.dt.total_seconds() / 60).map(words, na_action="ignore").astype("str").fillna("")
