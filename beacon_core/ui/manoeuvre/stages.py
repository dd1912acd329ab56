"""The Manoeuvre page's burns on record: their stages, their ephemerides and their history."""

from dataclasses import replace

import streamlit as st

from beacon_core.formatting import escape
from beacon_core.manoeuvres.inclusion import ephemeris_key
from beacon_core.manoeuvres.plan import Burn, Ephemeris, parse_ephemerides, satellites_of
from beacon_core.manoeuvres.trade_space import TradeSpace
from beacon_core.service.queue import Queue
from beacon_core.triage.assessment import Advice, Mobility, mobilities
from beacon_core.triage.decisions import Stage, Status
from beacon_core.triage.queue import event_labels
from beacon_core.ui import widgets
from beacon_core.ui.manoeuvre.form import BurnForm, Change

_RECENT_EPHEMERIDES = 6
_LABELS = {Stage.SCREENED: "Mark screened", Stage.FLOWN: "Mark flown", Stage.DROPPED: "Drop the burn"}


def stages(queue: Queue, horizon: str, space: TradeSpace) -> None:
    if space.burns:
        st.subheader("The burns on record", anchor=False)
    for burn in space.plan:
        with st.container(border=True):
            _one_burn(BurnForm(queue, horizon, space, burn.key), space, burn)
    for burn in space.burns:
        if burn.stage is Stage.DROPPED and burn.ephemerides and space.events["burn_missed"].any():
            with st.container(border=True):
                _dropped_burn(BurnForm(queue, horizon, space, burn.key), burn)
    if space.burns:
        _history(queue, space)
    _promise(queue, horizon, space)


def _one_burn(form: BurnForm, space: TradeSpace, burn: Burn) -> None:
    meant = space.events[space.events["event_id"].isin(burn.events)]
    purpose = f" It is meant for {' and '.join(event_labels(meant))}." if len(meant) else ""
    st.markdown(f"**{escape(burn)}.**{escape(purpose)} Last changed by {escape(burn.by)}.")
    if burn.satellite == space.satellite:
        _ephemerides(form, space, burn)

    # A stage is no decision on an event that has been reopened, or decided otherwise since.
    following = meant["event_id"][meant["status"] == Status.MANOEUVRED].tolist()
    dropping = Change((burn.at_stage(Stage.DROPPED, space.now),), meant["event_id"][~meant["past"]].tolist())
    if not burn.is_ahead:
        form.row({"It was not flown": dropping})
        return
    is_due = burn.is_overdue(space.now)
    steps = [Stage.SCREENED] if burn.stage is not Stage.SCREENED and not is_due else []
    steps += [Stage.FLOWN] if is_due or burn.at is None else []
    changes = {_LABELS[step]: Change((burn.at_stage(step, space.now),), following) for step in steps}
    for step, change in zip(steps, changes.values(), strict=True):
        if (verdict := space.after(*change.burns).verdict) is not None:
            (st.error if verdict.advice is Advice.CHANGE_PLAN else st.caption)(f"Once {step}: {escape(verdict)}")
    form.row(changes | {_LABELS[Stage.DROPPED]: dropping})


def _dropped_burn(form: BurnForm, burn: Burn) -> None:
    """Draw a button for each ephemeris that a dropped burn names, to say that it has been sent again without it."""
    st.markdown(f"**{escape(burn)}.** Messages on its ephemerides clear nothing, since they may still include it.")
    form.row({f"{escape(each.name)} was sent again without it": _detaching(burn, each) for each in burn.ephemerides})


def _detaching(burn: Burn, ephemeris: Ephemeris) -> Change:
    return Change((replace(burn, ephemerides=tuple(each for each in burn.ephemerides if each != ephemeris)),))


def _ephemerides(form: BurnForm, space: TradeSpace, burn: Burn) -> None:
    """Draw a button for each ephemeris that the burn names, which removes it, and one for each recent one to attach."""
    named = {ephemeris_key(each.name) for each in burn.ephemerides}
    recent = [each for each in space.recent_ephemerides if ephemeris_key(each.name) not in named]
    if not (named or recent):
        st.caption("No ephemeris of this satellite has been screened yet. When one has, attach it here.")
        return
    st.caption(
        "Click the ephemeris that includes this burn. A ticked one is attached."
        + ("" if named else " Until one is, every candidate counts as its screening.")
    )
    with st.container(horizontal=True, gap="xsmall"):
        for each in burn.ephemerides:
            form.button(escape(each.name), _detaching(burn, each), icon=":material/check:")
        for each in recent[:_RECENT_EPHEMERIDES]:
            form.button(escape(each.name), Change((space.with_ephemeris(burn, each.name),)), icon=":material/add:")


def _history(queue: Queue, space: TradeSpace) -> None:
    entries = queue.burn_entries[queue.burn_entries["burn"].isin([burn.key for burn in space.burns])]
    columns = {
        "at": widgets.time_column("When"),
        "stage": "Stage",
        "satellite": "Satellite",
        "burn_at": widgets.time_column("Burn at"),
        "dv_m_s": st.column_config.NumberColumn("Size, m/s", format="plain"),
        "ephemerides": "Ephemerides",
        "name": "By",
        "note": "Note",
    }
    names = [", ".join(each.name for each in parse_ephemerides(stored)) for stored in entries["ephemerides"]]
    with st.expander("History"):
        widgets.table(entries.assign(ephemerides=names)[list(columns)][::-1], "burn_history", columns, compact=True)


def _promise(queue: Queue, horizon: str, space: TradeSpace) -> None:
    """Draw the form for a burn that the other object's operator has promised."""
    can_move = space.events["event_id"].map(mobilities(space.timelines.messages, "c")) != Mobility.CANNOT
    events = space.events[can_move & (satellites_of(space.events, "t") == space.satellite) & ~space.events["past"]]
    if events.empty:
        return
    labels = dict(zip(events["event_id"], event_labels(events), strict=True))
    keys = f"promised for {space.satellite}", f"promised at {space.satellite}"
    with st.expander("The other operator will move"):
        st.caption("BEACON cannot apply such a burn, so it follows the event as a watched one.")
        with st.container(horizontal=True):
            event_id = st.selectbox("In event", list(labels), 0, labels.__getitem__, keys[0])
            at = widgets.time_field("Its time (UTC), if known", keys[1], step=60, width=220)
        mover = satellites_of(events[events["event_id"] == event_id], "c").iloc[0]
        change = Change((space.burn_for(mover, at, None, {event_id}),), [event_id])
        BurnForm(queue, horizon, space, "promise", keys).row({"Record their burn": change})
