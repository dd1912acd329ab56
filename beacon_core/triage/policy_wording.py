"""A policy's figures in sentences, the same on the page and in a terminal."""

import numpy as np

from beacon_core.triage.policy import DAYS_A_YEAR, Figures, Replay, count_interval
from beacon_core.words import burn_words, counted, limit_words, pc_words

LEAST_YEARS = 1.0


def policy_sentence(figures: Figures) -> str:
    start = f"At {limit_words(figures.threshold)} and {counted(figures.commit_hours, 'hour')} you would"
    record = f"in {_span_words(figures.years)}" if figures.years > 0 else f"for {counted(figures.events, 'event')}"
    late = f"{counted(figures.late, 'event')} turned red too late."
    if figures.burns == 0:
        return f"{start} never have burnt {record}. {late}"
    times = "once" if figures.burns == 1 else f"{figures.burns:,} times"
    needless = f"{figures.needless:,} of those burns {'was' if figures.needless == 1 else 'were'} needless"
    if figures.burns == 1:
        needless = f"That burn was {'needless' if figures.needless else 'needed'}"
    return (
        f"{start} have burnt {times} {record} and removed {_share(figures.removed)} of the risk. {needless}, and {late}"
    )


def interval_sentence(figures: Figures) -> str:
    def count(number: int, noun: str) -> str:
        low, high = count_interval(number)
        return f"{low:,.0f} to {high:,.0f} {noun}"

    parts = [count(figures.burns, "burns")]
    if figures.years > 0:
        parts = [f"{_rate(figures.burns_a_year_low)} to {_rate(figures.burns_a_year_high)} burns a year"]
    if figures.burns:
        parts += [f"{_share(figures.removed_low)} to {_share(figures.removed_high)} removed"]
        parts += [count(figures.needless, "needless")]
    left = f"{pc_words(figures.risk_left)} ({pc_words(figures.risk_left_low)} to {pc_words(figures.risk_left_high)})"
    return f"95% intervals: {', '.join(parts)}, {count(figures.late, 'late')}. The risk left is {left}."


def cost_sentence(figures: Figures) -> str:
    words = f"It means {_rate(figures.reviews_a_day)} reviews a day." if figures.years > 0 else ""
    if figures.burns == 0:
        return words
    if figures.burns_sized == 0:
        return f"{words} The messages have no geometry to size the burns with."
    which = "The burns" if figures.burns_sized == figures.burns else f"The {figures.burns_sized:,} that can be sized"
    return f"{words} {which} take about {burn_words(figures.dv_m_s)} in all."


def record_warnings(replay: Replay) -> list[str]:
    found = []
    if replay.events["tca"].isna().any():
        found.append("Some or all of these events have no date, so there are no yearly rates.")
    elif not replay.years >= LEAST_YEARS:
        span = _span_words(np.nan_to_num(replay.years))
        found.append(f"This record of {span} is too short to defend a policy with. Its yearly rates are rough.")
    if replay.events["only_summaries"].any():
        found.append(
            "Public summaries stop when the Pc falls. So they overstate the burns, and hide the needless ones."
        )
    return found


def _span_words(years: float) -> str:
    return f"{years:.1f} years" if years >= LEAST_YEARS else counted(max(round(years * DAYS_A_YEAR), 1), "day")


def _rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _share(value: float) -> str:
    """A burn never removes all of a risk."""
    return f"{min(value, 0.99):.0%}"
