"""Whether a chance means what it says, in words. `scores` are an Evidence's at one horizon."""

import numpy as np
import pandas as pd

from beacon_core.evaluation.reliability import event_weights
from beacon_core.evaluation.track_record import Tally

NEAR_TEN_PERCENT = (0.05, 0.2)


def ten_percent_sentences(scores: pd.DataFrame, positive: str) -> tuple[str, str]:
    """The answer, and its interval."""
    lowest, highest = NEAR_TEN_PERCENT
    near = scores["probability"].between(lowest, highest).to_numpy()
    window = f"{lowest:.0%} to {highest:.0%}"
    if not near.any():
        return f"No event was given {window}, so nothing shows whether a 10% chance means 10%.", ""
    tally = _tally(scores, scores["probability"].to_numpy(dtype=float), near)
    if tally.is_clearly_off:
        answer = f"A 10% chance does not mean 10% here: it is too {'low' if tally.seen > tally.expected else 'high'}."
    elif tally.is_telling:
        answer = "A 10% chance means about 10%."
    else:
        answer = "A 10% chance may well mean 10%, but too few events were given one to be sure."
    return (
        f"{answer} Events given {window} averaged {tally.expected / tally.events:.0%}, and "
        f"{tally.seen / tally.events:.0%} of them ended {positive}.",
        f"The 95% interval of that share is {tally.low / tally.events:.0%} to {tally.high / tally.events:.0%}, "
        f"from {tally.events:,.0f} events.",
    )


def base_rate_mismatch(scores: pd.DataFrame, positive: str) -> str:
    """Empty unless the chances assume a base rate that these events clearly do not have."""
    tally = _tally(scores, scores["assumed_rate"].to_numpy(dtype=float), np.ones(len(scores), dtype=bool))
    if not tally.is_clearly_off:
        return ""
    return (
        f"The base rates differ: the chances assume that {tally.expected / tally.events:.1%} of events end "
        f"{positive}, and {tally.seen / tally.events:.1%} of these did. That alone makes every chance too "
        f"{'low' if tally.seen > tally.expected else 'high'} for this data."
    )


def bins_sentence(bins: pd.DataFrame, events: int, calibration_slope: float, *, quantile: bool) -> str:
    binned = round(bins["events"].sum())
    parts = ["Bars are 95% intervals."]
    if binned < events:
        parts.append(f"The bins hold {binned:,} of the {events:,} events; the others were in no split's test set.")
    if not quantile:
        crowd = bins["events"].max() / bins["events"].sum()
        parts.append(f"Equal-width bins put {crowd:.0%} of events in one bin, and leave the rest too thin to judge.")
    parts.append(
        f"The calibration slope is {calibration_slope:.2f}. Under 1, chances are too extreme, and over 1 too timid. "
        "It does not show whether they are all too high or too low."
    )
    return " ".join(parts)


def _tally(scores: pd.DataFrame, chance: np.ndarray, chosen: np.ndarray) -> Tally:
    weight = event_weights(scores["event"].to_numpy()) * chosen
    seen = weight[scores["label"].to_numpy()].sum()
    return Tally.from_counts(weight.sum(), float(np.nansum(weight * chance)), seen)
