"""Record a decision, a burn or a remark. Each covers only what its author saw."""

from dataclasses import replace

import pandas as pd

from beacon_core.errors import BeaconError, WriteConflictError
from beacon_core.manoeuvres.plan import Plan, with_plan
from beacon_core.manoeuvres.trade_space import TradeSpace, check_plan
from beacon_core.service.context import MAX_NOTE, ONLY_A_PREVIEW
from beacon_core.service.event import assess, find_event
from beacon_core.service.queue import Queue, open_queue
from beacon_core.triage.decisions import CHOICES, RemarkKind, Stage, Status, decision_basis
from beacon_core.triage.worsening import Cause, Worsening

_MAX_NAMED = 3


class StaleScreenError(WriteConflictError):
    """Some events are worse than the analyst saw them. `worsenings` is by event id."""

    def __init__(self, worsenings: dict[str, Worsening]) -> None:
        self.worsenings = worsenings
        named = [f"{event_id} ({how})" for event_id, how in worsenings.items()]
        more = f" and {len(named) - _MAX_NAMED} more" if len(named) > _MAX_NAMED else ""
        super().__init__(
            f"Not recorded. While you were deciding, this got worse: {', '.join(named[:_MAX_NAMED])}{more}. "
            "Look at it again, then decide."
        )


def why_no_decision(queue: Queue, horizon: str = "latest") -> str | None:
    """Return why nothing can be decided on this view, or None if something can."""
    if queue.context.is_preview:
        return ONLY_A_PREVIEW
    if queue.is_look_back(horizon):
        return "A decision rests on the newest message. Set the horizon to latest to decide."
    if queue.context.is_team and not queue.live:
        return "Decisions are recorded at the present time. Set the clock to Now to decide."
    return None


def on_screen(queue: Queue, rows: pd.DataFrame) -> pd.DataFrame:
    """Return what the analyst sees of these rows of the queue. Pass it to `decide` when they click."""
    decision_id, remark_id = queue.newest_ids
    return decision_basis(rows, queue.now).assign(seen_decision=decision_id, seen_remark=remark_id)


def decide(
    queue: Queue,
    seen: pd.DataFrame,
    status: Status,
    note: str,
    *,
    first_seen: pd.DataFrame | None = None,
) -> int:
    """Record a decision on each event, and return how many were new. A double click counts once.

    `seen` comes from `on_screen`. A page may redraw itself while a note is being typed, so `first_seen` is what it
    showed when the analyst began.
    """
    if status not in CHOICES:
        raise BeaconError(f"A decision is one of: {', '.join(CHOICES)}.")
    decisions = _checked_decisions(queue, seen, first_seen, status, note)
    return queue.context.store.decisions.append(with_plan(decisions, None))


def record_plan(
    queue: Queue, seen: pd.DataFrame, plan: Plan, note: str, *, first_seen: pd.DataFrame | None = None
) -> int:
    """Record one event's burn, and return 1 if that was new. The other arguments are those of `decide`.

    The event becomes manoeuvred, or watched if its burn is dropped. Without a note, the plan keeps the one that it has.
    """
    event = find_event(queue, seen["event_id"].iloc[0]).iloc[0]
    if plan.stage is Stage.DROPPED:
        if event["plan"] is None:
            raise BeaconError("This event has no burn on record to drop.")
        status = Status.WATCH
    else:
        check_plan(plan, TradeSpace(assess(queue, event)), queue.now)
        status = Status.MANOEUVRED
        if event["plan"] is not None and event["note"] and not note.strip():
            is_own = event["decided_by"] == queue.context.user.strip()
            note = event["note"] if is_own else f"{event['decided_by']}: {event['note']}"[:MAX_NOTE]
    decisions = _checked_decisions(queue, seen, first_seen, status, note)
    return queue.context.store.decisions.append(with_plan(decisions, plan))


def remark(queue: Queue, seen: pd.DataFrame, kind: RemarkKind, note: str) -> None:
    """Take the events, release them, or add a note. Their status does not change."""
    name = _author(queue, note)
    if kind is RemarkKind.NOTE and not note.strip():
        raise BeaconError("Type the note first.")
    remarks = seen.assign(kind=kind.value, name=name, note=note.strip(), at=queue.context.now())
    queue.context.store.decisions.append_remarks(remarks)


def _author(queue: Queue, note: str) -> str:
    """Return the user's name, or raise if they may not record anything here."""
    queue.context.guard()
    if refusal := why_no_decision(queue):
        raise BeaconError(refusal)
    return queue.context.signature(note)


def _checked_decisions(
    queue: Queue, seen: pd.DataFrame, first_seen: pd.DataFrame | None, status: Status, note: str
) -> pd.DataFrame:
    """Return the decisions as rows to store, once it is certain that no event is worse than its author saw it."""
    name, context = _author(queue, note), queue.context
    current = _current_queue(queue)
    if first_seen is not None:
        _refuse_if_worse(current, first_seen.assign(status=status.value))
        seen = seen.assign(seen_decision=first_seen["seen_decision"].min())
    _refuse_if_worse(current, seen.assign(status=status.value))
    return seen.assign(
        status=status.value, name=name, note=note.strip(), decided_at=context.now(), recorded_at=context.clock.real()
    )


def _current_queue(queue: Queue) -> Queue:
    """Return the queue with the latest messages and limits, but the base rates that its page assumed."""
    shown, context = queue.settings, queue.context
    stored = context.store.settings.read()
    settings = replace(stored, base_rate=shown.base_rate, public_base_rate=shown.public_base_rate)
    context = replace(context, settings=settings)
    return open_queue(context, context.source(queue.source.open_at), queue.models)


def _refuse_if_worse(current: Queue, drafts: pd.DataFrame) -> None:
    """Raise if any of these decisions would be reopened at the moment that it is stored."""
    ids = current.source.current_ids(drafts)
    if None in ids:
        raise BeaconError("Not recorded. The import of the message shown was undone. Look again, then decide.")
    states = current.states_after(drafts.assign(event_id=pd.array(ids, dtype="str")))
    # Marking a manoeuvre is what raises the alarm for a red candidate burn, so that must not refuse it.
    worse = {event: how for event, how in states.reopenings.items() if how.cause is not Cause.RED_CANDIDATE}
    if worse:
        raise StaleScreenError({states.last.at[event, "event_id"]: how for event, how in worse.items()})
