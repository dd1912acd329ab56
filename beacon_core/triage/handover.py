"""What has happened to each event since the last shift, as records."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.public_feed import PublicFeed
from beacon_core.model.model_set import Models
from beacon_core.schema import numbers, risk_from_pc, times
from beacon_core.triage import columns
from beacon_core.triage.alarms import Alarm, concerns_the_team
from beacon_core.triage.decisions import FOLLOWED, DecisionStates, Status
from beacon_core.triage.flags import CATALOGUE_IS_BEHIND, band_marks, describe_quality_flag
from beacon_core.triage.forecast import forecast_events
from beacon_core.triage.queue import rank_events
from beacon_core.triage.settings import Band
from beacon_core.triage.timelines import Moment, build_timelines, written_by
from beacon_core.triage.worsening import MARKED_CHANCE_RISE, Baseline, EventHistory, Worsening, find_worsenings

SILENT_AFTER = pd.Timedelta(hours=24)


class ChangeKind(Enum):
    """The values are those of the handover's CSV, which is public."""

    NEW = "new"
    WORSENED = "escalated"
    EASED = "eased"
    SILENT = "gone quiet"
    REOPENED = "reopened"
    PAST = "past TCA"

    @property
    def label(self) -> str:
        """For people, who would take "escalated" for the decision."""
        return "worsened" if self is ChangeKind.WORSENED else self.value


@dataclass(frozen=True)
class Easing:
    band_before: Band
    band_after: Band
    by_upgrade: bool = False

    def __str__(self) -> str:
        cause = " when an upgrade of BEACON read its messages again" if self.by_upgrade else ""
        return f"band went from {self.band_before} to {self.band_after}{cause}"


@dataclass(frozen=True)
class Change:
    event: int
    kind: ChangeKind
    detail: Worsening | Easing | None = None


@dataclass(frozen=True)
class HandoverRecord:
    """When a shift ended, and the last arrival that its report held."""

    at: pd.Timestamp
    last_arrival: int
    given_by: str = ""
    note: str = ""
    accepted_by: str = ""


@dataclass(frozen=True)
class Period:
    """If it starts at a handover, that is `opened_by`."""

    since: pd.Timestamp
    until: pd.Timestamp
    opened_by: HandoverRecord | None = None

    def __post_init__(self) -> None:
        if self.since > self.until:
            since, until = (f"{time:%Y-%m-%d %H:%M}" for time in (self.since, self.until))
            raise BeaconError(f"The handover would start at {since}, after its end at {until}.")

    def seen(self, messages: pd.DataFrame) -> np.ndarray:
        written = written_by(messages, self.since)
        if self.opened_by is not None:
            return written & ~(numbers(messages, "arrival") > self.opened_by.last_arrival)
        arrived = times(messages, "arrived")
        came_later = (arrived > self.since).to_numpy()
        if came_later.all():
            # All of it was imported afterwards, as for a replay, so only the messages' own dates can tell.
            came_later = times(messages, "created").isna().to_numpy()
        return written & ~came_later


def find_changes(states: DecisionStates, period: Period) -> list[Change]:
    """In the order of ChangeKind. An event that is over has no change but that, and none if it was over before."""
    history = states.history
    queue = history.events
    ahead = queue[~(queue["ends"] < period.until)]
    baseline = _at_the_start(history, period, ahead.index.to_numpy())
    severity = history.severity(risk_from_pc(ahead["pc"][baseline.event].to_numpy()), baseline.event)
    is_known = (severity != Band.UNKNOWN.severity) & (baseline.severity != Band.UNKNOWN.severity)
    eased = np.flatnonzero((severity < baseline.severity) & is_known)
    silent = (ahead["newest_created"] + SILENT_AFTER).between(period.since, period.until)
    past = queue["ends"].between(period.since, period.until, inclusive="left")

    changes = [Change(event, ChangeKind.NEW) for event in ahead.index.difference(baseline.event)]
    changes += [Change(event, ChangeKind.WORSENED, how) for event, how in find_worsenings(history, baseline).items()]
    for at in eased:
        easing = Easing(Band.of_severity(baseline.severity[at]), Band.of_severity(severity[at]))
        changes.append(Change(int(baseline.event[at]), ChangeKind.EASED, easing))
    changes += [Change(event, ChangeKind.SILENT) for event in ahead.index[silent]]
    for event, how in states.reopenings.items():
        is_news = how.row is None or not baseline.seen[how.row] or states.last.at[event, "decided_at"] > period.since
        if is_news and event in ahead.index:
            changes.append(Change(event, ChangeKind.REOPENED, how))
    return changes + [Change(event, ChangeKind.PAST) for event in queue.index[past]]


def eased_by_upgrade(history: EventHistory, risk_before: pd.Series) -> list[Change]:
    """Return a change for each event that is milder than an upgrade found it. `risk_before` is by event id."""
    queue = history.events[history.events["event_id"].isin(risk_before.index)].reset_index()
    before = history.severity(risk_before[queue["event_id"]].to_numpy(), queue["event"].to_numpy())
    return [
        Change(event, ChangeKind.EASED, Easing(Band.of_severity(severity), Band(band), by_upgrade=True))
        for event, band, severity in zip(queue["event"], queue["band"], before, strict=True)
        if Band(band).severity < severity
    ]


def _at_the_start(history: EventHistory, period: Period, events: np.ndarray) -> Baseline:
    """Those of the events that the last shift knew, as it saw them."""
    timelines = history.timelines
    seen = period.seen(timelines.messages) & timelines.known
    then, feed = timelines.timeline.limited_to(seen), timelines.timeline.feed.until(period.since)
    stood = then.governing_pc(seen)
    asked = np.isin(then.event[stood.rows], events)
    rows, risk = stood.rows[asked], stood.risk[asked]
    event, lapsed = then.event[rows], then.with_feed(feed).snapshots_at(rows, "latest", seen).lapsed
    chance = _chances_then(history, seen, feed).reindex(event).to_numpy()
    return Baseline(seen, event, risk, history.severity(risk, event), chance, lapsed)


def _chances_then(history: EventHistory, seen: np.ndarray, feed: PublicFeed) -> pd.Series:
    """By event number. Scoring is slow, so only for those with news whose chance is high enough to have risen."""
    timelines, queue = history.timelines, history.events.reset_index()
    likely = queue[queue["last_chance"] >= MARKED_CHANCE_RISE]
    event = timelines.timeline.event
    changed = np.intersect1d(likely["event"], event[timelines.known & ~seen])
    messages = timelines.messages[seen & np.isin(event, changed)].reset_index(drop=True)
    if messages.empty:
        return pd.Series(dtype=float)
    forecast = forecast_events(
        build_timelines(messages, Moment(bands=history.ranking.settings.bands), feed), history.ranking.forecast.models
    )
    # Another model's chance is of something else.
    both = likely.merge(
        rank_events(forecast, history.ranking.settings).queue, on=["event_id", "target"], suffixes=("", "_then")
    )
    return both.set_index("event")["probability_then"]


DEFAULT_PERIOD = pd.Timedelta(hours=24)
# An undecided event with this chance of ending high-risk is not routine, whatever its band.
LIKELY = 0.25
# This is public. New columns go at the end.
CSV_COLUMNS = [
    *("section", "event_id", "t_name", "c_name", "change", "detail", "band", "worst_band", "pc", "probability"),
    *("rule", "status", "decided_by", "note", "deadline", "tca", "flags", "simulated"),
    *("threshold", "model", "taken_by", "remark", "plan"),
]
ROW_COLUMNS = columns.DECIDED | {
    "section": "a Section",
    "change": "the values of its ChangeKinds",
    "detail": "why it is back, or how it worsened or eased, in words",
    "story": "all that has changed, in words",
}
_TOLD = ["event", "reason", "awaits_burn", "band", "worst_band", "flag_bits", "needs_data", "quality_flag"]


class Section(StrEnum):
    ACTION = "action"
    APPENDIX = "appendix"


class ReportFiles(NamedTuple):
    html: bytes
    csv: bytes


@dataclass(frozen=True)
class Handover:
    """`rows` has ROW_COLUMNS, by deadline. `last_arrival` is the last that it takes into account."""

    period: Period
    last_arrival: int
    models: Models
    simulated: bool
    open_events: int
    counts: dict[ChangeKind, int]
    rows: pd.DataFrame
    alarms: list[Alarm]
    warnings: list[str]
    handovers_before: int
    given_by: str = ""
    note: str = ""

    def section(self, section: Section) -> pd.DataFrame:
        return self.rows[self.rows["section"] == section]

    def figures(self) -> dict[str, int]:
        """The counts under their names for people, then the open events that need no action or cannot be judged."""
        appendix = self.section(Section.APPENDIX)
        routine_yellows = int(((appendix["band"] == Band.YELLOW) & ~appendix["past"]).sum())
        ahead = self.rows[~self.rows["past"]]
        figures = {kind.label: count for kind, count in self.counts.items()}
        figures |= {"routine yellow": routine_yellows, "needs data": int(ahead["needs_data"].sum())}
        if lapsed := int((ahead["lapsed"] & (ahead["band"] == Band.RED)).sum()):
            figures["lapsed red"] = lapsed
        return figures


def build_handover(
    states: DecisionStates,
    queue: pd.DataFrame,
    period: Period,
    *,
    last_arrival: int,
    alarms: list[Alarm],
    warnings: list[str],
    handovers_before: int,
    risk_before_upgrade: pd.Series,
) -> Handover:
    """`queue` has the verdicts applied at the period's end."""
    history, changes = states.history, find_changes(states, period)
    queue = queue[~(queue["ends"] < period.since)].merge(history.timelines.events[["event_id", "event"]])
    ahead = set(queue["event"][~queue["past"]])
    upgraded = [change for change in eased_by_upgrade(history, risk_before_upgrade) if change.event in ahead]
    calmed = {change.event for change in upgraded}
    changes = upgraded + [
        change for change in changes if change.kind is not ChangeKind.EASED or change.event not in calmed
    ]
    action = _needs_action(queue) | (queue["event"].isin(calmed) & (queue["status"] == Status.UNDECIDED))
    worsened = queue["event"].isin([change.event for change in changes if change.kind is ChangeKind.WORSENED])
    # An event that was ever red or yellow stays on the report until its TCA.
    was_high = queue["worst_band"].isin([Band.YELLOW, Band.RED])
    listed = (
        action | worsened | was_high | (queue["needs_data"] & ~queue["past"]) | (queue["status"] != Status.UNDECIDED)
    )

    listed |= queue["remark"] != ""
    rows = queue.assign(section=np.where(action, Section.ACTION.value, Section.APPENDIX.value))[listed]
    rows = rows.assign(
        t_name=rows["t_name"].mask(rows["t_name"] == "", rows["t_id"]),
        c_name=rows["c_name"].mask(rows["c_name"] == "", rows["c_id"]),
        **_in_words(rows, changes),
    ).sort_values(["section", "past", "deadline", "rank"])
    counts = Counter(change.kind for change in changes)
    return Handover(
        period=period,
        last_arrival=last_arrival,
        models=history.ranking.forecast.models,
        simulated=bool(queue["simulated"].any()),
        open_events=int((~queue["past"]).sum()),
        counts={kind: counts[kind] for kind in ChangeKind},
        rows=columns.declared(rows.drop(columns="event"), ROW_COLUMNS),
        alarms=alarms,
        warnings=warnings,
        handovers_before=handovers_before,
    )


def _needs_action(queue: pd.DataFrame) -> pd.Series:
    red = (queue["band"] == Band.RED) & ~queue["lapsed"]
    not_routine = queue["must_see"] | (queue["probability"] >= LIKELY)
    undecided = queue["status"] == Status.UNDECIDED
    still_open = queue["status"].isin([Status.REOPENED, *FOLLOWED])
    still_open |= np.array([plan is not None and plan.is_ahead for plan in queue["plan"]], dtype=bool)
    return ~queue["past"] & (
        still_open
        | (undecided & (queue["taken_by"] != ""))
        | (concerns_the_team(queue) & (red | (undecided & not_routine)))
    )


def _in_words(rows: pd.DataFrame, changes: list[Change]) -> dict[str, pd.Series]:
    by_event = defaultdict(list)
    for change in changes:
        by_event[change.event].append(change)
    lines = []
    for event in rows[_TOLD].to_dict("records"):
        own = by_event[event["event"]]
        details = [event["reason"], *(str(change.detail) for change in own if change.detail)]
        details = list(dict.fromkeys(filter(None, details)))
        story = [", ".join(change.kind.label for change in own), *details]
        story += band_marks(event["flag_bits"])
        if event["awaits_burn"]:
            story.append(CATALOGUE_IS_BEHIND)
        if event["needs_data"]:
            story.append("needs data")
        story.append(describe_quality_flag(event["quality_flag"], event["band"]))
        if event["worst_band"] in (Band.YELLOW, Band.RED) and event["worst_band"] != event["band"]:
            story.append(f"was {event['worst_band']}")
        kinds = ", ".join(change.kind.value for change in own)
        lines.append((kinds, details[0] if details else "", "; ".join(filter(None, story))))
    return dict(pd.DataFrame(lines, rows.index, ["change", "detail", "story"], dtype="str").items())
