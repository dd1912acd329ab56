"""What changed since the last shift, and what is still open."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.model.bundle import Model
from beacon_core.triage.decisions import OPEN_STATUSES, REOPENED, UNDECIDED, apply_decisions, severity, worsening
from beacon_core.triage.queue import base_rate_of, rank_events
from beacon_core.triage.scoring import future_warnings, model_warnings, score_events
from beacon_core.triage.settings import Settings
from beacon_core.triage.workspace import WORKSPACE_SCOPE, Workspace
from beacon_core.words import counted

CHANGES = ("new", "escalated", "eased", "gone quiet", "reopened", "past TCA")
ACTION, APPENDIX = "action", "appendix"
GONE_QUIET = pd.Timedelta(hours=24)
DEFAULT_PERIOD = pd.Timedelta(hours=24)
# An undecided event with this chance of ending high-risk is not routine, whatever its band.
LIKELY = 0.25
COLUMNS = [
    *("section", "event_id", "t_name", "c_name", "change", "detail", "band", "worst_band", "pc", "probability"),
    *("rule", "status", "decided_by", "note", "deadline", "tca", "flags", "simulated"),
]


@dataclass(frozen=True)
class Handover:
    """`rows` has COLUMNS, by deadline. `counts` is by change; green events are counted but not listed."""

    since: pd.Timestamp
    as_of: pd.Timestamp
    model: str
    simulated: bool
    open_events: int
    counts: dict[str, int]
    rows: pd.DataFrame
    feed_warning: str | None
    warnings: list[str]

    def section(self, name: str) -> pd.DataFrame:
        return self.rows[self.rows["section"] == name]

    def undecided_reds(self) -> int:
        action = self.section(ACTION)
        return int(((action["band"] == "red") & action["status"].isin([UNDECIDED, REOPENED])).sum())

    def routine_yellows(self) -> int:
        appendix = self.section(APPENDIX)
        return int(((appendix["band"] == "yellow") & ~(appendix["tca"] < self.as_of)).sum())

    def alarms(self) -> list[str]:
        reds = self.undecided_reds()
        return [
            alarm
            for alarm in (reds and f"No decision yet on {counted(reds, 'red event')}.", self.feed_warning)
            if alarm
        ]


def default_since(last_handover: pd.Timestamp | None, as_of: pd.Timestamp) -> pd.Timestamp:
    return as_of - DEFAULT_PERIOD if last_handover is None else last_handover


def build_handover(
    messages: pd.DataFrame,
    model: Model,
    decisions: pd.DataFrame,
    settings: Settings,
    *,
    since: pd.Timestamp,
    as_of: pd.Timestamp,
    feed_warning: str | None = None,
    messages_then: pd.DataFrame | None = None,
) -> Handover:
    """`messages_then` are those that the last shift had, where that is known. Others may have arrived late."""
    if since > as_of:
        raise BeaconError(
            f"The handover would start at {since:%Y-%m-%d %H:%M}, after its end at {as_of:%Y-%m-%d %H:%M}."
        )

    def queue_at(moment: pd.Timestamp, held: pd.DataFrame) -> pd.DataFrame:
        scored = score_events(held, model, as_of=moment)
        basis = {"base_rate": base_rate_of(scored, settings), "now": moment}
        return apply_decisions(rank_events(scored, settings), decisions, settings, model=model.version, **basis).queue

    now = queue_at(as_of, messages)
    now = now[~(now["tca"] < since)].reset_index(drop=True)
    before = queue_at(since, messages if messages_then is None else messages_then)
    before = before.set_index("event_id").reindex(now["event_id"]).reset_index()
    ahead, known = ~(now["tca"] < as_of), before["band"].notna()
    worse = worsening(before, now, settings)
    eased = (severity(now["band"]) < severity(before["band"])) & (before["band"] != "unknown")
    changes = {
        "new": ahead & ~known,
        "escalated": ahead & (worse != ""),
        "eased": ahead & eased,
        "gone quiet": ahead & (now["last_heard"] + GONE_QUIET).between(since, as_of),
        "reopened": ahead & (now["status"] == REOPENED) & (before["status"] != REOPENED),
        "past TCA": ~ahead,
    }
    raised = pd.DataFrame(changes)
    detail = np.where(eased, "band went from " + before["band"] + " to " + now["band"], worse)
    reopened, undecided = now["status"] == REOPENED, now["status"] == UNDECIDED
    action = ahead & (reopened | now["status"].isin(OPEN_STATUSES) | (undecided & (now["rule"] != "")))
    action |= ahead & ((now["band"] == "red") | (undecided & (now["probability"] >= LIKELY)))
    # An event that was ever red or yellow stays on the report until its TCA.
    listed = action | now["worst_band"].isin(["yellow", "red"]) | ~undecided
    rows = now.assign(
        section=np.where(action, ACTION, APPENDIX),
        change=[", ".join(raised.columns[row]) for row in raised.to_numpy()],
        detail=now["reason"].mask(now["reason"] == "", pd.Series(detail, dtype="str")),
        t_name=now["t_name"].mask(now["t_name"] == "", now["t_id"]),
        c_name=now["c_name"].mask(now["c_name"] == "", now["c_id"]),
        past=~ahead,
    )[listed].sort_values(["section", "past", "deadline", "rank"])
    counts = {change: int(raised[change].sum()) for change in CHANGES}
    simulated = bool(now["simulated"].any())
    warnings = [*model_warnings(model.card, bool(now["simulated"].all())), *future_warnings(messages)]
    open_events = int(ahead.sum())
    return Handover(since, as_of, model.version, simulated, open_events, counts, rows[COLUMNS], feed_warning, warnings)


def stored_handover(
    store: Workspace,
    scope: str,
    messages: pd.DataFrame,
    model: Model,
    settings: Settings,
    *,
    since: pd.Timestamp,
    as_of: pd.Timestamp,
) -> Handover:
    """The handover of these messages, with what the workspace knows of them."""
    own = scope == WORKSPACE_SCOPE
    return build_handover(
        messages,
        model,
        store.decisions(scope, tca_from=since),
        settings,
        since=since,
        as_of=as_of,
        feed_warning=store.contents(as_of).feed_warning(as_of) if own else None,
        messages_then=store.messages_at_handover(since) if own else None,
    )
