"""Check whether events that are given a chance of p end high-risk that often.

`reliability_bins` gives the points of a reliability diagram. `CalibrationVerdict` compares the positives expected with
those seen. Every page, command and warning uses that one test, so they always agree.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from beacon_core.evaluation import metrics
from beacon_core.evaluation.metrics import bin_numbers
from beacon_core.events.timeline import describe_horizon
from beacon_core.formatting import format_limit

# On a long record, even a small error is significant. It counts as a fault only if it is at least this factor.
MATERIAL_FACTOR = 1.25
MIN_POSITIVES = metrics.MIN_POSITIVES_TO_RESAMPLE
# Errors can cancel, so subsets of the events are tested too. As there are several, each needs higher confidence.
PART_LEVEL = 0.99
_CHANCE_BANDS = {"under 5%": (0, 0.05), "of 5% to 20%": (0.05, 0.2), "of 20% or more": (0.2, np.inf)}
METHOD_NOTE = (
    "**Expected** is the sum of the chances, and the interval around **seen** is binomial (Clopper-Pearson). Chances "
    f"are too high or too low when expected lies outside it, and differs by a factor of {MATERIAL_FACTOR:g} or more. "
    f"Reds and three bands of chance are also tested apart, at {PART_LEVEL:.0%}. With no such fault, and under "
    f"{MIN_POSITIVES} both expected and seen, there are too few to tell."
)


def reliability_bins(
    label: np.ndarray,
    probability: np.ndarray,
    *,
    event: np.ndarray | None = None,
    bins: int = 10,
    quantile: bool = True,
) -> pd.DataFrame:
    """Return one row for each bin that has events. Equal probabilities share a bin.

    The columns are start, end, predicted, observed, rows, events, positives, and the low and high of a 95% interval for
    `observed`. If `event` is given, the rows of one event count as one in total.
    """
    _, which = np.unique(bin_numbers(probability, bins, quantile=quantile), return_inverse=True)
    weight = np.ones(len(label)) if event is None else event_weights(event)
    events, positives = np.bincount(which, weight), np.bincount(which, weight * label)
    low, high = binomial_interval(positives, np.bincount(which, weight * ~label))
    span = pd.Series(probability).groupby(which)
    return pd.DataFrame(
        {
            "start": span.min(),
            "end": span.max(),
            "predicted": np.bincount(which, weight * probability) / events,
            "observed": positives / events,
            "rows": np.bincount(which),
            "events": events,
            "positives": positives,
            "low": low,
            "high": high,
        }
    )


def event_weights(event: np.ndarray) -> np.ndarray:
    """Return row weights that add up to 1 for each event, so that one tested in several splits counts once."""
    return 1 / np.bincount(event)[event]


def binomial_interval(
    positives: np.ndarray, negatives: np.ndarray, level: float = 0.95
) -> tuple[np.ndarray, np.ndarray]:
    """Return the low and high ends of the Clopper-Pearson interval for the share of positives."""
    low = np.where(positives > 0, betaincinv(np.maximum(positives, 1e-9), negatives + 1, (1 - level) / 2), 0.0)
    high = np.where(negatives > 0, betaincinv(positives + 1, np.maximum(negatives, 1e-9), (1 + level) / 2), 1.0)
    return low, high


@dataclass(frozen=True)
class OutcomeTally:
    """The positives expected and seen among the events that had a chance.

    `expected` is the sum of the chances, and `low` to `high` is the interval of `seen`. The counts are whole numbers,
    unless events are shared between splits.
    """

    events: float
    expected: float
    seen: float
    low: float
    high: float

    @classmethod
    def of(cls, chance: np.ndarray, happened: np.ndarray, weight: np.ndarray, level: float = 0.95) -> "OutcomeTally":
        weight = np.where(np.isnan(chance), 0, weight)
        events, seen = round(float(weight.sum()), 6), round(float(weight[happened].sum()), 6)
        low, high = binomial_interval(np.array(seen), np.array(events - seen), level)
        return cls(events, float(np.nansum(weight * chance)), seen, float(low * events), float(high * events))

    @property
    def is_outside_interval(self) -> bool:
        return not self.low <= self.expected <= self.high

    @property
    def is_conclusive(self) -> bool:
        """Whether the chances are clearly off, or there are enough positives to say that they are not."""
        return self.is_clearly_off or max(self.expected, self.seen) >= MIN_POSITIVES

    @property
    def is_clearly_off(self) -> bool:
        """Whether the expected number is outside the interval of the number seen, and differs from it materially."""
        larger, smaller = max(self.expected, self.seen), min(self.expected, self.seen)
        return self.is_outside_interval and larger >= MATERIAL_FACTOR * smaller

    @property
    def direction(self) -> str:
        return "too high" if self.expected > self.seen else "too low"

    @property
    def finding(self) -> str:
        """The finding on the chances, such as "too high" or "fit"."""
        if self.is_clearly_off:
            return self.direction
        if not self.is_conclusive:
            return "too few to tell"
        return f"a little {self.direction}" if self.is_outside_interval else "fit"

    @property
    def counts(self) -> str:
        return f"{format_amount(self.expected)} expected, {self.seen:,.0f} seen"

    @property
    def interval(self) -> str:
        return f"{format_amount(self.low)} to {format_amount(self.high)}"


@dataclass(frozen=True)
class CalibrationVerdict:
    """The tallies of all events at one horizon, and of subsets of them.

    The keys of `parts` complete the phrase "the chances", as in "for reds". `ending_red` tests the chance of ending
    red.
    """

    horizon: str
    whole: OutcomeTally
    parts: dict[str, OutcomeTally]
    ending_red: OutcomeTally

    @classmethod
    def of(cls, rows: pd.DataFrame, horizon: str) -> "CalibrationVerdict":
        """Tally scores that have the columns event, label, chance, was_red, ended_red and red_chance."""
        chance, label = rows["chance"].to_numpy(dtype=float), rows["label"].to_numpy()
        weight = event_weights(rows["event"].to_numpy())
        parts = {"for reds": rows["was_red"].to_numpy()}
        parts |= {words: (low <= chance) & (chance < high) for words, (low, high) in _CHANCE_BANDS.items()}
        return cls(
            horizon,
            OutcomeTally.of(chance, label, weight),
            {words: OutcomeTally.of(chance, label, weight * chosen, PART_LEVEL) for words, chosen in parts.items()},
            OutcomeTally.of(rows["red_chance"].to_numpy(dtype=float), rows["ended_red"].to_numpy(), weight),
        )

    @property
    def fault(self) -> str:
        """The first clear error, such as "chances for reds are too low (2.0 expected, 9 seen)", or "" if none."""
        tallies = {"chances": self.whole} | {f"chances {name}": tally for name, tally in self.parts.items()}
        for subject, tally in tallies.items():
            if tally.is_clearly_off:
                return f"{subject} are {tally.direction} ({tally.counts})"
        return ""

    @property
    def in_brief(self) -> str:
        """The finding of `sentence` in a few words, for a table."""
        if self.fault and not self.whole.is_clearly_off:
            name, part = next((name, part) for name, part in self.parts.items() if part.is_clearly_off)
            return f"{name}: {part.direction}"
        return self.whole.finding

    def sentence(self, positive: str) -> str:
        """Say whether the chances fit what happened. `positive` is the adjective for a positive event."""
        if self.whole.events == 0:
            return f"The model gave none of these events a chance {describe_horizon(self.horizon)}."
        in_part = self.fault and not self.whole.is_clearly_off
        finding = f"The {self.fault}, though they add up in all" if in_part else _finding("chances", self.whole)
        return f"{finding}: {describe_horizon(self.horizon)} the model {_expected_and_seen(self.whole, positive)}."

    def interval_sentence(self) -> str:
        if self.whole.events == 0:
            return ""
        words, reds = f"The 95% interval of the number seen is {self.whole.interval}.", self.parts["for reds"]
        if 0 < reds.events < self.whole.events:
            words += f" Among the {reds.events:,.0f} that were red then: {reds.counts}."
        return words

    def red_sentence(self, red_risk: float) -> str:
        """Say whether the chances of ending red fit what happened. Return "" if the model gives none."""
        tally = self.ending_red
        if tally.events == 0:
            return ""
        return (
            f"{_finding('chances of ending red', tally)}: it {_expected_and_seen(tally, '')} at "
            f"{format_limit(10**red_risk)} or more (95% interval {tally.interval})."
        )


def base_rate_sentence(rows: pd.DataFrame, assumed: float, positive: str) -> str:
    """Say that the events' base rate clearly differs from the assumed one. Return "" if it does not."""
    weight = event_weights(rows["event"].to_numpy())
    tally = OutcomeTally.of(np.full(len(rows), assumed), rows["label"].to_numpy(), weight)
    if not tally.is_clearly_off:
        return ""
    return (
        f"The base rates differ: the chances assume that {assumed:.1%} of events end {positive}, and "
        f"{tally.seen / tally.events:.1%} of these did. That alone makes them {tally.direction} for this data."
    )


def format_amount(events: float) -> str:
    """Format a fractional number of events, with one decimal if it is under 100."""
    return f"{events:,.0f}" if events >= 100 else f"{events:.1f}"


def _finding(subject: str, tally: OutcomeTally) -> str:
    if not tally.is_conclusive:
        return f"There are too few to tell whether the {subject} fit"
    return f"The {subject} are {tally.finding}" if tally.is_outside_interval else f"The {subject} fit what happened"


def _expected_and_seen(tally: OutcomeTally, kind: str) -> str:
    ending = f" to end {kind}" if kind else ""
    return f"expected {format_amount(tally.expected)}{ending}, and saw {tally.seen:,.0f}"
