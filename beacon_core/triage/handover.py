"""What changed since the last shift, and what is still open."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from beacon_core.model.bundle import Models
from beacon_core.triage import columns
from beacon_core.triage.alarms import Alarm, is_ours
from beacon_core.triage.changes import Change, ChangeKind, Period, eased_by_upgrade, find_changes
from beacon_core.triage.decisions import FOLLOWED, Status, Verdicts
from beacon_core.triage.flags import band_marks, doubt_words
from beacon_core.triage.plans import CATALOGUE_IS_BEHIND
from beacon_core.triage.settings import Band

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
_TOLD = ["event", "reason", "awaits_burn", "band", "worst_band", "raised", "needs_data", "doubt"]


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
    verdicts: Verdicts,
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
    close_up, changes = verdicts.close_up, find_changes(verdicts, period)
    queue = queue[~(queue["ends"] < period.since)].merge(close_up.histories.events[["event_id", "event"]])
    ahead = set(queue["event"][~queue["past"]])
    upgraded = [change for change in eased_by_upgrade(close_up, risk_before_upgrade) if change.event in ahead]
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
        models=close_up.ranking.forecast.models,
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
        still_open | (undecided & (queue["taken_by"] != "")) | (is_ours(queue) & (red | (undecided & not_routine)))
    )


def _in_words(rows: pd.DataFrame, changes: list[Change]) -> dict[str, pd.Series]:
    by_event = defaultdict(list)
    for change in changes:
        by_event[change.event].append(change)
    lines = []
    for event in rows[_TOLD].to_dict("records"):
        own = by_event[event["event"]]
        details = [event["reason"], *(change.detail.in_words() for change in own if change.detail)]
        details = list(dict.fromkeys(filter(None, details)))
        story = [", ".join(change.kind.label for change in own), *details]
        story += band_marks(event["raised"])
        if event["awaits_burn"]:
            story.append(CATALOGUE_IS_BEHIND)
        if event["needs_data"]:
            story.append("needs data")
        story.append(doubt_words(event["doubt"], event["band"]))
        if event["worst_band"] in (Band.YELLOW, Band.RED) and event["worst_band"] != event["band"]:
            story.append(f"was {event['worst_band']}")
        kinds = ", ".join(change.kind.value for change in own)
        lines.append((kinds, details[0] if details else "", "; ".join(filter(None, story))))
    return dict(pd.DataFrame(lines, rows.index, ["change", "detail", "story"], dtype="str").items())
