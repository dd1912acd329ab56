"""Record a decision or a remark. Each covers only what its author saw."""

from dataclasses import replace

import pandas as pd

from beacon_core.errors import BeaconError, WriteConflictError
from beacon_core.manoeuvres.plan import ROLES, Burn, Burns, as_entry, bearing, new_burn, not_dropped, satellites_of
from beacon_core.schema import TIME_DTYPE
from beacon_core.service.context import ONLY_A_PREVIEW
from beacon_core.service.queue import Queue, open_queue
from beacon_core.triage.assessment import Mobility, mobilities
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
    decision_id, remark_id, burn_id = queue.newest_ids
    return decision_basis(rows, queue.now).assign(seen_decision=decision_id, seen_remark=remark_id, seen_burn=burn_id)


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
    showed when the analyst began. A note accepts an event that is red with the plan, unless it is escalated.
    """
    if status not in CHOICES:
        raise BeaconError(f"A decision is one of: {', '.join(CHOICES)}.")
    decisions = checked_decisions(queue, seen, first_seen, status, note)
    if status is Status.ESCALATE or not note.strip():
        decisions = decisions.assign(accepted_plan="")
    if status is not Status.MANOEUVRED:
        return queue.context.store.decisions.append(decisions)
    burns = _ordered_burns(queue, seen["event_id"].tolist())
    ordered = tuple({burn.key: burn for burn in burns.values() if burn not in queue.burns}.values())
    decisions = decisions.assign(burn=[burns[event_id].key for event_id in seen["event_id"]])
    return queue.context.store.decisions.append(
        decisions, burn_entries(queue, ordered, seen if first_seen is None else first_seen, note)
    )


def remark(queue: Queue, seen: pd.DataFrame, kind: RemarkKind, note: str) -> None:
    """Take the events, release them, or add a note. Their status does not change."""
    name = author(queue, note)
    if kind is RemarkKind.NOTE and not note.strip():
        raise BeaconError("Type the note first.")
    remarks = seen.assign(kind=kind.value, name=name, note=note.strip(), at=queue.context.now())
    queue.context.store.decisions.append_remarks(remarks)


def _ordered_burns(queue: Queue, ids: list[str]) -> dict[str, Burn]:
    """Return by event id the burn that Manoeuvred refers to: one on record, or else a new one without a time."""
    table, plan = queue.table(with_past=True), not_dropped(queue.burns)
    events = table[table["event_id"].isin(ids)].set_index("event_id", drop=False)
    links = bearing(plan, events.reset_index(drop=True)).sort_values(["is_meant", "burn"], ascending=[True, False])
    found = {link.event_id: plan[link.burn] for link in links.itertuples() if link.is_meant or plan[link.burn].is_ahead}

    messages = queue.messages_of(sorted(ids)).messages
    can_move = {side: mobilities(messages, side) != Mobility.CANNOT for side in "tc"}
    movers = satellites_of(events, "t").where(can_move["t"], satellites_of(events, "c"))
    ordered: dict[str, Burn] = {}
    for event_id in events.index.difference(list(found)):
        if not (can_move["t"][event_id] or can_move["c"][event_id]):
            raise BeaconError(f"Not recorded: neither object of event {event_id} can manoeuvre.")
        mover = movers[event_id]
        burn = new_burn(mover, Stage.ORDERED, None, None, {event_id}, queue.now)
        # One order covers all the chosen events of its satellite.
        found[event_id] = burn if mover in ROLES.values() else ordered.setdefault(mover, burn)
    return found


def burn_entries(queue: Queue, burns: Burns, seen: pd.DataFrame, note: str) -> pd.DataFrame | None:
    """Return the rows that store these burns, or None if there are none."""
    if not burns:
        return None
    entries = pd.DataFrame(map(as_entry, burns)).astype({"burn_at": TIME_DTYPE, "dv_m_s": float})
    seen_burn = seen["seen_burn"].min()
    return entries.assign(
        name=queue.context.user.strip(), note=note.strip(), at=queue.context.now(), seen_burn=seen_burn
    )


def author(queue: Queue, note: str) -> str:
    """Return the user's name, or raise if they may not record anything here."""
    queue.context.guard()
    if refusal := why_no_decision(queue):
        raise BeaconError(refusal)
    return queue.context.signature(note)


def checked_decisions(
    queue: Queue, seen: pd.DataFrame, first_seen: pd.DataFrame | None, status: Status, note: str
) -> pd.DataFrame:
    """Return the decisions as rows to store, once it is certain that no event is worse than its author saw it."""
    name, context = author(queue, note), queue.context
    current = current_queue(queue)
    if first_seen is not None:
        _refuse_if_worse(current, first_seen.assign(status=status.value))
        seen = seen.assign(seen_decision=first_seen["seen_decision"].min())
    _refuse_if_worse(current, seen.assign(status=status.value))
    return seen.assign(
        status=status.value, name=name, note=note.strip(), decided_at=context.now(), recorded_at=context.clock.real()
    )


def current_queue(queue: Queue) -> Queue:
    """Return the queue with the latest messages and limits, but the base rates that its page assumed."""
    shown, context = queue.settings, queue.context
    stored = context.store.settings.read()
    settings = replace(stored, base_rates=shown.base_rates)
    context = replace(context, settings=settings)
    return open_queue(context, context.source(queue.source.open_at), queue.models)


def _refuse_if_worse(current: Queue, drafts: pd.DataFrame) -> None:
    """Raise if any of these decisions would be reopened at the moment that it is stored."""
    if drafts.empty:
        return
    ids = current.source.current_ids(drafts)
    if None in ids:
        raise BeaconError("Not recorded. The import of the message shown was undone. Look again, then decide.")
    states = current.states_after(drafts.assign(event_id=pd.array(ids, dtype="str")))
    # The drafts come without the burn that may be stored with them, so its lack must not refuse them.
    worse = {event: how for event, how in states.reopenings.items() if how.cause is not Cause.BURN_DROPPED}
    if worse:
        raise StaleScreenError({states.last.at[event, "event_id"]: how for event, how in worse.items()})
