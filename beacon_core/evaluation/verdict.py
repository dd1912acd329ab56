"""Do the chances fit what happened? One test answers that on every page, in the queue's warning and in a terminal."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.evaluation import metrics
from beacon_core.evaluation.reliability import event_weights, share_interval
from beacon_core.events.timeline import horizon_phrase
from beacon_core.words import limit_words

# On a long record any small error is clear. Only one of at least this factor is called a fault.
MATERIAL_FACTOR = 1.25
ENOUGH = metrics.LEAST_TO_RESAMPLE
# Errors can cancel, so parts of the events are tested too. There are several, so each must be surer.
PART_LEVEL = 0.99
_CHANCE_BANDS = {"under 5%": (0, 0.05), "of 5% to 20%": (0.05, 0.2), "of 20% or more": (0.2, np.inf)}
METHOD = (
    "**Expected** is the sum of the chances, and the interval around **seen** is binomial (Clopper-Pearson). Chances "
    f"are too high or too low when expected lies outside it, and differs by a factor of {MATERIAL_FACTOR:g} or more. "
    f"Reds and three bands of chance are also tested apart, at {PART_LEVEL:.0%}. With no such fault, and under "
    f"{ENOUGH} both expected and seen, there are too few to tell."
)


@dataclass(frozen=True)
class Tally:
    """Of some events that had a chance: the sum of those chances, and the positives seen, with their interval.

    The counts are whole, unless events are shared between splits.
    """

    events: float
    expected: float
    seen: float
    low: float
    high: float

    @classmethod
    def of(cls, chance: np.ndarray, happened: np.ndarray, weight: np.ndarray, level: float = 0.95) -> "Tally":
        weight = np.where(np.isnan(chance), 0, weight)
        events, seen = round(float(weight.sum()), 6), round(float(weight[happened].sum()), 6)
        low, high = share_interval(np.array(seen), np.array(events - seen), level)
        return cls(events, float(np.nansum(weight * chance)), seen, float(low * events), float(high * events))

    @property
    def is_outside_interval(self) -> bool:
        return not self.low <= self.expected <= self.high

    @property
    def is_telling(self) -> bool:
        return self.is_clearly_off or max(self.expected, self.seen) >= ENOUGH

    @property
    def is_clearly_off(self) -> bool:
        larger, smaller = max(self.expected, self.seen), min(self.expected, self.seen)
        return self.is_outside_interval and larger >= MATERIAL_FACTOR * smaller

    @property
    def direction(self) -> str:
        return "too high" if self.expected > self.seen else "too low"

    @property
    def counts(self) -> str:
        return f"{amount_words(self.expected)} expected, {self.seen:,.0f} seen"

    @property
    def interval(self) -> str:
        return f"{amount_words(self.low)} to {amount_words(self.high)}"


@dataclass(frozen=True)
class Verdict:
    """`parts` are by the words that follow "the chances". `ending_red` grades the chance of ending red."""

    horizon: str
    whole: Tally
    parts: dict[str, Tally]
    ending_red: Tally

    @classmethod
    def of(cls, rows: pd.DataFrame, horizon: str) -> "Verdict":
        """`rows` have event, label, chance, was_red, ended_red and red_chance. An event counts once in all."""
        chance, label = rows["chance"].to_numpy(dtype=float), rows["label"].to_numpy()
        weight = event_weights(rows["event"].to_numpy())
        parts = {"for reds": rows["was_red"].to_numpy()}
        parts |= {words: (low <= chance) & (chance < high) for words, (low, high) in _CHANCE_BANDS.items()}
        return cls(
            horizon,
            Tally.of(chance, label, weight),
            {words: Tally.of(chance, label, weight * chosen, PART_LEVEL) for words, chosen in parts.items()},
            Tally.of(rows["red_chance"].to_numpy(dtype=float), rows["ended_red"].to_numpy(), weight),
        )

    @property
    def fault(self) -> str:
        """What is clearly wrong, such as "chances for reds are too low (2.0 expected, 9 seen)"; empty if nothing is."""
        for subject, tally in {"chances": self.whole, **{f"chances {k}": v for k, v in self.parts.items()}}.items():
            if tally.is_clearly_off:
                return f"{subject} are {tally.direction} ({tally.counts})"
        return ""

    def sentence(self, positive: str) -> str:
        if self.whole.events == 0:
            return f"The model gave none of these events a chance {horizon_phrase(self.horizon)}."
        in_part = self.fault and not self.whole.is_clearly_off
        finding = f"The {self.fault}, though they add up in all" if in_part else _finding("chances", self.whole)
        return f"{finding}: {horizon_phrase(self.horizon)} the model {_expected_and_seen(self.whole, positive)}."

    def interval_sentence(self) -> str:
        if self.whole.events == 0:
            return ""
        words, reds = f"The 95% interval of the number seen is {self.whole.interval}.", self.parts["for reds"]
        if 0 < reds.events < self.whole.events:
            words += f" Among the {reds.events:,.0f} that were red then: {reds.counts}."
        return words

    def red_sentence(self, red_risk: float) -> str:
        """Empty for a model that gives no chance of ending red."""
        tally = self.ending_red
        if tally.events == 0:
            return ""
        return (
            f"{_finding('chances of ending red', tally)}: it {_expected_and_seen(tally, '')} at "
            f"{limit_words(10**red_risk)} or more (95% interval {tally.interval})."
        )


def base_rate_sentence(rows: pd.DataFrame, assumed: float, positive: str) -> str:
    """Say so where the chances assume a base rate that these events clearly do not have; empty otherwise."""
    tally = Tally.of(np.full(len(rows), assumed), rows["label"].to_numpy(), event_weights(rows["event"].to_numpy()))
    if not tally.is_clearly_off:
        return ""
    return (
        f"The base rates differ: the chances assume that {assumed:.1%} of events end {positive}, and "
        f"{tally.seen / tally.events:.1%} of these did. That alone makes them {tally.direction} for this data."
    )


def amount_words(events: float) -> str:
    return f"{events:,.0f}" if events >= 100 else f"{events:.1f}"


def _finding(subject: str, tally: Tally) -> str:
    if tally.is_clearly_off:
        return f"The {subject} are {tally.direction}"
    if not tally.is_telling:
        return f"There are too few to tell whether the {subject} fit"
    if tally.is_outside_interval:
        return f"The {subject} are a little {tally.direction}"
    return f"The {subject} fit what happened"


def _expected_and_seen(tally: Tally, kind: str) -> str:
    ending = f" to end {kind}" if kind else ""
    return f"expected {amount_words(tally.expected)}{ending}, and saw {tally.seen:,.0f}"
