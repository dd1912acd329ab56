"""The record of burns that the monthly review and the handover list."""

import numpy as np
import pandas as pd

from beacon_core.manoeuvres.plan import Burns
from beacon_core.schema import RISK_FLOOR, TIME_DTYPE
from beacon_core.triage.decisions import PlanEffect, Stage
from beacon_core.triage.handover import BurnRecord

# These are public. New columns go at the end.
_BURN_COLUMNS = {
    **{"satellite": "str", "satellite_name": "str", "burn_at": TIME_DTYPE, "dv_m_s": float, "stage": "str"},
    **{"events": object, "pc_before": float, "pc_after": float, "ephemerides": object, "recorded_by": "str"},
}
_TOTAL_COLUMNS = ["satellite", "satellite_name", "burns", "dv_m_s", "pc_before", "pc_after"]


def record_of_burns(burns: Burns, decisions: pd.DataFrame, with_plan: pd.DataFrame) -> BurnRecord:
    """Return the record of some burns. `with_plan` has columns.WITH_PLAN by event id.

    A burn's Pcs are sums over the events that it was meant for. Before is as they stood when the burn was decided on.
    After is their Pc with the plan, and is empty if the burn was dropped or its effect is not known. A satellite's
    totals leave out its dropped burns, and count each event once.
    """
    first_decisions = decisions[decisions["burn"].isin([burn.key for burn in burns])].drop_duplicates(
        ["burn", "event_id"]
    )
    pc_after = with_plan["pc_with_plan"].where(with_plan["plan_effect"] != PlanEffect.UNKNOWN)
    pc_after = pc_after.mask(pc_after <= 10.0**RISK_FLOOR, 0)  # or floors would add up to a figure

    def summed_pcs(own: Burns) -> tuple[float, float]:
        decided = first_decisions[first_decisions["burn"].isin([burn.key for burn in own])].drop_duplicates("event_id")
        after = pc_after.reindex(decided["event_id"]).sum(min_count=max(len(decided), 1))
        is_dropped = all(burn.stage is Stage.DROPPED for burn in own)
        return min(decided["pc"].sum(min_count=1), 1), np.nan if is_dropped else min(after, 1)

    burns = tuple(sorted(burns, key=lambda burn: (burn.satellite, burn.at or burn.recorded_at)))
    rows = [
        (
            *(burn.satellite, burn.satellite_name, burn.at, burn.dv_m_s, burn.stage.value, sorted(burn.events)),
            *(*summed_pcs((burn,)), [each.name for each in burn.ephemerides], burn.by),
        )
        for burn in burns
    ]
    totals = []
    for satellite, name in dict.fromkeys((burn.satellite, burn.satellite_name) for burn in burns):
        own = tuple(burn for burn in burns if burn.satellite == satellite and burn.stage is not Stage.DROPPED)
        if own:
            dv_m_s = pd.Series([burn.dv_m_s for burn in own], dtype=float).abs().sum(min_count=1)
            totals.append((satellite, name, len(own), dv_m_s, *summed_pcs(own)))
    return BurnRecord(
        pd.DataFrame(rows, columns=list(_BURN_COLUMNS)).astype(_BURN_COLUMNS),
        pd.DataFrame(totals, columns=_TOTAL_COLUMNS),
    )
