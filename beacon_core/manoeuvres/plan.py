"""The burns on record, and the events on which each one bears.

A burn belongs to a satellite, since it changes all of that satellite's events. Its history is a list of entries, which
are only appended. A satellite's plan is all its burns that are not dropped.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from beacon_core.encounter.burn import MAX_BURN_LEAD_HOURS
from beacon_core.events.identity import object_numbers
from beacon_core.formatting import format_burn, format_time
from beacon_core.schema import seconds, texts
from beacon_core.triage.decisions import Stage

STEPS = (Stage.PLANNED, Stage.SCREENED, Stage.FLOWN)
# An object without a catalogue number goes by its role. Its burn then bears only on the events that it is meant for.
ROLES = {"t": "primary", "c": "secondary"}


class Ephemeris(NamedTuple):
    """The name of an ephemeris that includes a burn. Names get reused, so it covers only messages from `since` on."""

    name: str
    since: pd.Timestamp | None = None


@dataclass(frozen=True)
class Burn:
    """A burn along a satellite's track. A positive `dv_m_s` is forward, and the time or the size may be unknown.

    `satellite` is a catalogue number. `events` are the ids of those that it was meant for. It was first recorded at
    `recorded_at`, and got its present stage at `stage_at`, from the person `by`.
    """

    key: str
    satellite: str
    stage: Stage
    at: pd.Timestamp | None
    dv_m_s: float | None
    recorded_at: pd.Timestamp
    stage_at: pd.Timestamp
    events: frozenset[str] = frozenset()
    ephemerides: tuple[Ephemeris, ...] = ()
    satellite_name: str = ""
    by: str = ""

    def __str__(self) -> str:
        size = [format_burn(self.dv_m_s)] if self.dv_m_s else []
        when = format_time(self.at) if self.at else "no time on record"
        return f"Burn {self.stage}: {', '.join([self.satellite_name or self.satellite, *size, when])}"

    @property
    def is_ahead(self) -> bool:
        """Whether it has still to be flown."""
        return self.stage not in (Stage.FLOWN, Stage.DROPPED)

    @property
    def is_sized(self) -> bool:
        """Whether it has a time and a size, without which it cannot be applied to a message."""
        return self.at is not None and self.dv_m_s is not None

    def is_overdue(self, now: pd.Timestamp) -> bool:
        return self.is_ahead and self.at is not None and self.at <= now

    def at_stage(self, stage: Stage, now: pd.Timestamp) -> "Burn":
        return self if stage is self.stage else replace(self, stage=stage, stage_at=now)


Burns = tuple[Burn, ...]


def new_burn(
    satellite: str, stage: Stage, at: pd.Timestamp | None, dv_m_s: float | None, events: set[str], now: pd.Timestamp
) -> Burn:
    """Return a burn that is recorded now.

    Its key comes from its content, so the same burn cannot be on record twice and be applied twice.
    """
    is_identified = at is not None and satellite not in ROLES.values()
    key = f"{satellite} {at and at.isoformat()} {dv_m_s} {'' if is_identified else min(events)}".strip()
    return Burn(key, satellite, stage, at, dv_m_s, now, now, frozenset(events))


def with_changes(burns: Burns, changed: Burns) -> Burns:
    """Return the burns as they would be with some added or changed."""
    return tuple({burn.key: burn for burn in (*burns, *changed)}.values())


def not_dropped(burns: Burns) -> Burns:
    """Return the plan, in the order of its times. Burns without a time come last."""
    kept = [burn for burn in burns if burn.stage is not Stage.DROPPED]
    return tuple(sorted(kept, key=lambda burn: (burn.at is None, burn.at or burn.recorded_at)))


def last_overdue(burns: Burns, now: pd.Timestamp) -> pd.Timestamp:
    """Return the clock set back to the last burn that is overdue, which is all that a plan's effect needs of it.

    So a cached result lasts while the clock runs.
    """
    return max((burn.at for burn in burns if burn.at and burn.is_overdue(now)), default=pd.Timestamp(0, tz="UTC"))


def satellites_of(events: pd.DataFrame, side: str) -> pd.Series:
    """Return one object of each event as a burn names it. `side` is "t" for the primary or "c" for the secondary."""
    return object_numbers(events, side).replace("", ROLES[side])


def events_of(events: pd.DataFrame, satellites: Collection[str]) -> pd.Series:
    """Mark the events that have one of these catalogue numbers as either object."""
    numbers = set(satellites) - set(ROLES.values())
    return satellites_of(events, "t").isin(numbers) | satellites_of(events, "c").isin(numbers)


def read_burns(entries: pd.DataFrame, decisions: pd.DataFrame, events: pd.DataFrame) -> Burns:
    """Return the burns that the stored entries, which are oldest first, add up to.

    A burn is meant for the events whose `decisions` name it. `events` are rows of a queue, which give the satellites'
    names, and the number of any that an earlier release recorded only by its role.
    """
    meant_for = decisions.groupby("burn")["event_id"].agg(frozenset)
    burns: dict[str, Burn] = {}
    for entry in entries.astype(object).where(entries.notna(), None).to_dict("records"):
        key, stage, at = entry["burn"], Stage(entry["stage"]), entry["at"]
        first = Burn(key, entry["satellite"], stage, entry["burn_at"], entry["dv_m_s"], at, at)
        burns[key] = replace(
            burns.get(key, first).at_stage(stage, at),
            events=meant_for.get(key, frozenset()),
            ephemerides=parse_ephemerides(entry["ephemerides"]),
            by=entry["name"],
        )
    objects = _objects_of(events)
    names = dict(zip(objects["satellite"], objects["name"], strict=True))
    return tuple(_identified(burn, objects, names) for burn in burns.values())


def as_entry(burn: Burn) -> dict[str, Any]:
    """Return the columns that store a burn's present state."""
    ephemerides = json.dumps({name: since and since.isoformat() for name, since in burn.ephemerides})
    state = {"stage": burn.stage.value, "burn_at": burn.at, "dv_m_s": burn.dv_m_s, "ephemerides": ephemerides}
    return {"burn": burn.key, "satellite": burn.satellite, **state}


def bearing(burns: Burns, events: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each event and each burn that can change it, dropped ones included.

    The columns are `event_id`, `burn` (its position in `burns`), `side` ("t" or "c": which object moves) and
    `is_meant`. A burn bears on its satellite's events from its time until MAX_BURN_LEAD_HOURS later. One without a time
    counts from when it was recorded.
    """
    starts = pd.Series([burn.at or burn.recorded_at for burn in burns], dtype=events["tca"].dtype)
    of_burns = pd.DataFrame({"satellite": [burn.satellite for burn in burns], "start_s": seconds(starts)})
    links = _objects_of(events).merge(of_burns.astype({"satellite": "str"}).reset_index(names="burn"))
    linked = [burns[number] for number in links["burn"]]
    is_meant = np.array([event in burn.events for event, burn in zip(links["event_id"], linked, strict=True)], bool)
    has_no_time = np.array([burn.at is None for burn in linked], bool)

    hours = (links["tca_s"] - links["start_s"]) / 3600
    is_in_reach = (hours > 0) & (hours <= MAX_BURN_LEAD_HOURS)
    is_same_object = is_meant | ~links["satellite"].isin(ROLES.values())
    bears = is_same_object & (is_in_reach | (is_meant & has_no_time))
    return links.assign(is_meant=is_meant).loc[bears, ["event_id", "burn", "side", "is_meant"]]


def burns_of(burns: Burns, events: pd.DataFrame) -> Burns:
    """Return the burns that bear on any of these events, or were meant for one."""
    numbers, ids = set(bearing(burns, events)["burn"]), set(events["event_id"])
    return tuple(burn for number, burn in enumerate(burns) if number in numbers or burn.events & ids)


def _objects_of(events: pd.DataFrame) -> pd.DataFrame:
    """Return two rows for each event, one for each object."""
    shared = pd.DataFrame({"event_id": events["event_id"], "tca_s": seconds(events["tca"].fillna(events["ends"]))})
    return pd.concat(
        [
            shared.assign(side=side, satellite=satellites_of(events, side), name=texts(events, column))
            for side, column in (("t", "satellite"), ("c", "secondary"))
        ],
        ignore_index=True,
    )


def _identified(burn: Burn, objects: pd.DataFrame, names: dict[str, str]) -> Burn:
    """Return a burn with its satellite's name and, if it has only a role, the number that its event gives for that."""
    for side, role in ROLES.items():
        if burn.satellite == role:
            own = objects[objects["event_id"].isin(burn.events) & (objects["side"] == side)]
            number, name = own[["satellite", "name"]].iloc[0] if len(own) else (role, "")
            return replace(burn, satellite=number, satellite_name=name or f"the {role}")
    return replace(burn, satellite_name=names.get(burn.satellite, ""))


def parse_ephemerides(stored: str) -> tuple[Ephemeris, ...]:
    return tuple(Ephemeris(name, since and pd.Timestamp(since)) for name, since in json.loads(stored).items())
