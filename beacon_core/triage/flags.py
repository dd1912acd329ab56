"""Flags on an event. Those about quality inform, and never change a rank."""

import enum
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from beacon_core.encounter.straight_line import REACH_SIGMAS, SLOW_RADIANS
from beacon_core.events.identity import SLOW_SPEED_M_S
from beacon_core.events.pc_3d import RESULT_COLUMNS, STANDS_FROM, excess_of_3d
from beacon_core.events.proof import DOUBT_WORDS, Doubt
from beacon_core.events.silence import LAPSES_AFTER_HOURS
from beacon_core.model.bundle import Models
from beacon_core.model.domain import Withheld
from beacon_core.schema import has_placeholder, numbers, risk_from_pc, spelling, texts
from beacon_core.triage.satellites import passes_words
from beacon_core.triage.settings import Band

RMS_LIMITS = {"PAYLOAD": 1.5, "ROCKET BODY": 2.0}
DEBRIS_RMS_LIMIT = 5.0
LEAST_RESIDUALS_PERCENT = 80
LOW_ORBIT_RADIANS_A_SECOND = 0.0011

COLUMNS_READ = {
    *(f"{side}_{name}" for side in "tc" for name in ("weighted_rms", "object_type", "residuals_accepted")),
    *(f"{side}_{name}" for side in "tc" for name in ("time_lastob_end", "sigma_r", "sigma_t", "h_per")),
    *("faults", "stated_pc", "computed_pc", "radius", "max_risk_scaling", "relative_speed", *RESULT_COLUMNS),
}


class Flag(enum.Flag):
    LAPSED = enum.auto()
    DISAGREE = enum.auto()
    PC_3D = enum.auto()
    AT_USERS_RADIUS = enum.auto()
    CANDIDATE = enum.auto()
    RED_CANDIDATE = enum.auto()
    NO_RADIUS = enum.auto()
    MISMATCH = enum.auto()
    UNDERSTATED = enum.auto()
    DOUBTFUL_2D = enum.auto()
    SLOW = enum.auto()
    DILUTION = enum.auto()
    HIGH_RMS = enum.auto()
    FEW_RESIDUALS = enum.auto()
    OLD_OBSERVATION = enum.auto()
    MISSING_INPUTS = enum.auto()
    IN_TRAINING = enum.auto()


class Wording(NamedTuple):
    label: str
    meaning: str


# These come before the reason for no chance.
_LEADING = Flag.LAPSED | Flag.DISAGREE | Flag.PC_3D | Flag.AT_USERS_RADIUS | Flag.DOUBTFUL_2D
# These are shown beside the band, since they change what it means.
BAND_MARKS = {Flag.LAPSED: "lapsed", Flag.DOUBTFUL_2D: "doubtful"}
WORDING = {
    Flag.LAPSED: Wording(
        "lapsed",
        f"It has lapsed: the public feed has run for {LAPSES_AFTER_HOURS:g} hours or more without reporting it. For a "
        "red, that mostly means that its Pc has fallen below 1e-04. It keeps its band, and it may return.",
    ),
    Flag.DISAGREE: Wording(
        "series disagree", "Providers or ephemerides put this event in different bands. The worst is shown."
    ),
    Flag.CANDIDATE: Wording(
        "candidate burn", "Only a candidate burn has been screened, not the orbit that is being flown."
    ),
    Flag.RED_CANDIDATE: Wording("red candidate", "A candidate burn has been screened, and is red."),
    Flag.AT_USERS_RADIUS: Wording(
        "own Pc at your radius", "At the radius that you gave, BEACON's own Pc is red, and above the stated one."
    ),
    Flag.NO_RADIUS: Wording(
        "no radius", "The message states no Pc, and has no hard-body radius to compute one with. Give a radius."
    ),
    Flag.MISMATCH: Wording("Pc mismatch", "The stated Pc and BEACON's own differ by more than ten times."),
    Flag.UNDERSTATED: Wording("own Pc worse", "BEACON's own Pc, from the message's geometry, is in a worse band."),
    Flag.DOUBTFUL_2D: Wording(
        "2D Pc doubtful",
        "The encounter is too long or curved for a 2D Pc, so the true Pc may be far higher. BEACON could not compute "
        "the 3D one, which takes both states, full 6 x 6 covariances and a radius.",
    ),
    Flag.PC_3D: Wording(
        "3D Pc",
        "The encounter is too long or curved for the 2D method, which assumes straight lines. BEACON's 3D Pc allows "
        f"for that, and stands because it is over {STANDS_FROM - 1:.0%} higher.",
    ),
    Flag.SLOW: Wording("slow encounter", f"The relative speed is below {SLOW_SPEED_M_S:g} m/s."),
    Flag.DILUTION: Wording(
        "dilution", "The covariance is so large that it lowers the Pc. Better tracking could put it in a worse band."
    ),
    Flag.HIGH_RMS: Wording("high RMS", "An orbit fit's weighted RMS is above the limit for its kind of object."),
    Flag.FEW_RESIDUALS: Wording(
        "few residuals", f"An orbit fit accepted under {LEAST_RESIDUALS_PERCENT}% of its residuals."
    ),
    Flag.OLD_OBSERVATION: Wording("old observation", "An object's last observation was two days old or more."),
    Flag.MISSING_INPUTS: Wording(
        "missing inputs", "Some optional model inputs are missing, so the probability leans more on risk alone."
    ),
    Flag.IN_TRAINING: Wording(
        "seen in training", "The model was trained on this event, so only the members that never saw it score it."
    ),
}


def message_flags(messages: pd.DataFrame) -> dict[Flag, np.ndarray]:
    """The flags that a message raises by itself."""

    def either(name: str) -> np.ndarray:
        return np.array([numbers(messages, f"{side}_{name}") for side in "tc"])

    kinds = [spelling(texts(messages, f"{side}_object_type")) for side in "tc"]
    limits = np.array([kind.map(RMS_LIMITS).fillna(DEBRIS_RMS_LIMIT).to_numpy(dtype=float) for kind in kinds])
    return {
        Flag.NO_RADIUS: np.isnan(numbers(messages, "risk")) & np.isfinite(numbers(messages, "plane_sigma_major")),
        Flag.SLOW: numbers(messages, "relative_speed") < SLOW_SPEED_M_S,
        Flag.HIGH_RMS: (either("weighted_rms") > limits).any(axis=0),
        Flag.FEW_RESIDUALS: (either("residuals_accepted") < LEAST_RESIDUALS_PERCENT).any(axis=0),
        Flag.OLD_OBSERVATION: (either("time_lastob_end") >= 2).any(axis=0),
    }


def standing_flags(messages: pd.DataFrame) -> dict[Flag, np.ndarray]:
    """The flags that belong to a Pc, so that they stay with it while it stands."""
    stated, computed = (risk_from_pc(numbers(messages, name)) for name in ("stated_pc", "computed_pc"))
    return {Flag.PC_3D: excess_of_3d(messages) > STANDS_FROM, Flag.MISMATCH: np.abs(stated - computed) > 1}


def has_unchecked_doubt(messages: pd.DataFrame) -> np.ndarray:
    # A row without a geometry cannot be tested, but a slow encounter is doubtful whatever that is.
    along = np.fmax(numbers(messages, "t_sigma_t"), numbers(messages, "c_sigma_t"))
    is_slow = REACH_SIGMAS * along * LOW_ORBIT_RADIANS_A_SECOND > SLOW_RADIANS * numbers(messages, "relative_speed")
    tested = numbers(messages, "doubtful_2d")
    doubtful = np.where(np.isnan(tested), is_slow & ~has_placeholder(messages), tested == 1)
    return doubtful & np.isnan(numbers(messages, "pc_3d"))


def dilution(messages: pd.DataFrame) -> np.ndarray:
    """By how many decades a smaller covariance could raise each Pc. The radius cancels out."""
    scaling = numbers(messages, "max_risk_scaling").clip(1e-30, 1)
    return np.where(has_placeholder(messages), np.nan, np.log10(np.exp(scaling - 1) / scaling))


def as_bits(raised: dict[Flag, np.ndarray]) -> np.ndarray:
    """One number a row, which `Flag(number)` turns back into its flags."""
    return np.sum([flag.value * rows for flag, rows in raised.items()], axis=0)


def band_marks(raised: int) -> list[str]:
    return [mark for flag, mark in BAND_MARKS.items() if flag.value & raised]


def doubt_words(doubt: int, band: str) -> str:
    """Return the one flag that says why a red is not cleared, or why a milder Pc is not trusted; empty for none."""
    if doubt == Doubt.NONE:
        return ""
    if band == Band.RED:
        return (
            f"not cleared: the {'other' if doubt == Doubt.SAME_TIME else 'newer'} message {DOUBT_WORDS[Doubt(doubt)]}"
        )
    if doubt in (Doubt.NO_PC, Doubt.PLACEHOLDER):
        return f"{'no Pc' if doubt == Doubt.NO_PC else 'placeholder covariance'} in the newest message"
    if band == Band.UNKNOWN and doubt == Doubt.OWN_PC_RED:
        return "a stated green that its message contradicts"
    return f"in doubt: a message {DOUBT_WORDS[Doubt(doubt)]}"


def withheld_words(event: Mapping[str, Any], models: Models) -> str:
    """Return why an event has no chance."""
    domain = models.of_event(event).card.domain
    words = Withheld(event["withheld"]).in_words(domain, lapsed=event["lapsed"])
    return words or doubt_words(event["doubt"], event["band"])


def flag_words(events: pd.DataFrame, models: Models) -> pd.Series:
    """The public `flags` column, from `doubt`, `withheld`, `faults`, `raised` and its linked passes."""

    @cache
    def words(question: str, simulated: bool, doubt: int, band: str, withheld: int, faults: str, raised: int) -> str:
        leading = [WORDING[flag].label for flag in Flag(raised) & _LEADING]
        others = [WORDING[flag].label for flag in Flag(raised) & ~_LEADING]
        no_chance = Withheld(withheld).in_words(
            models.answering(question, simulated).card.domain, lapsed=Flag.LAPSED in Flag(raised)
        )
        leading.insert(0 if band == Band.RED else len(leading), doubt_words(doubt, band))
        return "; ".join(filter(None, [*leading, no_chance, faults, *others]))

    parts = (
        events[name].tolist() for name in ("question", "simulated", "doubt", "band", "withheld", "faults", "raised")
    )
    found = pd.Series(list(map(words, *parts)), index=events.index, dtype="str")
    linked = events.loc[events["passes"] > 1, ["passes", "passes_pc", "leads_passes"]].assign(others=found)
    with_passes = [
        "; ".join(filter(None, [others, passes_words(count, pc, leads)][:: -1 if leads else 1]))
        for count, pc, leads, others in linked.itertuples(index=False)
    ]
    return found.mask(events["passes"] > 1, pd.Series(with_passes, linked.index, dtype="str"))


def remedies(events: pd.DataFrame) -> pd.Series:
    """For events without a usable Pc: what would give them one."""

    def remedy(only_summaries: bool, doubt: int, faults: str, raised: int) -> str:
        if Flag.NO_RADIUS in Flag(raised):
            return "Give a default radius in Settings"
        if doubt in (Doubt.PLACEHOLDER, Doubt.DEFAULT_COVARIANCE, Doubt.TOO_WIDE):
            return "Ask for tracking, or for the other operator's ephemeris"
        if only_summaries:
            return "Ask for the full message: this summary has no Pc"
        return "Ask the provider to send it again" if faults else "Ask the provider for a Pc or a covariance"

    parts = (events[name].tolist() for name in ("only_summaries", "doubt", "faults", "raised"))
    return pd.Series(list(map(remedy, *parts)), index=events.index, dtype="str")


def in_sentences(event: pd.Series) -> list[str]:
    """What an event's faults and flags mean."""
    doubt = doubt_words(event["doubt"], event["band"]) if event["band"] != Band.UNKNOWN else ""
    faults = [f"In the message, {event['faults']}."] if event["faults"] else []
    return (
        [f"{doubt[:1].upper()}{doubt[1:]}."] * bool(doubt)
        + faults
        + [WORDING[flag].meaning for flag in Flag(int(event["raised"]))]
    )
