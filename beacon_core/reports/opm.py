"""Write a burn as Space-Track's manoeuvre notification: a CCSDS Orbit Parameter Message (OPM) in KVN.

The keywords and their order are those of the Spaceflight Safety Handbook for Operators, version 1.7.
"""

import re

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.manoeuvres.brief import Brief
from beacon_core.manoeuvres.plan import Burn
from beacon_core.triage.decisions import Stage

MAX_ORIGINATOR = 100
_STATUSES = {Stage.FLOWN: "DETERMINED", Stage.DROPPED: "CANCELLED"}
_NOT_PRINTABLE = r"[^ -~]"


def to_opm(burn: Burn, event: pd.Series, originator: str, created: pd.Timestamp) -> bytes:
    """Return the notification of a burn for an event. Raise if it lacks anything."""
    if not burn.is_sized:
        raise BeaconError("The burn on record has no time or size. Record those first.")
    check_originator(originator)
    if not originator.strip():
        raise BeaconError(
            "A notification needs its originator, which is the name of your CDM account at Space-Track. "
            "Set it in Settings."
        )
    number = _catalogue_number(burn.satellite)
    fields = {
        "CCSDS_OPM_VERS": "2.0",
        "CREATION_DATE": _format_time(created),
        "ORIGINATOR": originator.strip(),
        "USER_DEFINED_CLASSIFICATION": "UNCLASSIFIED",
        "OBJECT_NAME": burn.satellite_name or number,
        "USER_DEFINED_NORAD_CAT_ID": number,
        "CENTER_NAME": "EARTH",
        "TIME_SYSTEM": "UTC",
        "MAN_EPOCH_IGNITION": _format_time(burn.at),
        "MAN_DURATION": "0.0",
        "MAN_REF_FRAME": "RTN",
        **{f"MAN_DV_{axis}": f"{m_s / 1000:.12f}" for axis, m_s in enumerate((0, burn.dv_m_s or 0, 0), 1)},
        "USER_DEFINED_MAN_ID": _burn_id(burn),
        "USER_DEFINED_EPHEM": burn.ephemerides[-1].name if burn.ephemerides else "",
        "USER_DEFINED_MAN_PURPOSE": "COLA",
        "USER_DEFINED_TCA": _format_time(event["tca"]),
        "USER_DEFINED_MAN_STATUS": _STATUSES.get(burn.stage, "PREDICTED"),
    }
    lines = [f"{key} = {re.sub(_NOT_PRINTABLE, '?', value)}" for key, value in fields.items() if value]
    if event["simulated"]:
        lines.insert(1, "COMMENT Simulated. This satellite does not exist.")
    return "".join(f"{line}\n" for line in lines).encode("ascii")


def burns_to_notify(brief: Brief) -> list[Burn]:
    """Return the primary's burns that were meant for the event: the one in the plan, then the dropped ones to cancel.

    Without any, it is the satellite's burn before the event. Raise if there is none.
    """
    space, event_id = brief.trade_space, brief.assessment.event["event_id"]
    dropped = [burn for burn in space.burns if burn.stage is Stage.DROPPED and burn.is_sized]
    found = [*filter(None, [brief.burn_on_record]), *sorted(dropped, key=lambda burn: burn.stage_at)[::-1]]
    meant = [burn for burn in found if event_id in burn.events] or list(filter(None, [brief.burn_on_record]))
    if not (own := [burn for burn in meant if burn.satellite == space.satellite]):
        raise BeaconError("A notification is of a burn on record, and this event's primary has none. Record one first.")
    return own


def file_name(burn: Burn, originator: str) -> str:
    """Return the name that Space-Track asks for, without its ending."""
    return f"{re.sub(r'[^A-Za-z0-9-]', '-', originator.strip())}_{_burn_id(burn)}"


def check_originator(originator: str) -> None:
    if len(originator) > MAX_ORIGINATOR or re.search(_NOT_PRINTABLE, originator):
        raise BeaconError(f"An originator is one line of at most {MAX_ORIGINATOR} characters, in plain ASCII.")


def _burn_id(burn: Burn) -> str:
    return f"{burn.satellite}-{burn.at:%Y%m%d%H%M}"


def _catalogue_number(satellite: str) -> str:
    """Return a catalogue number with 5 digits, or with 9 if it needs more."""
    if not re.fullmatch(r"[0-9]{1,9}", satellite):
        raise BeaconError(f"A notification needs the satellite's NORAD number, and its messages give '{satellite}'.")
    return satellite.zfill(5 if len(satellite) <= 5 else 9)


def _format_time(time: pd.Timestamp) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%S.%f}"[:-3]
