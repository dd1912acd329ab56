"""The flags on an event, and their text.

Each `Flag` is one bit of the queue's `flag_bits`. They inform the analyst, and never change a rank. The flags that make
a Pc unusable are the quality flags of `events.validation`, which are only described here.
"""

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from beacon_core.encounter.probability_3d import REACH_SIGMAS, SLOW_RADIANS
from beacon_core.events.geometry import has_guessed_radius
from beacon_core.events.identity import SLOW_SPEED_M_S
from beacon_core.events.pc_3d import GOVERNING_3D_RATIO, pc_3d_ratio
from beacon_core.events.public_feed import LAPSES_AFTER_HOURS
from beacon_core.events.validation import QUALITY_FLAG_TEXT, QualityFlag
from beacon_core.model.domain import WithheldReason
from beacon_core.model.model_set import Models
from beacon_core.schema import has_placeholder, is_3d_pc, is_maximum_pc, normalise_text, numbers, risk_from_pc, texts
from beacon_core.triage.satellites import describe_passes
from beacon_core.triage.settings import Band

RMS_LIMITS = {"PAYLOAD": 1.5, "ROCKET BODY": 2.0}
DEBRIS_RMS_LIMIT = 5.0
MIN_RESIDUALS_PERCENT = 80
LOW_ORBIT_RADIANS_A_SECOND = 0.0011
# The flag that a burn which was dropped, or is overdue, can put on an event.
RESTS_ON_NO_BURN = "clear only on an ephemeris that may hold a burn that was not flown"


class Flag(enum.Flag):
    """One fact about an event. FLAG_TEXTS says what each means."""

    LAPSED = enum.auto()
    DISAGREE = enum.auto()
    PC_3D = enum.auto()
    AT_USERS_RADIUS = enum.auto()
    CANDIDATE = enum.auto()
    RED_CANDIDATE = enum.auto()
    MAXIMUM_PC = enum.auto()
    LOWER_BOUND = enum.auto()
    GUESSED_RADIUS = enum.auto()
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


class FlagText(NamedTuple):
    label: str
    meaning: str


# These come before the reason for no chance.
_LEADING = Flag.LAPSED | Flag.DISAGREE | Flag.PC_3D | Flag.AT_USERS_RADIUS | Flag.DOUBTFUL_2D
# These are shown beside the band, since they change what it means.
ABOUT_THE_MODEL = Flag.MISSING_INPUTS | Flag.IN_TRAINING
BAND_MARKS = {Flag.LAPSED: "lapsed", Flag.DOUBTFUL_2D: "doubtful"}
FLAG_TEXTS = {
    Flag.LAPSED: FlagText(
        "lapsed",
        f"It has lapsed: the public feed has run for {LAPSES_AFTER_HOURS:g} hours or more without reporting it. For a "
        "red, that mostly means that its Pc has fallen below 1e-04. It keeps its band, and it may return.",
    ),
    Flag.DISAGREE: FlagText(
        "series disagree", "Providers or ephemerides put this event in different bands. The worst is shown."
    ),
    Flag.CANDIDATE: FlagText(
        "candidate burn", "Only a candidate burn has been screened, not the orbit that is being flown."
    ),
    Flag.RED_CANDIDATE: FlagText("red candidate", "A candidate burn has been screened, and is red."),
    Flag.AT_USERS_RADIUS: FlagText(
        "own Pc at your radius", "At the radius that you gave, BEACON's own Pc is red, and above the stated one."
    ),
    Flag.MAXIMUM_PC: FlagText(
        "maximum Pc",
        "The provider states the highest Pc that any covariance could give. The true one may be far lower.",
    ),
    Flag.LOWER_BOUND: FlagText(
        "one object's radius",
        "Only one object has a radius, and that alone gives a red. The true Pc is higher. Set a default radius in "
        "Settings, so that a later message can clear it.",
    ),
    Flag.GUESSED_RADIUS: FlagText(
        "radius from area", "The message states no Pc, and BEACON's own rests on a radius that is guessed from AREA_PC."
    ),
    Flag.NO_RADIUS: FlagText(
        "no radius", "The message states no Pc, and has no hard-body radius to compute one with. Give a radius."
    ),
    Flag.MISMATCH: FlagText("Pc mismatch", "The stated Pc and BEACON's own differ by more than ten times."),
    Flag.UNDERSTATED: FlagText("own Pc worse", "BEACON's own Pc, from the message's geometry, is in a worse band."),
    Flag.DOUBTFUL_2D: FlagText(
        "2D Pc doubtful",
        "The encounter is too long or curved for a 2D Pc, so the true Pc may be far higher. BEACON could not compute "
        "the 3D one, which takes both states, full 6 x 6 covariances and a radius.",
    ),
    Flag.PC_3D: FlagText(
        "3D Pc",
        "The encounter is too long or curved for the 2D method, which assumes straight lines. BEACON's 3D Pc allows "
        f"for that, and stands because it is over {GOVERNING_3D_RATIO - 1:.0%} higher.",
    ),
    Flag.SLOW: FlagText("slow encounter", f"The relative speed is below {SLOW_SPEED_M_S:g} m/s."),
    Flag.DILUTION: FlagText(
        "dilution", "The covariance is so large that it lowers the Pc. Better tracking could put it in a worse band."
    ),
    Flag.HIGH_RMS: FlagText("high RMS", "An orbit fit's weighted RMS is above the limit for its kind of object."),
    Flag.FEW_RESIDUALS: FlagText(
        "few residuals", f"An orbit fit accepted under {MIN_RESIDUALS_PERCENT}% of its residuals."
    ),
    Flag.OLD_OBSERVATION: FlagText("old observation", "An object's last observation was two days old or more."),
    Flag.MISSING_INPUTS: FlagText(
        "missing inputs", "Some optional model inputs are missing, so the probability leans more on risk alone."
    ),
    Flag.IN_TRAINING: FlagText(
        "seen in training", "The model was trained on this event, so only the members that never saw it score it."
    ),
}


def message_flags(messages: pd.DataFrame) -> dict[Flag, np.ndarray]:
    """Mark for each flag the messages that raise it, for the flags that go by the message shown."""

    def either(name: str) -> np.ndarray:
        return np.array([numbers(messages, f"{side}_{name}") for side in "tc"])

    kinds = [normalise_text(texts(messages, f"{side}_object_type")) for side in "tc"]
    limits = np.array([kind.map(RMS_LIMITS).fillna(DEBRIS_RMS_LIMIT).to_numpy(dtype=float) for kind in kinds])
    return {
        Flag.NO_RADIUS: np.isnan(numbers(messages, "risk")) & np.isfinite(numbers(messages, "plane_sigma_major")),
        Flag.SLOW: numbers(messages, "relative_speed") < SLOW_SPEED_M_S,
        Flag.HIGH_RMS: (either("weighted_rms") > limits).any(axis=0),
        Flag.FEW_RESIDUALS: (either("residuals_accepted") < MIN_RESIDUALS_PERCENT).any(axis=0),
        Flag.OLD_OBSERVATION: (either("time_lastob_end") >= 2).any(axis=0),
    }


def governing_flags(messages: pd.DataFrame) -> dict[Flag, np.ndarray]:
    """Mark for each flag the messages that raise it, for the flags that go by the governing message."""
    stated, computed = (risk_from_pc(numbers(messages, name)) for name in ("stated_pc", "computed_pc"))
    is_maximum = is_maximum_pc(messages)
    return {
        Flag.PC_3D: pc_3d_ratio(messages) > GOVERNING_3D_RATIO,
        Flag.MISMATCH: (computed - stated > 1) | ((stated - computed > 1) & ~is_maximum),
        Flag.MAXIMUM_PC: is_maximum,
        Flag.GUESSED_RADIUS: np.isnan(stated) & np.isfinite(computed) & has_guessed_radius(messages),
    }


def lacks_needed_3d_pc(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages whose 2D Pc is doubtful and that have no 3D Pc."""
    # A row without a geometry cannot be tested. Its 2D Pc is still doubtful if the encounter is slow.
    along = np.fmax(numbers(messages, "t_sigma_t"), numbers(messages, "c_sigma_t"))
    is_slow = REACH_SIGMAS * along * LOW_ORBIT_RADIANS_A_SECOND > SLOW_RADIANS * numbers(messages, "relative_speed")
    tested = numbers(messages, "doubtful_2d")
    doubtful = np.where(np.isnan(tested), is_slow & ~has_placeholder(messages), tested == 1)
    return doubtful & np.isnan(numbers(messages, "pc_3d")) & ~is_3d_pc(messages)


def dilution(messages: pd.DataFrame) -> np.ndarray:
    """Return by how many decades a smaller covariance could raise each Pc. It does not depend on the radius."""
    scaling = numbers(messages, "max_risk_scaling").clip(1e-30, 1)
    return np.where(has_placeholder(messages), np.nan, np.log10(np.exp(scaling - 1) / scaling))


def as_bits(raised: dict[Flag, np.ndarray]) -> np.ndarray:
    """Return one integer for each row, which `Flag(number)` turns back into its flags."""
    return np.sum([flag.value * rows for flag, rows in raised.items()], axis=0)


def band_marks(raised: int) -> list[str]:
    """Return the words to show beside the band of an event with these `flag_bits`."""
    return [mark for flag, mark in BAND_MARKS.items() if flag.value & raised]


def describe_quality_flag(quality_flag: int, band: str) -> str:
    """Return the one flag that says why a red is not cleared, or why a milder Pc is not trusted; empty for none."""
    if quality_flag == QualityFlag.NONE:
        return ""
    if band == Band.RED:
        which = "other" if quality_flag == QualityFlag.SAME_SCREENING else "newer"
        return f"not cleared: the {which} message {QUALITY_FLAG_TEXT[QualityFlag(quality_flag)]}"
    if quality_flag in (QualityFlag.NO_PC, QualityFlag.PLACEHOLDER):
        return f"{'no Pc' if quality_flag == QualityFlag.NO_PC else 'placeholder covariance'} in the newest message"
    if band == Band.UNKNOWN and quality_flag == QualityFlag.OWN_PC_RED:
        return "a stated green that its message contradicts"
    return f"in doubt: a message {QUALITY_FLAG_TEXT[QualityFlag(quality_flag)]}"


def describe_withheld(event: Mapping[str, Any], models: Models) -> str:
    """Return why an event has no chance."""
    domain = models.for_event(event).card.domain
    words = WithheldReason(event["withheld"]).describe(domain, lapsed=event["lapsed"])
    return words or describe_quality_flag(event["quality_flag"], event["band"])


def describe_flags(events: pd.DataFrame, models: Models) -> pd.Series:
    """Return the queue's public `flags` column.

    It joins each event's quality flag, the reason for no chance, its message's faults, its flags and its linked passes.
    """

    def describe(target: str, simulated: bool, quality: int, band: str, withheld: int, faults: str, bits: int) -> str:
        leading = [FLAG_TEXTS[flag].label for flag in Flag(bits) & _LEADING]
        others = [FLAG_TEXTS[flag].label for flag in Flag(bits) & ~_LEADING]
        domain = models.for_target(target, simulated).card.domain
        no_chance = WithheldReason(withheld).describe(domain, lapsed=Flag.LAPSED in Flag(bits))
        leading.insert(0 if band == Band.RED else len(leading), describe_quality_flag(quality, band))
        return "; ".join(filter(None, [*leading, no_chance, faults, *others]))

    names = ("target", "simulated", "quality_flag", "band", "withheld", "faults", "flag_bits")
    # Thousands of events share a few combinations.
    combination = events.groupby(list(names), sort=False, dropna=False).ngroup().to_numpy()
    examples = events[list(names)].iloc[np.unique(combination, return_index=True)[1]]
    found = pd.Series(
        pd.array([describe(*row) for row in examples.itertuples(index=False)], dtype="str")[combination], events.index
    )
    linked = events.loc[events["passes"] > 1, ["passes", "passes_pc", "leads_passes"]].assign(others=found)
    with_passes = []
    for count, pc, leads, others in linked.itertuples(index=False):
        passes = describe_passes(count, pc, leads)
        with_passes.append("; ".join(filter(None, [passes, others] if leads else [others, passes])))
    return found.mask(events["passes"] > 1, pd.Series(with_passes, linked.index, dtype="str"))


def remedies(events: pd.DataFrame) -> pd.Series:
    """Return for each event without a usable Pc what the analyst can do to get one."""

    def remedy(only_summaries: bool, quality_flag: int, faults: str, bits: int) -> str:
        if Flag.NO_RADIUS in Flag(bits):
            return "Give a default radius in Settings"
        if quality_flag in (QualityFlag.PLACEHOLDER, QualityFlag.DEFAULT_COVARIANCE, QualityFlag.TOO_WIDE):
            return "Ask for tracking, or for the other operator's ephemeris"
        if only_summaries:
            return "Ask for the full message: this summary has no Pc"
        return "Ask the provider to send it again" if faults else "Ask the provider for a Pc or a covariance"

    parts = (events[name].tolist() for name in ("only_summaries", "quality_flag", "faults", "flag_bits"))
    return pd.Series(list(map(remedy, *parts)), index=events.index, dtype="str")


def flags_of_the_event(flags: pd.Series) -> pd.Series:
    """Return each row's `flags` without those that are about the model, and say nothing of the event itself."""
    labels = "|".join(FLAG_TEXTS[flag].label for flag in ABOUT_THE_MODEL)
    return flags.str.replace(f"(^|; )({labels})", "", regex=True).str.strip("; ")


def flag_sentences(event: pd.Series) -> list[str]:
    """Return sentences that explain the faults and flags of one row of the queue, except those about the model."""
    quality = describe_quality_flag(event["quality_flag"], event["band"]) if event["band"] != Band.UNKNOWN else ""
    sentences = [f"{quality[0].upper()}{quality[1:]}."] if quality else []
    if event["faults"]:
        sentences.append(f"In the message, {event['faults']}.")
    return sentences + [FLAG_TEXTS[flag].meaning for flag in Flag(int(event["flag_bits"])) & ~ABOUT_THE_MODEL]
