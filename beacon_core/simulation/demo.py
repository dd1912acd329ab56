"""The demo's simulated messages, and writing simulated CDMs as text.

The demo is a fixed set of events that ships with the app, with half a year of finished events before it. `to_kvn`
writes any simulated CDM fields in the CCSDS keyword-value notation (KVN).
"""

import numpy as np
import pandas as pd

from beacon_core import paths
from beacon_core.encounter.burn import apply_state_changes, burn_effects, miss_m
from beacon_core.events.geometry import with_own_pc
from beacon_core.events.pc_3d import pairs_of
from beacon_core.readers.cdm.fields import COVARIANCE, OBJECTS, STATE
from beacon_core.readers.cdm.messages import messages_from_fields
from beacon_core.readers.sources import Source
from beacon_core.schema import RED_PC, sort_messages
from beacon_core.simulation.traffic import EVENTS_A_DAY, as_messages, id_prefix, simulate_fields

_UNITS = {"MISS_DISTANCE": "m", "RELATIVE_SPEED": "m/s", "HBR": "m", "AREA_PC": "m**2"}
_UNITS |= {key: "km/s" if "DOT" in key else "km" for key in STATE}
_UNITS |= {key: ("m**2", "m**2/s", "m**2/s**2")[key.count("DOT")] for key in COVARIANCE}
_HEADER = ("CREATION_DATE", "ORIGINATOR", "MESSAGE_ID", "CONJUNCTION_ID", "TCA", "MISS_DISTANCE", "RELATIVE_SPEED")
_OBJECT = (
    *("OBJECT_DESIGNATOR", "CATALOG_NAME", "OBJECT_NAME", "INTERNATIONAL_DESIGNATOR", "OBJECT_TYPE"),
    *("OPERATOR_ORGANIZATION", "OPERATOR_EMAIL", "EPHEMERIS_NAME"),
    *("COVARIANCE_METHOD", "MANEUVERABLE", "REF_FRAME", "TIME_LASTOB_END", "RECOMMENDED_OD_SPAN", "ACTUAL_OD_SPAN"),
    *("OBS_AVAILABLE", "OBS_USED", "RESIDUALS_ACCEPTED", "WEIGHTED_RMS", "AREA_PC", "HBR", "CD_AREA_OVER_MASS"),
    *("CR_AREA_OVER_MASS", "SEDR", *STATE, *COVARIANCE),
)
# The standard requires these, and they are the same in every simulated message.
_FIXED = {"CATALOG_NAME": "SATCAT", "INTERNATIONAL_DESIGNATOR": "UNKNOWN", "COVARIANCE_METHOD": "CALCULATED"}

DEMO_EVENTS, DEMO_SEED = 1050, 59  # a seed that has red events open at the clock
# The demo alone holds too few high-risk events to grade a model on.
PAST_DAYS, PAST_SEED = 182, 60
# The time and the size in m/s of the burn that has been screened for each satellite with a red. BEACON suggests these.
CANDIDATE_BURNS = {
    "SIM-ROWAN": (pd.Timestamp("2025-06-13 11:12", tz="UTC"), 0.11),
    "SIM-BIRCH": (pd.Timestamp("2025-06-12 17:35", tz="UTC"), 0.037),
}
DEMO_START = pd.Timestamp("2025-06-01", tz="UTC")
DEMO_CLOCK = pd.Timestamp("2025-06-12 08:00", tz="UTC")


def to_kvn(fields: pd.DataFrame) -> list[str]:
    """Return one text for each message. Numbers keep every digit, so reading them back gives the same table."""
    count = len(fields)
    fields = fields.fillna({f"{side}_EPHEMERIS_NAME": "NONE" for side in OBJECTS})
    lines = [["CCSDS_CDM_VERS = 2.0\nCOMMENT Simulated. These objects do not exist.\n"] * count]
    lines += [_lines(key, fields[key]) for key in _HEADER]
    for side in OBJECTS:
        lines.append([f"OBJECT = OBJECT{side[-1]}\n"] * count)
        for key in _OBJECT:
            is_fixed = key in _FIXED
            lines.append([f"{key} = {_FIXED[key]}\n"] * count if is_fixed else _lines(key, fields[f"{side}_{key}"]))
    return ["".join(message) for message in zip(*lines, strict=True)]


def demo_traffic() -> pd.DataFrame:
    """Read the demo's message table from the file that ships with the app."""
    return sort_messages(pd.read_parquet(paths.DEMO_TRAFFIC))


def demo_fields() -> pd.DataFrame:
    """Simulate the demo's CDM fields. Each red that is open at DEMO_CLOCK is also screened on a candidate burn."""
    fields = simulate_fields(DEMO_EVENTS, seed=DEMO_SEED, start=DEMO_START)
    known = fields[(fields["CREATION_DATE"] <= DEMO_CLOCK) & (fields["TCA"] > DEMO_CLOCK)]
    newest = known.drop_duplicates("CONJUNCTION_ID", keep="last").reset_index(drop=True)
    messages = with_own_pc(messages_from_fields(newest))
    is_red = messages["computed_pc"] >= RED_PC
    candidates = [
        _with_burn(newest[is_red & (messages["t_name"] == name)], messages, *burn)
        for name, burn in CANDIDATE_BURNS.items()
    ]
    return pd.concat([fields, *candidates], ignore_index=True)


def demo_source(event_id: str) -> Source:
    """Return one event's messages as a KVN file, as a provider would have sent them."""
    fields = _fields_before_the_demo() if is_before_the_demo(event_id) else demo_fields()
    return Source(f"simulated_{event_id}.kvn", "\n".join(to_kvn(fields[fields["CONJUNCTION_ID"] == event_id])).encode())


def traffic_before_the_demo() -> pd.DataFrame:
    """Simulate the messages of the PAST_DAYS days before the demo starts."""
    return as_messages(_fields_before_the_demo())


def is_before_the_demo(event_id: str) -> bool:
    return event_id.startswith(id_prefix(PAST_SEED))


def _lines(key: str, values: pd.Series) -> list[str]:
    """Return each message's line for one keyword, or an empty text where it has no value."""
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        values = values.dt.strftime("%Y-%m-%dT%H:%M:%S.000")
    text = values.astype("str").str.removesuffix(".0")
    return (f"{key} = " + text + (f" [{_UNITS[key]}]\n" if key in _UNITS else "\n")).fillna("").tolist()


def _with_burn(fields: pd.DataFrame, messages: pd.DataFrame, at: pd.Timestamp, burn_m_s: float) -> pd.DataFrame:
    """Return some CDMs as one screening of a candidate burn would give them. `messages` has their rows."""
    pairs = pairs_of(messages.loc[fields.index])
    changes = np.zeros((len(pairs), 2, 6))
    changes[:, 0] = burn_m_s * burn_effects(pairs.first, (fields["TCA"] - at).dt.total_seconds().to_numpy())
    burned = apply_state_changes(pairs, changes)
    states = np.hstack([burned.first, burned.second]) / 1000
    return fields.assign(
        **dict(zip((f"{side}_{key}" for side in OBJECTS for key in STATE), states.round(9).T, strict=True)),
        MISS_DISTANCE=miss_m(burned).round(),
        MESSAGE_ID=fields["MESSAGE_ID"] + "-burn",
        CREATION_DATE=fields["CREATION_DATE"].max(),
        SAT1_EPHEMERIS_NAME=fields["SAT1_OBJECT_NAME"] + "_special",
    )


def _fields_before_the_demo() -> pd.DataFrame:
    return simulate_fields(PAST_DAYS * EVENTS_A_DAY, seed=PAST_SEED, start=DEMO_START - pd.Timedelta(days=PAST_DAYS))
