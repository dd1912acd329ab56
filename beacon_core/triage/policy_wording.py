"""A policy's figures in sentences, the same on the page and in a terminal."""

import numpy as np

from beacon_core.triage.policy import DAYS_A_YEAR, OLDEST_DAYS, Figures, Replay, count_interval
from beacon_core.words import burn_words, counted, limit_words, pc_words, two_digits

LEAST_YEARS = 1.0


def policy_sentence(figures: Figures) -> str:
    start = f"At {limit_words(figures.threshold)} and {counted(figures.commit_hours, 'hour')} you would"
    record = (
        f"in {_span_words(figures.years)}"
        if figures.years > 0
        else f"in a record of {counted(figures.events, 'event')}"
    )
    late = f"{counted(figures.late, 'event')} turned red too late."
    if figures.burns == 0:
        return f"{start} never have burnt {record}. {late}"
    times = "once" if figures.burns == 1 else f"{figures.burns:,} times"
    needless = f"{figures.needless:,} of those burns {'was' if figures.needless == 1 else 'were'} needless"
    if figures.burns == 1:
        needless = "That burn was needless" if figures.needless else "No burn proved needless"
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
        shares = dict.fromkeys(map(_share, (figures.removed_low, figures.removed_high)))
        parts += [f"{' to '.join(shares)} removed"]
        parts += [count(figures.needless, "needless")]
    left = f"{pc_words(figures.risk_left)} ({pc_words(figures.risk_left_low)} to {pc_words(figures.risk_left_high)})"
    return (
        f"95% intervals: {', '.join(parts)}, {count(figures.late, 'late')}. The risk left is {left}, by the Pcs at the "
        "commit time, so without what came late."
    )


def cost_sentence(figures: Figures) -> str:
    words = f"The policy takes {_rate(figures.reviews_a_day)} reviews a day." if figures.years > 0 else ""
    if figures.burns == 0:
        return words
    if figures.burns_sized == 0:
        return f"{words} The messages have no geometry to size the burns with."
    which = "The burns" if figures.burns_sized == figures.burns else f"The {figures.burns_sized:,} that can be sized"
    return f"{words} {which} take about {burn_words(two_digits(figures.dv_m_s, up=True))} in all."


def cautions(replay: Replay, figures: Figures) -> list[str]:
    """Return what the record cannot tell, or what would make these figures mislead."""
    found = []
    if replay.events["tca"].isna().any():
        found.append("Some or all of these events have no date, so there are no yearly rates.")
    elif not replay.years >= LEAST_YEARS:
        span = _span_words(np.nan_to_num(replay.years))
        found.append(f"This record of {span} is too short to defend a policy with. Its yearly rates are rough.")
    elif _has_gaps(replay):
        found.append(
            "The satellites' records cover different years, which lowers the yearly rates. Take one at a time."
        )
    if figures.stale:
        found.append(
            f"No burn or risk is counted for {counted(figures.stale, 'event')} whose Pc stood at the threshold, "
            f"but was over {OLDEST_DAYS:g} days old."
        )
    if figures.burns_unchecked:
        found.append(
            f"{figures.burns_unchecked:,} of the burns had no later Pc, so more may have been needless. Where a "
            "record stops before TCA, late events are missed too."
        )
    if replay.events["only_summaries"].any():
        found.append(
            "Public summaries stop when the Pc falls. So they overstate the burns, and hide the needless ones."
        )
    return found


def _has_gaps(replay: Replay) -> bool:
    """Tell whether most events are of satellites whose own record spans under three quarters of the whole."""
    tca = replay.events.groupby("satellite")["tca"]
    years = (tca.transform("max") - tca.transform("min")).dt.days / DAYS_A_YEAR
    return bool(years.median() < 0.75 * replay.years)


def _span_words(years: float) -> str:
    return f"{years:.1f} years" if years >= LEAST_YEARS else counted(max(round(years * DAYS_A_YEAR), 1), "day")


def _rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _share(value: float) -> str:
    """A burn never removes all of a risk."""
    return f"{min(max(0.0, value), 0.99):.0%}"
