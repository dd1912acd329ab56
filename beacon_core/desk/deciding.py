"""Record a decision. It covers only what its author saw."""

from dataclasses import replace

import pandas as pd

from beacon_core.desk.board import Board
from beacon_core.desk.datasets import DataKind
from beacon_core.desk.desk import MAX_NOTE
from beacon_core.desk.event_file import open_event
from beacon_core.desk.live import close_up
from beacon_core.desk.scoring import Scoring
from beacon_core.desk.sizing import Sizing
from beacon_core.encounter.burn import MOST_DV_M_S, MOST_HOURS
from beacon_core.errors import BeaconError, ChangedMeanwhileError
from beacon_core.triage.advice import Mobility
from beacon_core.triage.alerts import escalation
from beacon_core.triage.decisions import CHOICES, Status, basis_of, weigh_decisions
from beacon_core.triage.plans import Plan, Stage, why_not_flyable, with_plan
from beacon_core.triage.team import Remark
from beacon_core.triage.worsening import Cause, Worsening
from beacon_core.words import time_words

_MOST_NAMED = 3


class StaleScreenError(ChangedMeanwhileError):
    """Some events are worse than the analyst saw them. `worsenings` is by event id."""

    def __init__(self, worsenings: dict[str, Worsening]) -> None:
        self.worsenings = worsenings
        named = [f"{event_id} ({how.in_words()})" for event_id, how in worsenings.items()]
        more = f" and {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else ""
        super().__init__(
            f"Not recorded. While you were deciding, this got worse: {', '.join(named[:_MOST_NAMED])}{more}. "
            "Look at it again, then decide."
        )


def why_not(board: Board, horizon: str) -> str | None:
    """Why no decision can be taken on this view; None if one can."""
    if board.is_look_back(horizon):
        return "A decision rests on the newest message. Set the horizon to latest to decide."
    if board.data.kind is DataKind.WORKSPACE and not board.live:
        return "Decisions are recorded at the present time. Set the clock to Now to decide."
    return None


def on_screen(board: Board, rows: pd.DataFrame) -> pd.DataFrame:
    """What the analyst sees of these rows of the queue, to hand to `decide` later."""
    decision, remark = board.newest_entries
    return basis_of(rows, board.now).assign(seen_decision=decision, seen_remark=remark)


def decide(
    board: Board,
    seen: pd.DataFrame,
    status: Status,
    note: str,
    *,
    first_seen: pd.DataFrame | None = None,
    plan: Plan | None = None,
) -> int:
    """Append a decision on each event, by the desk's user. Returns how many were new: a double click is one.

    A page may redraw itself while a note is being typed. `first_seen` is what it showed when the analyst began.
    """
    desk = board.desk
    desk.guard()
    if status not in CHOICES:
        raise BeaconError(f"A decision is one of: {', '.join(CHOICES)}.")
    if refusal := why_not(board, "latest"):
        raise BeaconError(refusal)
    name = desk.signature(note)
    if board.data.kind is DataKind.WORKSPACE:
        for basis in (first_seen, seen):
            if basis is not None:
                _check_not_worse(board, basis.assign(status=status.value))
    real = desk.clock.real()
    record = {"scope": board.data.scope, "status": status.value, "name": name, "note": note.strip()}
    if first_seen is not None:
        seen = seen.assign(seen_decision=first_seen["seen_decision"].min())
    at = board.now if board.is_replay else real
    alerts = None
    if status is Status.ESCALATE and board.data.kind is DataKind.WORKSPACE:
        events = board.queue(with_past=True).set_index("event_id", drop=False)
        alerts = {row: escalation(events.loc[event_id], name, note) for row, event_id in seen["event_id"].items()}
    return desk.store.decisions.append(with_plan(seen.assign(**record, decided_at=at, recorded_at=real), plan), alerts)


def record_plan(
    board: Board, seen: pd.DataFrame, plan: Plan, note: str, *, first_seen: pd.DataFrame | None = None
) -> int:
    """Put one event's burn on record, which marks it manoeuvred. An event whose burn is dropped is watched.

    Without a note, the plan keeps the one that it has.
    """
    queue = board.queue(with_past=True)
    event = queue[queue["event_id"] == seen["event_id"].iloc[0]].iloc[0]
    if plan.stage is not Stage.DROPPED:
        _check_plan(plan, event, board)
    elif event["plan"] is None:
        raise BeaconError("This event has no burn on record to drop.")
    if event["plan"] is not None and event["note"] and plan.stage is not Stage.DROPPED and not note.strip():
        is_own = event["decided_by"] == board.desk.user.strip()
        note = event["note"] if is_own else f"{event['decided_by']}: {event['note']}"[:MAX_NOTE]
    status = Status.WATCH if plan.stage is Stage.DROPPED else Status.MANOEUVRED
    return decide(board, seen, status, note, first_seen=first_seen, plan=plan)


def _check_plan(plan: Plan, event: pd.Series, board: Board) -> None:
    """A burn that is only planned must be one that the satellite can fly. One that is screened or flown is a fact."""
    if plan.dv_m_s is not None and not 0 < abs(plan.dv_m_s) <= MOST_DV_M_S:
        raise BeaconError(f"A burn's size is above 0, and at most {MOST_DV_M_S:g} m/s either way.")
    is_our_new_plan = plan.stage is Stage.PLANNED and plan.side == "t"
    if is_our_new_plan:
        sizing = Sizing(open_event(board, event, "latest"))
        is_shared = any(
            (each.burn_at, each.dv_m_s) == (plan.burn_at, plan.dv_m_s) for each in sizing.other_plans.values()
        )
        if sizing.file.situation.mobility[0] is Mobility.CANNOT:
            raise BeaconError("Not recorded: the primary cannot manoeuvre.")
        if not is_shared and (problem := sizing.why_not_a_second()):
            raise BeaconError(f"No second burn is recorded: {problem}.")
    if plan.burn_at is None:
        return
    if pd.isna(event["ends"]):
        raise BeaconError("This event has no dates, so leave the burn's time empty.")
    if not pd.Timedelta(0) < event["ends"] - plan.burn_at <= pd.Timedelta(hours=MOST_HOURS):
        raise BeaconError(f"A burn comes within {MOST_HOURS:g} h before TCA, which is at {time_words(event['ends'])}.")
    if plan.stage is Stage.FLOWN and plan.burn_at > board.now:
        raise BeaconError("That burn's time is still ahead. If it was flown sooner, change its time first.")
    if plan.stage is Stage.SCREENED and plan.burn_at <= board.now:
        raise BeaconError("That burn's time has passed. Mark it flown, change it or drop it.")
    if is_our_new_plan and (problem := why_not_flyable(plan.burn_at, plan.dv_m_s, board.now, event)):
        raise BeaconError(f"Not recorded: {problem}.")


def remark(board: Board, seen: pd.DataFrame, kind: Remark, note: str) -> None:
    """Take the events, let them go, or add a note. Their status stays."""
    desk = board.desk
    desk.guard()
    if refusal := why_not(board, "latest"):
        raise BeaconError(refusal)
    if kind is Remark.NOTE and not note.strip():
        raise BeaconError("Type the note first.")
    record = {"scope": board.data.scope, "kind": kind.value, "name": desk.signature(note), "note": note.strip()}
    desk.store.decisions.append_remarks(seen.assign(**record, at=board.now if board.is_replay else desk.clock.real()))


def _check_not_worse(board: Board, drafts: pd.DataFrame) -> None:
    """A decision that would be reopened the moment it is stored is not stored."""
    store = board.desk.store
    ids = store.events_of(drafts["stored_as"].astype(int).tolist())
    if None in ids:
        raise BeaconError("Not recorded. The import of the message shown was undone. Look again, then decide.")
    shown = board.desk.settings
    settings = replace(store.settings.read(), base_rate=shown.base_rate, public_base_rate=shown.public_base_rate)
    data = replace(board.desk, settings=settings).reading.dataset(event_ids=list(filter(None, ids)))
    moment = Scoring(data, board.models, settings, board.desk.clock.real(), live=True).moment("latest")
    drafts = drafts.assign(event_id=pd.array(ids, dtype="str"))
    verdicts = weigh_decisions(close_up(data, board.models, moment, settings), drafts)
    # Marking a manoeuvre is what raises the alarm for a red candidate, so that must not refuse it.
    worse = {event: how for event, how in verdicts.reopenings.items() if how.cause is not Cause.RED_CANDIDATE}
    if worse:
        raise StaleScreenError({verdicts.last.at[event, "event_id"]: how for event, how in worse.items()})
