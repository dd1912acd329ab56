"""Each event's Pc with the plan: what is left once the satellites have flown the burns on record.

`apply_plan` takes the messages that count, and applies to each the burns that it does not include. Where that is
unknown, the message gets a reading for each possibility. `pcs_with_plan` takes each event's worst reading. The queue,
the advice, reopening, the alarms and the reports all read that one result.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from beacon_core.encounter import burn as physics
from beacon_core.encounter.geometry import Pairs
from beacon_core.events.governing import GoverningTimeline
from beacon_core.events.pc_3d import INPUT_COLUMNS, pairs_of
from beacon_core.events.series import own_series
from beacon_core.events.timeline import ALTERNATIVES_WITHIN_S
from beacon_core.events.validation import SAME_SCREENING_S, SEVERE_FLAGS, QualityFlag
from beacon_core.manoeuvres.inclusion import Included, inclusions
from beacon_core.manoeuvres.plan import Burns, bearing, not_dropped
from beacon_core.manoeuvres.radius import burn_radius
from beacon_core.schema import has_placeholder, numbers, risk_from_pc, seconds, times
from beacon_core.triage import columns
from beacon_core.triage.decisions import PlanEffect
from beacon_core.triage.timelines import Timelines

# The message columns that applying a burn needs.
BURN_COLUMNS = columns.MESSAGE_COLUMNS | INPUT_COLUMNS | {"t_observation_age", "c_observation_age"}
# How many times a burn is applied to a message, by whether the message includes it. A dropped one is taken out again.
_TIMES_APPLIED = {Included.NO: [1], Included.UNKNOWN: [0, 1], Included.YES: [0]}
_TIMES_DROPPED = {Included.NO: [0], Included.UNKNOWN: [0], Included.YES: [-1]}
NOT_SIZED = "a burn has no time or size on record"
ONLY_OTHER_OPTIONS = "it has been screened only on another candidate burn"


@dataclass(frozen=True, eq=False)
class Readings:
    """The ways in which some messages can be read under a plan. Every field has one entry a reading.

    `pairs` are the message's own states, and `changes`, (n, 2, 6), what the plan adds to each. `table` has:

    - `event_id`, `row` (the message's position), `series`, `tca_s`, and `red_risk` (its red limit).
    - `radius_m`: the one that burns are applied with; NaN if the message has no geometry for that.
    - `obstacle`: why a burn could not be trusted to clear the message; empty if it could.
    - `why_unknown`: why the plan's effect on it is not known; empty if it is known, or if there is none.
    - `stated_pc`, and the `pc`, `miss_m` and `radial_m` with the plan.
    - `involves_plan`: false once all its burns are flown and included, and none was meant for this event.
    - `is_screening`, `may_be_missed`: as `inclusion.inclusions` has them, for any of its burns.
    """

    table: pd.DataFrame
    pairs: Pairs
    changes: np.ndarray


def apply_plan(timelines: Timelines, burns: Burns, now: pd.Timestamp) -> Readings:
    """Return the readings of the messages that count for these events. They must have BURN_COLUMNS."""
    links = inclusions(timelines, burns, now)
    rows = _rows_that_count(timelines, links)
    links = links[links["row"].isin(rows)]
    of_messages = _describe_messages(timelines, rows, links)
    place, steps = _possible_readings(of_messages, links)
    table = of_messages.iloc[place].reset_index(drop=True)
    with np.errstate(all="ignore"):  # a damaged table may hold any number
        pairs = pairs_of(timelines.messages.iloc[table["row"]])
    changes = _state_changes(pairs, table, steps)

    has_steps = table.index.isin(steps["reading"])
    lacks_size = table.index.isin(steps["reading"][~steps["is_sized"]])
    why_unknown = np.select([lacks_size, has_steps], [NOT_SIZED, table["obstacle"].to_numpy(dtype=str)], "")
    table = table.assign(why_unknown=why_unknown, pc=table["stated_pc"])
    if (is_moved := np.abs(changes).sum(axis=(1, 2)) != 0).any():
        burned = physics.apply_state_changes(pairs.take(is_moved), changes[is_moved])
        moved = table[is_moved]
        pc = physics.conservative_pc(burned, moved["radius_m"].to_numpy())
        # A burn that cannot be trusted to clear a message can still be seen to make it worse.
        table.loc[is_moved, "pc"] = np.where((moved["why_unknown"] == "") & (pc >= 0), pc, np.fmax(pc, moved["pc"]))
        table.loc[is_moved, "miss_m"] = physics.miss_m(burned)
        table.loc[is_moved, "radial_m"] = burned.relative()[0][:, 0]
    return Readings(table, pairs, changes)


def pcs_with_plan(timelines: Timelines, burns: Burns, now: pd.Timestamp) -> pd.DataFrame:
    """Return columns.WITH_PLAN for each of these events, by event id."""
    events = timelines.events.set_index("event_id")
    readings = apply_plan(timelines, burns, now).table
    worst = readings.sort_values("pc", na_position="first").drop_duplicates("event_id", keep="last")
    worst = worst.set_index("event_id").reindex(events.index)

    def any_reading(marked: pd.Series) -> np.ndarray:
        return events.index.isin(readings["event_id"][marked])

    is_red = risk_from_pc(readings["pc"].to_numpy()) >= readings["red_risk"]
    is_unknown = readings["why_unknown"] != ""
    is_shown_red = is_red & readings["involves_plan"] & (~is_unknown | (readings["pc"] > readings["stated_pc"]))
    why_unknown = readings[is_unknown].sort_values("pc").groupby("event_id")["why_unknown"].last().reindex(events.index)
    why_unknown = why_unknown.mask(worst["row"].isna(), ONLY_OTHER_OPTIONS)
    # The first that applies is the effect.
    effects = {
        PlanEffect.RED: any_reading(is_shown_red),
        PlanEffect.NONE: any_reading(is_red & ~readings["involves_plan"])
        | (worst["row"].notna() & ~any_reading(readings["involves_plan"])),
        PlanEffect.UNKNOWN: why_unknown.notna() | events["governing_risk"].isna(),
    }
    effect = np.select(list(effects.values()), list(map(str, effects)), str(PlanEffect.CLEAR))

    # An event whose Pc is not known stays so, unless the plan makes it red.
    pc = worst["pc"].where(events["governing_risk"].notna() | any_reading(is_red))
    is_red_as_stated = events["governing_risk"] >= timelines.timeline.red_risk[events["governing_row"]]
    found = pd.DataFrame(
        {
            "pc_with_plan": pc,
            "miss_with_plan": worst["miss_m"],
            "radial_miss_with_plan": worst["radial_m"],
            "series_with_plan": worst["series"].fillna(""),
            "plan_effect": effect,
            "why_not_applied": why_unknown.fillna("its Pc is not known").where(effect == PlanEffect.UNKNOWN, ""),
            "on_candidate": any_reading(readings["is_screening"]),
            "burn_missed": any_reading(is_red) & any_reading(readings["may_be_missed"]) & ~is_red_as_stated,
        }
    )
    return columns.declared(found.join(_describe_burns(timelines.events, burns, now)), columns.WITH_PLAN)


def has_states(messages: pd.DataFrame) -> np.ndarray:
    """Mark the messages that have both states and a real covariance, so that a burn can be applied to them."""
    has_plane = np.isfinite(numbers(messages, "plane_sigma_major"))
    has_orbit = (numbers(messages, "t_h_per") > 0) & np.isfinite(numbers(messages, "t_x"))
    return has_plane & has_orbit & ~has_placeholder(messages) & times(messages, "tca").notna().to_numpy()


def _rows_that_count(timelines: Timelines, links: pd.DataFrame) -> np.ndarray:
    """Return the positions of the messages from which the Pcs with the plan are taken."""
    timeline, known = timelines.timeline, timelines.known
    positions, names = np.arange(len(known)), pd.factorize(own_series(timelines.messages))[0]
    # Once the primary has a burn, a candidate is either that burn's screening or another option.
    is_option = np.isin(positions, links["row"][links["is_candidate"] & ~links["is_dropped"]])
    is_screening = np.isin(positions, links["row"][links["is_its_screening"]])
    counts = _governing(timeline, known & ~is_option, names) | _newest(timeline, is_screening, names)

    # A message that may include a burn that was not flown clears nothing, so what it replaced counts too.
    may_be_missed = np.isin(positions, links["row"][links["may_be_missed"]])
    if may_be_missed.any():
        others = known & ~is_option & ~may_be_missed
        counts |= _governing(timeline.limited_to(others), others, names)
    return np.flatnonzero(counts)


def _governing(timeline: GoverningTimeline, allowed: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Mark each series' governing message, and the others that it has not replaced: a burn may make those the worst."""
    newest = timeline.contending_rows(allowed)
    series_end_s = np.full(len(allowed), np.nan)
    series_end_s[timeline.series[newest]] = timeline.written_s[newest]
    is_recent = series_end_s[timeline.series] - timeline.written_s <= ALTERNATIVES_WITHIN_S
    marked = _newest(timeline, allowed, names) & is_recent
    # A series without any usable Pc is represented by its newest message.
    marked[np.where(timeline.source[newest] >= 0, timeline.source[newest], newest)] = True
    return marked


def _newest(timeline: GoverningTimeline, allowed: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Mark the usable messages of the last screening of each ephemeris in each event."""
    written_s = pd.Series(timeline.written_s).where(allowed & timeline.usable)
    return (written_s.groupby([timeline.event, names]).transform("max") - written_s <= SAME_SCREENING_S).to_numpy()


def _describe_messages(timelines: Timelines, rows: np.ndarray, links: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of `Readings.table` that are the same in all readings of a message."""
    timeline, messages = timelines.timeline, timelines.messages.iloc[rows].reset_index(drop=True)
    flags, newest = timeline.validation.quality_flag, timeline.newest_rows(timelines.known)
    flawed_series = timeline.series[newest[flags[newest] != QualityFlag.NONE]]
    flawed_events = timeline.event[newest[np.isin(flags[newest], SEVERE_FLAGS)]]
    is_screening = np.isin(rows, links["row"][links["is_its_screening"]])
    is_sizable, matched = has_states(messages), burn_radius(messages, timeline.uses_own_pc[rows])
    radius_m = np.where(is_sizable, np.fmax(matched, numbers(messages, "radius")), np.nan)
    obstacles = {
        "a message lacks the states or a usable covariance": ~is_sizable,
        "a message has no hard-body radius": np.isnan(radius_m),
        "a message's geometry does not explain its Pc": np.isnan(matched),
        "a message is flawed": (flags[rows] != QualityFlag.NONE)
        | np.isin(timeline.series[rows], flawed_series)
        | np.isin(timeline.event[rows], flawed_events),
        "only a candidate burn has been screened": timeline.candidate[rows] & ~is_screening,
    }
    is_settled = ~links["is_ahead"] & ~links["is_meant"] & (links["included"] == Included.YES)
    return pd.DataFrame(
        {
            "event_id": messages["event_id"],
            "row": rows,
            "series": own_series(messages),
            "tca_s": seconds(times(messages, "tca")),
            "red_risk": timeline.red_risk[rows],
            "radius_m": radius_m,
            "obstacle": np.select(list(obstacles.values()), list(obstacles), ""),
            "stated_pc": np.where(timeline.usable[rows], 10 ** timeline.checked_risk[rows], np.nan),
            "miss_m": numbers(messages, "miss_distance"),
            "radial_m": numbers(messages, "relative_position_r"),
            "involves_plan": is_screening | np.isin(rows, links["row"][~links["is_dropped"] & ~is_settled]),
            "is_screening": is_screening,
            "may_be_missed": np.isin(rows, links["row"][links["may_be_missed"]]),
        }
    )


def _possible_readings(of_messages: pd.DataFrame, links: pd.DataFrame) -> tuple[list[int], pd.DataFrame]:
    """Return the place in `of_messages` of each reading, and a step for each burn that a reading applies.

    A step is a row of `links`, with `reading` and `times`, which is -1 for a burn that is taken out.
    """
    links = links.reset_index(drop=True)
    of_row = links.groupby("row").indices
    included, is_dropped, is_sized, swap = (
        links[name].tolist() for name in ("included", "is_dropped", "is_sized", "swap")
    )
    places: list[int] = []
    steps = []
    for place, (row, obstacle) in enumerate(zip(of_messages["row"], of_messages["obstacle"], strict=True)):
        own = of_row.get(row, [])
        choices = [(_TIMES_DROPPED if is_dropped[link] else _TIMES_APPLIED)[included[link]] for link in own]
        # If a burn cannot be applied, the message as stated shows nothing about it, unless it surely includes it.
        choices = [
            each if is_sized[link] and not obstacle else each[-1:] for link, each in zip(own, choices, strict=True)
        ]
        readings = list(product(*choices))
        if any(swap[link] for link in own):
            readings.append(tuple(swap[link] or each[-1] for link, each in zip(own, choices, strict=True)))
        for reading in readings:
            steps += [(len(places), link, count) for link, count in zip(own, reading, strict=True) if count]
            places.append(place)
    return places, pd.DataFrame(steps, columns=["reading", "link", "times"], dtype=int).join(links, on="link")


def _state_changes(pairs: Pairs, table: pd.DataFrame, steps: pd.DataFrame) -> np.ndarray:
    """Return what the steps that can be applied add to the states of each reading, (n, 2, 6)."""
    changes = np.zeros((len(table), 2, 6))
    steps = steps[steps["is_sized"] & steps["reading"].isin(table.index[table["radius_m"].notna()])]
    if len(steps):
        reading, is_second = steps["reading"].to_numpy(), (steps["side"] == "c").to_numpy()
        states = np.where(is_second[:, None], pairs.second[reading], pairs.first[reading])
        effects = physics.burn_effects(states, table["tca_s"].to_numpy()[reading] - steps["burn_s"].to_numpy())
        np.add.at(
            changes, (reading, is_second.astype(int)), effects * (steps["times"] * steps["dv_m_s"]).to_numpy()[:, None]
        )
    return changes


def _describe_burns(events: pd.DataFrame, burns: Burns, now: pd.Timestamp) -> pd.DataFrame:
    """Return by event id the columns of WITH_PLAN that are about the burns themselves."""
    plan = not_dropped(burns)
    of_event = bearing(plan, events).sort_values("burn").groupby("event_id")["burn"].agg(list)
    rows: list[dict[str, Any]] = []
    for event_id in events["event_id"]:
        own = [plan[number] for number in of_event.get(event_id, [])]
        meant = [burn for burn in own if event_id in burn.events]
        current = next((burn for burn in meant if burn.is_ahead), meant[-1] if meant else None)
        rows.append(
            {
                "plan": ". ".join(map(str, own)),
                "plan_key": ", ".join(burn.key for burn in own),
                "burn_stage": current.stage.value if current else "",
                "burn_overdue": any(burn.is_overdue(now) for burn in meant),
            }
        )
    kinds = {"plan": "str", "plan_key": "str", "burn_stage": "str", "burn_overdue": bool}
    return pd.DataFrame(rows, events["event_id"], list(kinds)).astype(kinds)
