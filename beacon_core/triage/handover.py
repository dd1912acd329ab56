"""The shift handover: what has changed since the last shift, and which events need action.

`compare_with_start` compares events with what was known at the start of a `Period`. It is the only step that needs
their messages. `build_handover` adds the changes to the queue, chooses the events to list, and returns the `Handover`
that the page and the reports show.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.public_feed import PublicFeed
from beacon_core.formatting import format_pc
from beacon_core.model.model_set import Models
from beacon_core.schema import numbers, risk_from_pc, times
from beacon_core.triage import columns
from beacon_core.triage.alarms import Alarm, concerns_the_team
from beacon_core.triage.budget import describe_reds_to_decide
from beacon_core.triage.decisions import FOLLOWED, DecisionStates, PlanEffect, Stage, Status, describe_rises
from beacon_core.triage.flags import band_marks, describe_quality_flag
from beacon_core.triage.forecast import forecast_events
from beacon_core.triage.queue import rank_events
from beacon_core.triage.settings import Band, Settings
from beacon_core.triage.timelines import Moment, build_timelines, written_by
from beacon_core.triage.worsening import MARKED_CHANCE_RISE, Baseline, EventHistory, Worsening, find_worsenings

SILENT_AFTER = pd.Timedelta(hours=24)
DEFAULT_PERIOD = pd.Timedelta(hours=24)
# An undecided event with this chance of ending high-risk is not routine, whatever its band.
LIKELY = 0.25
# This is public. New columns go at the end.
CSV_COLUMNS = [
    *("section", "event_id", "t_name", "c_name", "change", "detail", "band", "worst_band", "pc", "probability"),
    *("rule", "status", "decided_by", "note", "deadline", "tca", "flags", "simulated"),
    *("threshold", "model", "taken_by", "remark", "plan", "pc_with_plan"),
]
ROW_COLUMNS = columns.DECIDED | {
    "section": "a Section",
    "change": "the values of its ChangeKinds",
    "detail": "why it is back, or how it worsened or eased, in words",
    "story": "all that has changed, in words",
    "rise": "for a dismissed red that has since risen threefold, that in words",
}
_STORY_COLUMNS = [
    *("event_id", "reason", "band", "worst_band", "flag_bits", "needs_data", "quality_flag"),
    *("plan_effect", "pc_with_plan", "rise", "status"),
]


class ChangeKind(Enum):
    """What happened to an event during a period. The values are those of the handover's CSV, which is public."""

    NEW = "new"
    WORSENED = "escalated"
    EASED = "eased"
    SILENT = "gone quiet"
    REOPENED = "reopened"
    PAST = "past TCA"

    @property
    def label(self) -> str:
        """The name shown to users, who would mistake "escalated" for the decision of that name."""
        return "worsened" if self is ChangeKind.WORSENED else self.value


@dataclass(frozen=True)
class Easing:
    """An event's move to a milder band."""

    band_before: Band
    band_after: Band
    by_upgrade: bool = False

    def __str__(self) -> str:
        cause = " when an upgrade of BEACON read its messages again" if self.by_upgrade else ""
        return f"band went from {self.band_before} to {self.band_after}{cause}"


@dataclass(frozen=True)
class Change:
    """One change to an event."""

    event_id: str
    kind: ChangeKind
    detail: Worsening | Easing | None = None


@dataclass(frozen=True)
class HandoverRecord:
    """A stored handover: when the shift ended, and the last arrival number that its report covered."""

    at: pd.Timestamp
    last_arrival: int
    given_by: str = ""
    note: str = ""
    accepted_by: str = ""


@dataclass(frozen=True)
class Period:
    """The time that a handover covers. If it starts at an earlier handover, that is `opened_by`."""

    since: pd.Timestamp
    until: pd.Timestamp
    opened_by: HandoverRecord | None = None

    def __post_init__(self) -> None:
        if self.since > self.until:
            since, until = (f"{time:%Y-%m-%d %H:%M}" for time in (self.since, self.until))
            raise BeaconError(f"The handover would start at {since}, after its end at {until}.")

    def seen(self, messages: pd.DataFrame, *, is_imported_later: bool) -> np.ndarray:
        """Mark the messages that were already known at the start of the period.

        A source may have been imported only afterwards, as for a replay. Then only the dates show what was seen.
        """
        written = written_by(messages, self.since)
        if self.opened_by is not None:
            return written & ~(numbers(messages, "arrival") > self.opened_by.last_arrival)
        came_later = times(messages, "created").isna() if is_imported_later else times(messages, "arrived") > self.since
        return written & ~came_later.to_numpy()


class Section(StrEnum):
    ACTION = "action"
    APPENDIX = "appendix"


class BurnRecord(NamedTuple):
    """A table of `burns`, and one of `totals` by satellite. `manoeuvres.record.record_of_burns` makes it."""

    burns: pd.DataFrame
    totals: pd.DataFrame


class ReportFiles(NamedTuple):
    html: bytes
    csv: bytes


@dataclass(frozen=True)
class Handover:
    """The content of a handover report.

    `rows` has ROW_COLUMNS, sorted by section and deadline. `last_arrival` is the newest arrival number that it covers.
    `handovers_before` is how many were stored when it was made, which shows if a colleague hands over meanwhile.
    """

    period: Period
    last_arrival: int
    models: Models
    simulated: bool
    open_events: int
    counts: dict[ChangeKind, int]
    rows: pd.DataFrame
    burns: BurnRecord
    alarms: list[Alarm]
    warnings: list[str]
    handovers_before: int
    given_by: str = ""
    note: str = ""

    def section(self, section: Section) -> pd.DataFrame:
        return self.rows[self.rows["section"] == section]

    def undecided(self) -> pd.DataFrame:
        """Return the events that need a decision: reds first, and within each group those that are back."""
        events = self.section(Section.ACTION).query("pending")
        return events.sort_values(["counts_as_red", "recalled"], ascending=False, kind="stable")

    def decided(self) -> pd.DataFrame:
        """Return the decided events that the next shift should know of, with any dismissed red that has risen first."""
        events = self.section(Section.ACTION).query("not pending")
        return events.iloc[np.lexsort((~events["counts_as_red"], events["rise"] == ""))]

    def sentence(self) -> str:
        """Say how many reds need a decision."""
        return f"{describe_reds_to_decide(int(self.undecided()['counts_as_red'].sum()))}."

    def figures(self) -> dict[str, int]:
        """Return the headline counts by label: each kind of change, routine yellow, needs data and lapsed red."""
        appendix = self.section(Section.APPENDIX)
        routine_yellows = int(((appendix["band"] == Band.YELLOW) & ~appendix["past"]).sum())
        ahead = self.rows[~self.rows["past"]]
        figures = {kind.label: count for kind, count in self.counts.items()}
        figures |= {"routine yellow": routine_yellows, "needs data": int(ahead["needs_data"].sum())}
        if lapsed := int((ahead["lapsed"] & (ahead["band"] == Band.RED)).sum()):
            figures["lapsed red"] = lapsed
        return figures


def compare_with_start(states: DecisionStates, period: Period, *, is_imported_later: bool) -> pd.DataFrame:
    """Return by event id the `changes` that messages and decisions have brought since the period began, as a list."""
    history, ids = states.history, states.history.events["event_id"]
    seen = period.seen(history.timelines.messages, is_imported_later=is_imported_later) & history.timelines.known
    baseline = _baseline_at_start(history, period, seen)
    severity = history.severity(risk_from_pc(history.events["pc"][baseline.event].to_numpy()), baseline.event)
    is_known = (severity != Band.UNKNOWN.severity) & (baseline.severity != Band.UNKNOWN.severity)

    found: dict[str, list[Change]] = defaultdict(list)

    def add(event: int, kind: ChangeKind, detail: Worsening | Easing | None = None) -> None:
        found[ids[event]].append(Change(ids[event], kind, detail))

    for event in ids.index.difference(baseline.event):
        add(event, ChangeKind.NEW)
    for event, how in find_worsenings(history, baseline).items():
        add(event, ChangeKind.WORSENED, how)
    for at in np.flatnonzero((severity < baseline.severity) & is_known):
        easing = Easing(Band.of_severity(baseline.severity[at]), Band.of_severity(severity[at]))
        add(baseline.event[at], ChangeKind.EASED, easing)
    for event, how in states.reopenings.items():
        if how.row is None or not seen[how.row] or states.last.at[event, "decided_at"] > period.since:
            add(event, ChangeKind.REOPENED, how)
    return pd.Series(list(found.values()), pd.Index(list(found), dtype="str"), object).to_frame("changes")


def _changes_by_clock(queue: pd.DataFrame, period: Period) -> list[Change]:
    """Return the events that went quiet or passed their TCA during a period."""
    is_ahead = ~(queue["ends"] < period.until)
    silent = is_ahead & (queue["newest_created"] + SILENT_AFTER).between(period.since, period.until)
    past = queue["ends"].between(period.since, period.until, inclusive="left")
    changes = [Change(event_id, ChangeKind.SILENT) for event_id in queue["event_id"][silent]]
    return changes + [Change(event_id, ChangeKind.PAST) for event_id in queue["event_id"][past]]


def _eased_by_upgrade(queue: pd.DataFrame, settings: Settings, risk_before: pd.Series) -> list[Change]:
    """Return a change for each open event whose band is milder than before an upgrade. `risk_before` is by event id."""
    queue = queue[queue["event_id"].isin(risk_before.index) & ~queue["past"]]
    before = settings.severity(risk_before[queue["event_id"]].to_numpy(), queue["red_risk"].to_numpy())
    return [
        Change(event_id, ChangeKind.EASED, Easing(Band.of_severity(severity), Band(band), by_upgrade=True))
        for event_id, band, severity in zip(queue["event_id"], queue["band"], before, strict=True)
        if Band(band).severity < severity
    ]


def build_handover(
    queue: pd.DataFrame,
    compared: pd.DataFrame,
    period: Period,
    *,
    models: Models,
    settings: Settings,
    last_arrival: int,
    burns: BurnRecord,
    alarms: list[Alarm],
    warnings: list[str],
    handovers_before: int,
    risk_before_upgrade: pd.Series,
) -> Handover:
    """Return the handover for a period.

    `queue` has columns.DECIDED, as of the period's end. `compared` is from `compare_with_start`, for the open events.
    """
    queue = queue[~(queue["ends"] < period.since)].reset_index(drop=True)
    changes = [change for own in compared["changes"] for change in own] + _changes_by_clock(queue, period)
    changes.sort(key=lambda change: list(ChangeKind).index(change.kind))
    upgraded = _eased_by_upgrade(queue, settings, risk_before_upgrade)
    eased_ids = {change.event_id for change in upgraded}
    others = [change for change in changes if change.kind is not ChangeKind.EASED or change.event_id not in eased_ids]
    changes = upgraded + others
    action = _needs_action(queue) | (queue["event_id"].isin(eased_ids) & (queue["status"] == Status.UNDECIDED))
    worsened = queue["event_id"].isin([change.event_id for change in changes if change.kind is ChangeKind.WORSENED])
    # An event that was ever red or yellow stays on the report until its TCA.
    was_high = queue["worst_band"].isin([Band.YELLOW, Band.RED])
    was_handled = (queue["status"] != Status.UNDECIDED) | (queue["remark"] != "")
    listed = action | worsened | was_high | was_handled | (queue["needs_data"] & ~queue["past"])
    rows = queue.assign(section=np.where(action, Section.ACTION.value, Section.APPENDIX.value))[listed]
    rows = rows.assign(rise=pd.array(describe_rises(rows), dtype="str"))
    rows = rows.assign(
        t_name=rows["t_name"].mask(rows["t_name"] == "", rows["t_id"]),
        c_name=rows["c_name"].mask(rows["c_name"] == "", rows["c_id"]),
        **_describe_changes(rows, changes),
    ).sort_values(["section", "past", "deadline", "rank"])
    counts = Counter(change.kind for change in changes)
    return Handover(
        period=period,
        last_arrival=last_arrival,
        models=models,
        simulated=bool(queue["simulated"].any()),
        open_events=int((~queue["past"]).sum()),
        counts={kind: counts[kind] for kind in ChangeKind},
        rows=columns.declared(rows, ROW_COLUMNS),
        burns=burns,
        alarms=alarms,
        warnings=warnings,
        handovers_before=handovers_before,
    )


def _baseline_at_start(history: EventHistory, period: Period, seen: np.ndarray) -> Baseline:
    """Return the baseline of the events that were known at the start of the period, when these messages were `seen`."""
    timelines = history.timelines
    then, feed = timelines.timeline.limited_to(seen), timelines.timeline.feed.until(period.since)
    governing = then.governing_pc(seen)
    is_wanted = np.isin(then.event[governing.rows], history.events.index)
    rows, risk = governing.rows[is_wanted], governing.risk[is_wanted]
    event, lapsed = then.event[rows], then.with_feed(feed).snapshots_at(rows, "latest", seen).lapsed
    chance = _chances_at_start(history, seen, feed).reindex(event).to_numpy()
    return Baseline(seen, event, risk, history.severity(risk, event), chance, lapsed)


def _chances_at_start(history: EventHistory, seen: np.ndarray, feed: PublicFeed) -> pd.Series:
    """Return by event number the chance at the start of the period.

    Scoring is slow, so it covers only events with a new message and a chance high enough to have risen markedly.
    """
    timelines, queue = history.timelines, history.events.reset_index()
    likely = queue[queue["last_chance"] >= MARKED_CHANCE_RISE]
    event = timelines.timeline.event
    changed = np.intersect1d(likely["event"], event[timelines.known & ~seen])
    messages = timelines.messages[seen & np.isin(event, changed)].reset_index(drop=True)
    if messages.empty:
        return pd.Series(dtype=float)
    settings, models = history.ranking.settings, history.ranking.forecast.models
    forecast = forecast_events(build_timelines(messages, Moment(bands=settings.bands), feed), models)
    # Chances of different targets cannot be compared.
    both = likely.merge(rank_events(forecast, settings).queue, on=["event_id", "target"], suffixes=("", "_then"))
    return both.set_index("event")["probability_then"]


def _needs_action(queue: pd.DataFrame) -> pd.Series:
    red = queue["counts_as_red"] & ~queue["lapsed"]
    not_routine = queue["must_see"] | (queue["probability"] >= LIKELY)
    undecided = queue["status"] == Status.UNDECIDED
    still_open = queue["status"].isin([Status.REOPENED, *FOLLOWED])
    still_open |= queue["burn_stage"].isin([Stage.PLANNED, Stage.SCREENED])
    is_taken = undecided & (queue["taken_by"] != "")
    is_serious = concerns_the_team(queue) & (red | (undecided & not_routine))
    return ~queue["past"] & (still_open | is_taken | is_serious)


def _without_repeats(parts: list[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, "; ".join(parts).split("; "))))


def _describe_changes(rows: pd.DataFrame, changes: list[Change]) -> dict[str, pd.Series]:
    """Return the columns `change`, `detail` and `story` for these rows."""
    by_event = defaultdict(list)
    for change in changes:
        by_event[change.event_id].append(change)
    lines = []
    for event in rows[_STORY_COLUMNS].to_dict("records"):
        own = by_event[event["event_id"]]
        # A rise since the decision and the same rise since the period began are told once, as the first.
        by_cause = {getattr(each.detail, "cause", None): each.detail for each in own if each.detail}
        details = [event["reason"], *map(str, by_cause.values())]
        details = list(dict.fromkeys(filter(None, details)))
        # A reopened event's status says so already.
        story = [", ".join(change.kind.label for change in own if change.kind.label != event["status"]), *details]
        story.append(event["rise"])
        story += band_marks(event["flag_bits"])
        if event["plan_effect"] == PlanEffect.CLEAR:
            story.append(f"{format_pc(event['pc_with_plan'])} with the plan")
        if event["needs_data"]:
            story.append("needs data")
        story.append(describe_quality_flag(event["quality_flag"], event["band"]))
        if event["worst_band"] in (Band.YELLOW, Band.RED) and event["worst_band"] != event["band"]:
            story.append(f"was {event['worst_band']}")
        kinds = ", ".join(change.kind.value for change in own)
        lines.append((kinds, details[0] if details else "", _without_repeats(story)))
    return dict(pd.DataFrame(lines, rows.index, ["change", "detail", "story"], dtype="str").items())
