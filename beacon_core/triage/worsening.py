"""The one rule for "this event has got worse".

It compares an event now with a baseline, which is what someone saw of it earlier. Reopening a decision, refusing one
that was made on a stale screen, the handover and repeated alerts all use it. To add a cause, name it in `Cause`, give
it a sentence in `Worsening`, and test for it in `_of_the_event` or `_in_any_series`. Those about a plan apply only to
decisions, and are tested in `decisions`.
"""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from beacon_core.events.governing import RISK_TOLERANCE
from beacon_core.events.series import own_series
from beacon_core.events.validation import QualityFlag
from beacon_core.formatting import format_pc
from beacon_core.schema import risk_from_pc
from beacon_core.triage.queue import Ranking
from beacon_core.triage.settings import Band, Settings
from beacon_core.triage.timelines import Timelines

# A chance that rises by this much, such as from 5% to 15%, makes its event worse.
MARKED_CHANCE_RISE = 0.10


class Cause(Enum):
    """Why an event counts as worse. `Worsening.__str__` has a sentence for each."""

    BAND = auto()
    PC = auto()
    FIRST_RED = auto()
    RED_AFTER_BURN = auto()
    PC_UNREAD = auto()
    RETURNED = auto()
    CHANCE = auto()
    # These need no worse message about the event itself.
    THRESHOLD = auto()
    RECALCULATED = auto()
    WITHDRAWN = auto()
    JOINED = auto()
    PASSES = auto()
    # These are about the Pc with the plan.
    RED_WITH_PLAN = auto()
    BURN_DROPPED = auto()
    WORSE_WITH_PLAN = auto()


@dataclass(frozen=True)
class Worsening:
    """How an event has got worse. `before` and `after` are Pcs, or chances where those are the cause.

    `row` is the position of the message that brought it, if one did. `series` is named only if the event has several.
    `band_now` is given if that series has since eased to a milder band.
    """

    cause: Cause
    before: float
    after: float
    band_before: Band
    band_after: Band
    row: int | None = None
    series: str = ""
    chance_of: str = ""
    band_now: Band | None = None

    def __str__(self) -> str:
        bands = f"band went from {self.band_before} to {self.band_after}"
        pcs = f"Pc rose from {format_pc(self.before)} to {format_pc(self.after)}"
        change = bands if self.band_after != self.band_before else pcs
        words = {
            Cause.BAND: bands,
            Cause.PC: pcs,
            Cause.RED_AFTER_BURN: f"a red message, at {format_pc(self.after)}, came after the manoeuvre was ordered",
            Cause.FIRST_RED: f"a first red came at {format_pc(self.after)}",
            Cause.PC_UNREAD: "a message came whose Pc could not be read",
            Cause.RETURNED: "it had lapsed, and is reported red again",
            Cause.CHANCE: f"chance of {self.chance_of} rose from {self.before:.0%} to {self.after:.0%}",
            Cause.THRESHOLD: f"a changed threshold makes it {self.band_after}, where it was {self.band_before}",
            Cause.RECALCULATED: f"{change} with no new message, through a radius, regrouping or an undone import",
            Cause.WITHDRAWN: "the message that was decided on has been undone, or withdrawn from its file",
            Cause.JOINED: "it has been joined with an event that was decided differently, or not at all",
            Cause.RED_WITH_PLAN: describe_red_with_plan(self.after),
            Cause.BURN_DROPPED: f"its burn is dropped or too late, and without it the Pc is {format_pc(self.after)}",
            Cause.WORSE_WITH_PLAN: f"with the plan its {pcs}",
            Cause.PASSES: f"its pair's passes now add up to {format_pc(self.after)}",
        }[self.cause]
        if self.band_now is not None:
            words = f"Pc reached {format_pc(self.after)}, and has since eased to {self.band_now}"
        return f"{words} in series {self.series}" if self.series else words


@dataclass(frozen=True, eq=False)
class EventHistory:
    """The messages of some events, beside a ranking that holds those events and perhaps others."""

    timelines: Timelines
    ranking: Ranking

    @cached_property
    def events(self) -> pd.DataFrame:
        """The ranked rows of these events, indexed by event number, with `row` and `governing_row` added."""
        positions = self.timelines.events[["event_id", "event", "row", "governing_row"]]
        return self.ranking.queue.merge(positions).set_index("event")

    def red_risk(self, events: np.ndarray) -> np.ndarray:
        """Return the red limit, as log10 Pc, of each of these event numbers."""
        return self.events["red_risk"].to_numpy()[self.events.index.get_indexer(events)]

    def severity(self, risk: np.ndarray, events: np.ndarray) -> np.ndarray:
        """Return the Band.severity that each risk has under its event's limits."""
        return self.ranking.settings.severity(risk, self.red_risk(events))


@dataclass(frozen=True)
class Baseline:
    """What someone saw of some events.

    `seen` has an entry for each message, and the other fields have one for each event.
    """

    seen: np.ndarray
    event: np.ndarray  # the events' numbers
    risk: np.ndarray
    severity: np.ndarray  # of the band, under the limits of that time
    chance: np.ndarray  # NaN where it cannot be compared with today's
    lapsed: np.ndarray
    # The rest apply only to a decision.
    passes_risk: np.ndarray | None = None  # log10 of the summed Pc of the pair's passes
    manoeuvred: np.ndarray | bool = False  # any later red is news
    withdrawn: np.ndarray | bool = False  # the message that was seen has been undone
    joined: np.ndarray | bool = False  # it has been joined with an event that was decided differently
    other_model: np.ndarray | bool = False  # its chance came from a model that is no longer in use


def describe_red_with_plan(pc: float) -> str:
    return f"it is red with the plan, at {format_pc(pc)}; change the plan, or accept it by deciding with a note"


def has_risen_tenfold(risk_before: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Tell where a Pc is at least ten times what it was. Both are given as log10 Pc."""
    return risk - risk_before >= 1 - RISK_TOLERANCE


def find_worsenings(history: EventHistory, baseline: Baseline) -> dict[int, Worsening]:
    """Return by event number how each event has got worse since its baseline, even if it has eased again."""
    timelines = history.timelines
    is_new = timelines.known & ~baseline.seen & np.isin(timelines.timeline.event, baseline.event)
    return _of_the_event(history, baseline, is_new) | _in_any_series(history, baseline, is_new)


class Steps(NamedTuple):
    """For each of some new messages, its series' risk (log10 Pc): at the baseline, just before it, and after it."""

    start: np.ndarray
    previous: np.ndarray
    risk: np.ndarray


def is_worse(
    steps: Steps, accepted: np.ndarray, settings: Settings, red_risk: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each step worsened the band, and whether it left the Pc at ten times its start.

    Unless it turns red, a rise counts only if it reaches a tenth of the yellow limit, and a tenth of the Pc that was
    `accepted`. So after a decision at 1e-5, another series that rises from 1e-9 to 1e-7 reopens nothing.
    """
    now, before = settings.severity(steps.risk, red_risk), settings.severity(steps.previous, red_risk)
    matters = steps.risk >= np.fmax(settings.yellow_risk, accepted - RISK_TOLERANCE) - 1
    band_worsened = (now > before) & (matters | (now == Band.RED.severity))
    return band_worsened, matters & has_risen_tenfold(steps.start, steps.risk)


def _steps(timelines: Timelines, seen: np.ndarray, rows: np.ndarray, accepted: np.ndarray) -> Steps:
    """Return the step that each of these new messages made in its series."""
    timeline, seen = timelines.timeline, seen & timelines.known
    series, seen_rows = timeline.series[rows], timeline.newest_rows(seen)
    last_seen = pd.Series(seen_rows, timeline.series[seen_rows]).reindex(series, fill_value=-1).to_numpy()
    as_seen = np.where(last_seen >= 0, timeline.limited_to(seen).governing_risk[last_seen], np.nan)
    # A new series starts from the accepted Pc. So does a summary that had given way to a milder full message.
    is_known_candidate = timeline.candidate[rows] & ~np.isnan(as_seen)
    start = np.where(is_known_candidate, as_seen, np.fmin(as_seen, accepted))
    # A message that came late, behind a newer one that was seen, is no step of the trend. It is judged on its own.
    is_late = rows < last_seen
    risk = np.where(is_late, timeline.checked_risk[rows], timeline.governing_risk[rows])
    follows_a_step = (np.diff(series, prepend=-1) == 0) & ~np.roll(is_late, 1)
    return Steps(start, np.where(follows_a_step, np.roll(risk, 1), start), risk)


def _is_first_red(timelines: Timelines, seen: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Mark the new messages that are red in a series of which no red was seen.

    A candidate burn does not count. Nor does a public summary of a provider whose full message was seen red, or a
    message that was undone and imported again with all the others of its event.
    """
    timeline = timelines.timeline
    seen_red = seen & timelines.known & timeline.is_red
    is_first = timeline.is_red[rows] & ~np.isin(timeline.series[rows], timeline.series[seen_red])
    events_seen_in_full = timeline.event[seen_red & timeline.from_summary_provider]
    is_repeat = timeline.summary[rows] & np.isin(timeline.event[rows], events_seen_in_full)
    is_repeat |= ~np.isin(timeline.event[rows], timeline.event[seen & timelines.known])
    return is_first & ~is_repeat & ~timeline.candidate[rows]


def _in_any_series(history: EventHistory, baseline: Baseline, is_new: np.ndarray) -> dict[int, Worsening]:
    """Return for each event the worst step that a new message made in any of its series."""
    timelines, timeline = history.timelines, history.timelines.timeline
    rows = np.flatnonzero(is_new & timeline.usable)
    event = timeline.event[rows]
    place = pd.Index(baseline.event).get_indexer(event)
    steps = _steps(timelines, baseline.seen, rows, baseline.risk[place])
    band, pc = is_worse(steps, baseline.risk[place], history.ranking.settings, history.red_risk(event))
    was_manoeuvred = np.broadcast_to(baseline.manoeuvred, baseline.event.shape)[place]
    after_burn = was_manoeuvred & (timeline.checked_risk[rows] >= history.red_risk(event))
    is_first_red = _is_first_red(timelines, baseline.seen, rows)
    causes = {Cause.BAND: band, Cause.PC: pc, Cause.RED_AFTER_BURN: after_burn, Cause.FIRST_RED: is_first_red}
    is_hit = np.any(list(causes.values()), axis=0)
    if not is_hit.any():
        return {}
    before = np.where(band, steps.previous, steps.start)
    newest = timeline.newest_rows(timelines.known)
    risk_now = pd.Series(timeline.governing_risk[newest], timeline.series[newest])[timeline.series[rows]].to_numpy()
    hits = pd.DataFrame(
        {
            "event": event,
            "row": rows,
            "cause": np.select(list(causes.values()), [cause.value for cause in causes]),
            "before": 10**before,
            "after": 10**steps.risk,
            "band_before": history.severity(before, event),
            "band_after": history.severity(steps.risk, event),
            "changes_band": band,
            "band_now": history.severity(np.where(np.isnan(risk_now), steps.risk, risk_now), event),
        }
    )[is_hit]
    worst = hits.sort_values(["band_after", "changes_band", "after"]).drop_duplicates("event", keep="last")
    series_count = np.bincount(timeline.event[newest])
    names = own_series(timelines.messages.iloc[worst["row"]]).where(series_count[worst["event"]] > 1, "")
    found = {}
    for hit, name in zip(worst.itertuples(), names.tolist(), strict=True):
        bands = Band.of_severity(hit.band_before), Band.of_severity(hit.band_after)
        eased = Band.of_severity(hit.band_now) if hit.band_now < hit.band_after else None
        found[hit.event] = Worsening(Cause(hit.cause), hit.before, hit.after, *bands, hit.row, name, band_now=eased)
    return found


def _of_the_event(history: EventHistory, baseline: Baseline, is_new: np.ndarray) -> dict[int, Worsening]:
    """Return what no single series shows: a lost Pc, a higher chance, and whatever changed without a message."""
    now = history.events.loc[baseline.event]
    risk, chance = risk_from_pc(now["pc"].to_numpy()), now["last_chance"].to_numpy()
    severity, severity_then = history.severity(risk, baseline.event), history.severity(baseline.risk, baseline.event)
    is_red, is_not_green = severity == Band.RED.severity, severity > Band.GREEN.severity
    has_new_message = np.isin(baseline.event, history.timelines.timeline.event[is_new])
    band = severity > severity_then
    whole_step = Steps(baseline.risk, baseline.risk, risk)
    _, pc = is_worse(whole_step, baseline.risk, history.ranking.settings, history.red_risk(baseline.event))
    # Under the earlier model, a rising chance might have reopened this red. A change of model must not hide that.
    pc |= baseline.other_model & has_new_message & is_red & (risk > baseline.risk + RISK_TOLERANCE)
    is_unread = (now["quality_flag"] == QualityFlag.PC_UNREAD).to_numpy()
    # The first that applies is the cause.
    causes = {
        Cause.RECALCULATED: (band | pc) & ~has_new_message,
        Cause.BAND: band,
        Cause.PC: pc,
        Cause.THRESHOLD: severity > baseline.severity,
        Cause.RETURNED: baseline.lapsed & has_new_message & ~now["lapsed"].to_numpy() & is_red,
        Cause.CHANCE: chance - baseline.chance >= MARKED_CHANCE_RISE,
        Cause.PC_UNREAD: is_unread & np.isin(baseline.event, _newly_unread(history.timelines, baseline.seen)),
        Cause.WITHDRAWN: baseline.withdrawn & is_not_green,
        Cause.JOINED: baseline.joined & is_not_green,
        Cause.PASSES: _passes_got_worse(now, baseline.passes_risk),
    }
    found = {}
    for at in np.flatnonzero(np.any(list(causes.values()), axis=0)):
        event, cause = now.iloc[at], next(cause for cause, applies in causes.items() if applies[at])
        before, after = 10 ** baseline.risk[at], 10 ** risk[at]
        row = int(event["row"]) if has_new_message[at] else None
        if cause is Cause.CHANCE:
            before, after = baseline.chance[at], chance[at]
        elif cause is Cause.PASSES:
            after, row = event["passes_pc"], None
        band_before = Band.of_severity(baseline.severity[at] if cause is Cause.THRESHOLD else severity_then[at])
        chance_of = history.ranking.forecast.models.for_event(event).card.chance_of
        how = Worsening(cause, before, after, band_before, Band.of_severity(severity[at]), row, chance_of=chance_of)
        found[int(baseline.event[at])] = how
    return found


def _newly_unread(timelines: Timelines, seen: np.ndarray) -> np.ndarray:
    """Return the events with a new message whose Pc could not be read, after one of its series whose Pc could.

    So a provider whose Pcs are never readable reopens an event only once.
    """
    timeline, rows = timelines.timeline, np.flatnonzero(timelines.known)
    is_unread = timeline.validation.quality_flag[rows] == QualityFlag.PC_UNREAD
    follows_unread = np.roll(is_unread, 1) & (np.diff(timeline.series[rows], prepend=-1) == 0)
    return timeline.event[rows[is_unread & ~follows_unread & ~seen[rows]]]


def _passes_got_worse(now: pd.DataFrame, seen_risk: np.ndarray | None) -> np.ndarray:
    """Mark the worst pass of a pair whose summed Pc has turned red, or was red and has risen tenfold."""
    if seen_risk is None:
        return np.zeros(len(now), dtype=bool)
    was_red = seen_risk >= now["red_risk"].to_numpy() - RISK_TOLERANCE
    has_risen = has_risen_tenfold(seen_risk, risk_from_pc(now["passes_pc"].to_numpy()))
    return now["leads_passes"].to_numpy() & (~was_red | has_risen)
