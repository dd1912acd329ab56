"""Work out which messages already include a burn, so that it is never applied twice, and never left out.

A message does not say whether its orbit includes a burn. That follows from whose orbit it is, from when it was written,
and from the ephemerides that are named on the burn. `docs/manoeuvres.md` has the rules as a table.
"""

from enum import IntEnum

import numpy as np
import pandas as pd

from beacon_core.manoeuvres.plan import Burns, Ephemeris, bearing
from beacon_core.schema import DAY_S, TIME_DTYPE, is_summary, numbers, seconds, texts, times
from beacon_core.triage.decisions import Stage
from beacon_core.triage.timelines import Timelines

# The catalogue needs new tracking to learn of a burn. It has none this soon after, and has by the later time.
CATALOGUE_LEARNS_FROM_S, CATALOGUE_LEARNS_BY_S = 2 * 3600, 8 * 3600
# One screening's messages about a satellite's events are all written within this time.
SCREENING_TAKES = pd.Timedelta(hours=1)


class Included(IntEnum):
    NO = 0
    UNKNOWN = 1
    YES = 2


def inclusions(timelines: Timelines, burns: Burns, now: pd.Timestamp) -> pd.DataFrame:
    """Return a row for each known message and each burn that bears on its event.

    It has the columns of `plan.bearing`, `row` (the message's position), `is_dropped`, `is_ahead`, and these:

    - `included`: an Included.
    - `is_its_screening`: the message is on a candidate ephemeris that counts as this burn's.
    - `may_be_missed`: the message may include the burn, and that was dropped or is overdue.
    - `swap`: for a candidate that may have been made for the burn that this one replaced, 1; for that burn, -1; else 0.
    """
    links = bearing(burns, timelines.events).merge(_message_facts(timelines)).join(_burn_facts(burns, now), on="burn")
    links = links.assign(is_named=_is_named(links, burns))
    is_dropped = links["is_dropped"]
    of_dropped = _includes_dropped_burn(links)
    # Such a message was made for the dropped burn, even if the name has since been given to another.
    is_for_dropped = _any_of_the_message(links, is_dropped & (of_dropped == Included.YES))

    # A candidate that no burn names may be the screening of any burn that names none.
    is_unclaimed = ~is_for_dropped & ~_any_of_the_message(links, links["is_named"] & ~is_dropped)
    is_taken_as_stated = links["is_candidate"] & is_unclaimed & links["names_none"]
    # An operational name is reused, so a message that came before the burn was recorded may be of its last version.
    may_predate = ~links["is_candidate"] & _had_arrived(links) & ~(links["written_s"] > links["flown_s"])
    is_attached = links["is_named"] & ~is_for_dropped
    of_planned = np.select(
        [is_taken_as_stated, links["is_overdue"] | (is_attached & may_predate), is_attached],
        [Included.YES, Included.UNKNOWN, Included.YES],
        _includes_by_its_time(links),
    )
    may_hold_overdue = links["is_overdue"] & ~links["is_catalogue"] & (links["is_named"] | ~_had_arrived(links))
    is_its_screening = links["is_candidate"] & ~is_dropped & (links["is_named"] | is_taken_as_stated)
    return links.assign(
        included=np.where(is_dropped, of_dropped, of_planned),
        is_its_screening=is_its_screening,
        swap=_swaps(links, is_its_screening & (of_planned == Included.YES)),
        may_be_missed=np.where(is_dropped, of_dropped != Included.NO, may_hold_overdue),
    )


def ephemeris_key(name: str) -> str:
    """Return a name as it is compared: in capitals, and without the file's ending, which a message may leave out."""
    return name.strip().upper().removesuffix(".TXT")


def recent_ephemerides(timelines: Timelines, sides: pd.Series) -> list[Ephemeris]:
    """Return a satellite's ephemerides, newest first, each from the start of its latest screening.

    `sides` gives by event id which object the satellite is: "t" or "c".
    """
    messages = timelines.messages[timelines.known]
    is_primary = messages["event_id"].map(sides) == "t"
    names = texts(messages, "t_ephemeris").where(is_primary, texts(messages, "c_ephemeris"))
    named = pd.DataFrame({"name": names, "created": times(messages, "created")})[names != ""]
    newest = named.sort_values("created", ascending=False)
    newest = newest[~newest["name"].map(ephemeris_key).duplicated()]
    return [Ephemeris(name, at - SCREENING_TAKES if pd.notna(at) else None) for name, at in newest.to_numpy()]


def _includes_by_its_time(links: pd.DataFrame) -> np.ndarray:
    """Return whether each message includes a burn of the plan that does not name its ephemeris."""
    written_s, burn_s, flown_s = links["written_s"], links["burn_s"], links["flown_s"]
    is_before = (links["observed_s"] < burn_s) | (written_s < burn_s + CATALOGUE_LEARNS_FROM_S)
    goes_by_tracking = links["is_catalogue"] & burn_s.notna()
    cannot = np.where(goes_by_tracking, is_before, _had_arrived(links))
    has_learnt = (written_s >= flown_s + CATALOGUE_LEARNS_BY_S) & ~(goes_by_tracking & is_before)
    must = np.where(links["ephemeris"] != "", written_s > flown_s, has_learnt)
    # Both can hold if a burn is recorded after it was flown.
    return np.select([cannot & ~must, must & ~cannot], [Included.NO, Included.YES], Included.UNKNOWN)


def _includes_dropped_burn(links: pd.DataFrame) -> np.ndarray:
    """Return whether each message includes a burn that was dropped. The catalogue never does, as it was not flown."""
    is_before_the_drop = ~(links["written_s"] > links["stage_s"])
    is_for_another = _any_of_the_message(links, links["is_named"] & ~links["is_dropped"])
    is_operational = ~links["is_catalogue"] & ~links["is_candidate"]
    may = links["is_named"] | (is_operational & is_before_the_drop & ~_had_arrived(links))
    surely = links["is_named"] & is_before_the_drop
    return np.select([surely, may & ~is_for_another], [Included.YES, Included.UNKNOWN], Included.NO)


def _swaps(links: pd.DataFrame, is_as_stated: pd.Series) -> pd.Series:
    """Return `swap`. It concerns a candidate that once counted as the screening of a burn that named no ephemeris."""
    is_earlier_burn = links["is_dropped"] & links["names_none"] & links["is_sized"]
    dropped_s = links["stage_s"].where(is_earlier_burn & (links["arrived_s"] <= links["stage_s"]))
    is_old = dropped_s == dropped_s.groupby([links["row"], links["side"]]).transform("min")
    is_new = is_as_stated & _had_arrived(links)
    is_in_doubt = _any_of_the_message(links, is_old) & _any_of_the_message(links, is_new)
    return (is_new.astype(int) - is_old).where(is_in_doubt, 0)


def _had_arrived(links: pd.DataFrame) -> pd.Series:
    return links["arrived_s"] <= links["recorded_s"]


def _any_of_the_message(links: pd.DataFrame, marked: pd.Series) -> pd.Series:
    """Tell for each link whether any link of the same message and object is marked."""
    return marked.groupby([links["row"], links["side"]]).transform("any")


def _is_named(links: pd.DataFrame, burns: Burns) -> np.ndarray:
    """Mark the messages on an ephemeris that their burn names, from the screening that was attached onward."""
    is_named = np.zeros(len(links), dtype=bool)
    for number, burn in enumerate(burns):
        for name, since in burn.ephemerides:
            is_earlier = links["written_s"] < (since.timestamp() if since else -np.inf)
            is_named |= (
                (links["burn"] == number) & (links["ephemeris"] == ephemeris_key(name)) & ~is_earlier
            ).to_numpy()
    return is_named


def _message_facts(timelines: Timelines) -> pd.DataFrame:
    """Return a row for each object of each known message. Times are in seconds since 1970."""
    messages, written_s = timelines.messages, timelines.timeline.created_s
    shared = pd.DataFrame(
        {
            "event_id": messages["event_id"],
            "row": np.arange(len(messages)),
            "written_s": written_s,
            "arrived_s": np.fmax(seconds(times(messages, "arrived")), written_s),
        }
    )
    # A table that has no column for the ephemeris may be on one all the same.
    names_its_orbits = (numbers(messages, "orbits_named") == 2) | is_summary(messages)
    of_objects = []
    for side in "tc":
        ephemeris = texts(messages, f"{side}_ephemeris").map(ephemeris_key).astype("str")
        facts = shared.assign(
            side=side,
            ephemeris=ephemeris,
            is_catalogue=names_its_orbits & (ephemeris == ""),
            is_candidate=timelines.timeline.candidate & (side == "t"),
            observed_s=written_s - DAY_S * numbers(messages, f"{side}_observation_age"),
        )
        of_objects.append(facts[timelines.known])
    return pd.concat(of_objects)


def _burn_facts(burns: Burns, now: pd.Timestamp) -> pd.DataFrame:
    """Return a row for each burn. `flown_s` is when it was flown by, and NaN unless it is marked flown."""
    moments = {
        "burn_s": [burn.at for burn in burns],
        "recorded_s": [burn.recorded_at for burn in burns],
        "stage_s": [burn.stage_at for burn in burns],
        "flown_s": [burn.at or burn.stage_at if burn.stage is Stage.FLOWN else None for burn in burns],
    }
    marks = {
        "is_dropped": [burn.stage is Stage.DROPPED for burn in burns],
        "is_ahead": [burn.is_ahead for burn in burns],
        "is_overdue": [burn.is_overdue(now) for burn in burns],
        "is_sized": [burn.is_sized for burn in burns],
        "names_none": [not burn.ephemerides for burn in burns],
    }
    facts = {name: seconds(pd.Series(values, dtype=TIME_DTYPE)) for name, values in moments.items()}
    facts |= {name: np.array(values, dtype=bool) for name, values in marks.items()}
    return pd.DataFrame(facts).assign(dv_m_s=np.array([burn.dv_m_s for burn in burns], dtype=float))
