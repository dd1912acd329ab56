"""Advice on one event: whether to wait or act, and which object can move. It never changes a rank.

A `Situation` holds the facts that the advice depends on, and turns them into an `Advice` and a sentence. An
`Assessment` adds the event's messages, limits and models, for the Event page and the brief. `object_table` describes
the two objects.
"""

from dataclasses import dataclass
from enum import Enum

import numpy as np
import pandas as pd

from beacon_core.events.geometry import object_radius
from beacon_core.events.series import has_ephemeris, is_from_space_force
from beacon_core.events.validation import QUALITY_FLAG_TEXT, QualityFlag
from beacon_core.formatting import format_chance, format_count, format_duration, format_pc
from beacon_core.model.bundle import Model
from beacon_core.model.model_set import Models
from beacon_core.model.target import PredictionTarget
from beacon_core.schema import RTN, has_placeholder, is_summary, matches, numbers, texts, times
from beacon_core.triage.decisions import PlanEffect, describe_withdrawn_red
from beacon_core.triage.event_detail import EventDetail
from beacon_core.triage.flags import RESTS_ON_NO_BURN, Flag, describe_withheld
from beacon_core.triage.settings import Band, Settings

USUAL_GAP_DAYS = 8 / 24
# A series that has missed this many screenings is not waited for.
MAX_MISSED_SCREENINGS = 3
# Shorter gaps between messages say nothing about when the next screening will come.
_LEAST_GAP_DAYS = 1 / 24
# From this chance of ending red, waiting is unlikely to spare the burn.
LIKELY_RED = 0.5
# From this chance, an event that is not red is worth watching.
POSSIBLY_RED = 0.01
_DISTRUST_REASONS = {
    Flag.CANDIDATE: "only a candidate burn has been screened",
    Flag.DOUBTFUL_2D: "a 2D Pc of it is doubtful",
    Flag.UNDERSTATED: "BEACON's own Pc is in a worse band",
}
# The catalogue's names say so too, as in COSMOS 2251 DEB or DELTA 2 R/B(1).
_INERT_TYPE, _INERT_NAME = r"^(?:DEB(?:RIS)?|ROCKET BODY|R/B)$", r" (?:DEB|R/B)(?: ?\(.*)?$"
_LAST_OBSERVED_TEXT = {0: "under a day before", 1: "1 to 2 days before", 2: "2 days before, or more"}


class Advice(Enum):
    """What the analyst should do next. The values are shown to users."""

    ACT = "Decide now"
    DECIDED = "Follow it to TCA"
    PLAN = "Plan the burn"
    WAIT = "Wait and prepare"
    CALL = "Call the other operator"
    RIDE_OUT = "Prepare for the pass"
    RESCREEN = "Have the burn screened"
    KEEP_TO_PLAN = "Keep to the plan"
    AWAIT_TRACKING = "Wait for tracking"
    CHECK_PLAN = "Check the plan"
    CHANGE_PLAN = "Change the plan"
    CONFIRM = "Ask for the full message"
    ASK = "Ask for data"
    WATCH = "Watch"
    NOTHING = "No action"
    OVER = "It is over"


class Mobility(Enum):
    CAN = "can manoeuvre"
    CANNOT = "cannot manoeuvre"
    UNKNOWN = "is not known to manoeuvre"


@dataclass(frozen=True)
class MessageSchedule:
    """When messages are expected before the deadline, in days before TCA."""

    days: np.ndarray
    has_stopped: bool = False


@dataclass(frozen=True, eq=False)
class Situation:
    """The facts that the advice on an event depends on. Times are in days before TCA.

    `event` is its row of the queue, and `mobility` is that of the primary and the secondary. `is_history` means that it
    is shown as it was at its last message, although TCA has since passed. `verdict` is the advice and its
    reason if the burns on record determine them.
    """

    event: pd.Series
    now_days: float
    deadline_days: float
    schedule: MessageSchedule
    mobility: tuple[Mobility, Mobility]
    is_history: bool = False
    verdict: tuple[Advice, str] | None = None

    @property
    def is_over(self) -> bool:
        return self.now_days < 0

    @property
    def days_to_deadline(self) -> float:
        return self.now_days - self.deadline_days

    @property
    def advice(self) -> Advice:
        if self.is_over:
            return Advice.OVER
        if self.verdict is not None:
            return self.verdict[0]
        if self.event["band"] == Band.RED:
            return self._red_advice()
        if self._why_untrusted():
            return Advice.ASK
        could_worsen = Flag.DILUTION in Flag(int(self.event["flag_bits"])) or self._red_chance >= POSSIBLY_RED
        return Advice.WATCH if self.event["band"] == Band.YELLOW or could_worsen else Advice.NOTHING

    def _red_advice(self) -> Advice:
        primary, secondary = self.mobility
        if self.event["lapsed"]:
            return Advice.CONFIRM
        if primary is Mobility.CANNOT:
            return Advice.RIDE_OUT if secondary is Mobility.CANNOT else Advice.CALL
        if len(self.schedule.days) == 0:
            return Advice.ACT if self.event["pending"] else Advice.DECIDED
        return Advice.PLAN if self._red_chance >= LIKELY_RED else Advice.WAIT

    @property
    def _red_chance(self) -> float:
        """The chance of ending red or, for public summaries, of still being reported red. NaN if there is none."""
        return self.event["probability" if self.event["target"] == PredictionTarget.STILL_RED else "probability_red"]

    def _why_untrusted(self) -> str:
        """Return why a Pc that is not red cannot be trusted; empty if it can."""
        if self.event["burn_missed"]:
            return f"it is {RESTS_ON_NO_BURN}"
        if self.event["withdrawn_pc"] > 0:
            return describe_withdrawn_red(self.event["withdrawn_pc"])
        if self.event["quality_flag"]:
            return f"a message {QUALITY_FLAG_TEXT[QualityFlag(self.event['quality_flag'])]}"
        for flag, reason in _DISTRUST_REASONS.items():
            if flag in Flag(int(self.event["flag_bits"])):
                return reason
        return "its Pc is not known" if self.event["band"] == Band.UNKNOWN else ""

    def sentence(self) -> str:
        """Return one sentence with the band and Pc, the time left, the advice, and who can move."""
        event = self.event
        how_bad = f"{event['band'].capitalize()} at {format_pc(event['pc'])}"
        if event["band"] == Band.UNKNOWN:
            how_bad = "Risk unknown"
        if event["plan_effect"] in (PlanEffect.CLEAR, PlanEffect.RED):
            how_bad += f" ({format_pc(event['pc_with_plan'])} with the plan)"
        if self.is_over:
            return f"{how_bad}, and TCA has passed."
        if self.days_to_deadline > 0:
            left = f"with {format_duration(self.days_to_deadline)} to the deadline"
        else:
            left = f"past the deadline, with {format_duration(self.now_days)} to TCA"
        knows_mobility = set(self.mobility) != {Mobility.UNKNOWN}
        movers = f"; {self.movers_sentence()}" if knows_mobility and self.verdict is None else ""
        if self.is_history:
            how_bad = f"TCA has passed. At its last message it was {how_bad[0].lower()}{how_bad[1:]}"
        advice = self.advice.value[0].lower() + self.advice.value[1:]
        return f"{how_bad}, {left}: {advice}, as {self.reason()}{movers}."

    def reason(self) -> str:
        """Return the reason for the advice, as a clause to follow "as"."""
        if self.advice is Advice.CONFIRM:
            return "the public feed has stopped reporting it"
        if self.verdict is not None:
            return self.verdict[1]
        if self.advice is Advice.ASK:
            return self._why_untrusted()
        if self.advice is Advice.DECIDED:
            return "it has been decided on, and no more message is expected in time"
        if self.schedule.has_stopped:
            stopped = "the governing series has stopped sending messages"
            return stopped if self.event["band"] == Band.RED else f"it is not red, though {stopped}"
        count = len(self.schedule.days)
        if count == 0 and self.days_to_deadline > 0:
            return "no more message is expected in time"
        if count == 0:
            overdue = "the decision is overdue" if self.event["pending"] else "it is still red"
            return overdue if self.event["band"] == Band.RED else "it is not red"
        expected = f"{format_count(count, 'more message')} {'is' if count == 1 else 'are'} expected in time"
        if np.isnan(self._red_chance):
            return expected
        ending = "still being reported red" if self.event["target"] == PredictionTarget.STILL_RED else "ending red"
        return f"{expected} and its chance of {ending} is {format_chance(self._red_chance)}"

    def movers(self) -> str:
        """Return which objects can manoeuvre as a short label, such as "The primary"."""
        can = [mobility is Mobility.CAN for mobility in self.mobility]
        if all(can):
            return "Both"
        if any(can):
            return "The primary" if can[0] else "The secondary"
        return "Not stated" if Mobility.UNKNOWN in self.mobility else "Neither"

    def movers_sentence(self) -> str:
        """Return which objects can manoeuvre as a clause. At least one object's mobility must be known."""
        primary, secondary = self.mobility
        if primary is secondary:
            return "both can manoeuvre, so agree who moves" if primary is Mobility.CAN else "neither can manoeuvre"
        if Mobility.UNKNOWN not in self.mobility:
            return f"only {self.movers().lower()} can manoeuvre"
        who, known = ("secondary", secondary) if primary is Mobility.UNKNOWN else ("primary", primary)
        return f"the {who} {known.value}"


@dataclass(frozen=True, eq=False)
class Assessment:
    """All that a decision on one event needs, at one time. `service.event.assess` makes it."""

    detail: EventDetail
    situation: Situation
    settings: Settings  # with the event's own limits
    models: Models
    now: pd.Timestamp  # the clock if it `is_timed`, else the time of the newest message; NaT without dates
    is_timed: bool
    all_events: pd.DataFrame  # the queue that it is in, with the past events

    @property
    def event(self) -> pd.Series:
        """Its row of the queue."""
        return self.situation.event

    @property
    def model(self) -> Model:
        return self.models.for_event(self.event)

    @property
    def why_it_may_be_silent(self) -> str:
        """Why a red from Space-Track's catalogue may have missed two screenings; empty for any other event."""
        governing, messages = self.detail.governing, self.detail.messages
        if self.event["band"] != Band.RED or self.event["lapsed"] or self.situation.is_over or not self.is_timed:
            return ""
        is_space_tracks = (is_from_space_force(governing) | is_summary(governing)) & ~has_ephemeris(governing)
        series = messages[texts(messages, "series") == texts(governing, "series").iloc[0]]
        silent_days = (self.now - times(series, "created").max()) / pd.Timedelta(days=1)
        if not (is_space_tracks[0] and silent_days >= 2 * USUAL_GAP_DAYS):
            return ""
        return (
            f"It has missed two screenings or more: its last message is {format_duration(silent_days)} old. "
            "Space-Track stops reporting an event whose Pc has fallen, and that may be why. It stays red until a "
            "message clears it."
        )

    @property
    def why_no_forecast(self) -> str:
        """Why no chance is shown; empty if one is.

        A chance assumes more tracking, so none is shown once messages stop.
        """
        if self.event["withheld"]:
            return describe_withheld(self.event, self.models)
        has_stopped = self.situation.schedule.has_stopped and self.event["target"] == PredictionTarget.FINAL_RISK
        return "its messages have stopped: go by Pc" if has_stopped else ""


_MOBILITY_TEXT = {Mobility.CAN: "yes", Mobility.CANNOT: "no", Mobility.UNKNOWN: ""}


def expected_messages(series_days: np.ndarray, now_days: float, deadline_days: float) -> MessageSchedule:
    """Return when a series' next messages are expected, assuming that it keeps its usual gap.

    The usual gap is the median by time, so a message out of its cycle, which splits one gap in two, does not halve it.
    All times are in days before TCA, and `series_days` are those of its messages so far.
    """
    gaps = np.diff(np.sort(series_days))
    gaps = np.sort(gaps[gaps > _LEAST_GAP_DAYS])
    if len(gaps) < 3:
        gap = max(float(np.median(gaps)), USUAL_GAP_DAYS) if len(gaps) == 2 else USUAL_GAP_DAYS
    else:
        gaps = gaps.clip(max=2 * np.median(gaps))  # nor may one long silence double it
        gap = float(gaps[np.searchsorted(gaps.cumsum(), gaps.sum() / 2 * (1 + 1e-6))])
    if series_days.min() - now_days > MAX_MISSED_SCREENINGS * gap:
        return MessageSchedule(np.array([]), has_stopped=True)
    days = np.arange(series_days.min() - gap, deadline_days - 1e-9, -gap)
    return MessageSchedule(days[days <= now_days])


def mobilities(messages: pd.DataFrame, side: str) -> pd.Series:
    """Return by event id an object's Mobility. `side` is "t" for the primary or "c" for the secondary.

    The newest message that states it decides. If none does, debris and rocket bodies cannot, and others are unknown.
    """
    stated = texts(messages, f"{side}_manoeuvrable").map({"YES": Mobility.CAN, "NO": Mobility.CANNOT})
    newest = stated.iloc[np.argsort(numbers(messages, "time_to_tca"))].groupby(messages["event_id"]).first()
    by_kind = is_inert(messages, side).map({True: Mobility.CANNOT, False: Mobility.UNKNOWN})
    return newest.astype(object).where(newest.notna(), by_kind)


def is_inert(messages: pd.DataFrame, side: str) -> pd.Series:
    """Tell by event id whether an object is debris or a rocket body, which has no operator."""
    by_type = matches(texts(messages, f"{side}_object_type"), _INERT_TYPE)
    by_name = matches(texts(messages, f"{side}_name"), _INERT_NAME)
    return pd.Series(by_type | by_name, messages.index).groupby(messages["event_id"]).any()


def newest_text(messages: pd.DataFrame, name: str) -> str:
    """Return a text column's value in the newest message that has one; empty if none has."""
    values = texts(messages, name)
    given = messages["time_to_tca"][values != ""]
    return values[given.idxmin()] if len(given) else ""


def contacts_of(messages: pd.DataFrame, side: str) -> str:
    """Return how to reach an object's operator. Space-Track gives one address as the post, the phone and the e-mail."""
    return ", ".join(dict.fromkeys(newest_text(messages, f"{side}_contact").split(", ")))


def object_table(messages: pd.DataFrame, governing: pd.DataFrame) -> pd.DataFrame:
    """Return a table of facts about the primary and the secondary, without the rows that are empty for both.

    Names, types and contacts come from any message. Figures come from `governing`, a table of one message.
    """
    table = pd.DataFrame(
        {"Primary": _describe_object(messages, governing, "t"), "Secondary": _describe_object(messages, governing, "c")}
    )
    return table[(table != "").any(axis=1)].replace("", "not given")


def _describe_object(messages: pd.DataFrame, governing: pd.DataFrame, side: str) -> dict[str, str]:
    def text(name: str) -> str:
        return newest_text(messages, f"{side}_{name}")

    def number(name: str, form: str) -> str:
        value = numbers(governing, f"{side}_{name}")[0]
        return "" if np.isnan(value) else form.format(value)

    def joined(*parts: str) -> str:
        return ", ".join(filter(None, parts))

    (radius,), (source,) = object_radius(governing, side)
    sigmas = joined(*(number(f"sigma_{axis}", f"{axis.upper()} {{:,.0f}} m") for axis in RTN))
    return {
        "Name": text("name"),
        "Catalogue number": text("id"),
        "Type": joined(text("object_type"), text("size_class")).lower(),
        "Operator": text("operator"),
        "Contact": contacts_of(messages, side),
        "Can manoeuvre": _MOBILITY_TEXT[mobilities(messages, side).iloc[0]],
        "Orbit used": newest_text(governing, f"{side}_ephemeris"),
        "Orbit fit": joined(
            number("weighted_rms", "weighted RMS {:.2f}"),
            number("residuals_accepted", "{:.0f}% of residuals accepted"),
            number("obs_used", "{:,.0f} observations"),
        ),
        "Last observed": _LAST_OBSERVED_TEXT.get(numbers(governing, f"{side}_time_lastob_end")[0], ""),
        "Position sigmas": sigmas + (" (a placeholder is in use)" if sigmas and has_placeholder(governing)[0] else ""),
        "Radius": f"{radius:.3g} m, from {source}" if source else "",
    }
