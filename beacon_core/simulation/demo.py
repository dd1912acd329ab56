"""The shipped demo: a few weeks of simulated traffic, and the moment at which it opens."""

import numpy as np
import pandas as pd

from beacon_core import paths
from beacon_core.encounter.burn import after_change, burn_effects, miss_m, period_s
from beacon_core.events.own_pc import with_own_pc
from beacon_core.events.pc_3d import pairs_of
from beacon_core.readers.cdm.fields import OBJECTS, STATE
from beacon_core.readers.cdm.messages import messages_from_fields
from beacon_core.readers.sources import Source
from beacon_core.schema import RED_PC, sort_messages
from beacon_core.simulation.kvn import to_kvn
from beacon_core.simulation.traffic import EVENTS_A_DAY, as_messages, id_prefix, simulate_fields

DEMO_EVENTS, DEMO_SEED = 1050, 59  # a seed that has red events open at the clock
# The demo alone holds too few high-risk events to grade a model on.
PAST_DAYS, PAST_SEED = 182, 60
_CANDIDATE_BURNS_M_S, _BURN_ORBITS = (0.02, 0.05), 4.5
DEMO_START = pd.Timestamp("2025-06-01", tz="UTC")
DEMO_CLOCK = pd.Timestamp("2025-06-12 08:00", tz="UTC")


def demo_traffic() -> pd.DataFrame:
    return sort_messages(pd.read_parquet(paths.DEMO_TRAFFIC))


def demo_fields() -> pd.DataFrame:
    """The demo's CDMs. For each red that is open at the clock, the provider has also screened two candidate burns."""
    fields = simulate_fields(DEMO_EVENTS, seed=DEMO_SEED, start=DEMO_START)
    known = fields[(fields["CREATION_DATE"] <= DEMO_CLOCK) & (fields["TCA"] > DEMO_CLOCK)]
    newest = known.drop_duplicates("CONJUNCTION_ID", keep="last").reset_index(drop=True)
    messages = with_own_pc(messages_from_fields(newest))
    is_red = messages["computed_pc"] >= RED_PC
    candidates = [
        _with_burn(newest[is_red], messages[is_red], number, burn_m_s)
        for number, burn_m_s in enumerate(_CANDIDATE_BURNS_M_S, 1)
    ]
    return pd.concat([fields, *candidates], ignore_index=True)


def demo_source(event_id: str) -> Source:
    """One event's messages, as a provider would have sent them."""
    fields = _fields_before_the_demo() if is_before_the_demo(event_id) else demo_fields()
    return Source(f"simulated_{event_id}.kvn", "\n".join(to_kvn(fields[fields["CONJUNCTION_ID"] == event_id])).encode())


def _with_burn(fields: pd.DataFrame, messages: pd.DataFrame, number: int, burn_m_s: float) -> pd.DataFrame:
    pairs, tca = pairs_of(messages), np.zeros(1)
    changes = [burn_effects(state, -_BURN_ORBITS * np.array([period_s(state)]), tca)[0, 0] for state in pairs.first]
    burned = after_change(pairs, burn_m_s * np.array(changes))
    states = np.hstack([burned.first, burned.second]) / 1000
    return fields.assign(
        **dict(zip((f"{side}_{key}" for side in OBJECTS for key in STATE), states.round(9).T, strict=True)),
        MISS_DISTANCE=miss_m(burned).round(),
        MESSAGE_ID=fields["MESSAGE_ID"] + f"-burn{number}",
        SAT1_EPHEMERIS_NAME=f"SIM_special_{100 * burn_m_s:g}cm_s",
    )


def traffic_before_the_demo() -> pd.DataFrame:
    return as_messages(_fields_before_the_demo())


def is_before_the_demo(event_id: str) -> bool:
    return event_id.startswith(id_prefix(PAST_SEED))


def _fields_before_the_demo() -> pd.DataFrame:
    return simulate_fields(PAST_DAYS * EVENTS_A_DAY, seed=PAST_SEED, start=DEMO_START - pd.Timedelta(days=PAST_DAYS))
