"""The queue's columns, and the message columns that it reads.

The queue is a table with one row for each event. It is built in stages: timelines, forecast, ranking, the plan,
decisions and the budget. Each stage adds exactly the columns that are declared for it here, and fails otherwise.

To add a column, declare it under its stage and compute it there. One that is copied from the message needs only its
name in FROM_THE_MESSAGE. Then add it to PUBLIC_COLUMNS, DOWNLOAD_COLUMNS or GRID_COLUMNS, as it should be seen.
"""

import pandas as pd

from beacon_core.events.geometry import PLANE_COLUMNS, SWAP_COLUMNS, for_both_objects
from beacon_core.events.pc_3d import RESULT_COLUMNS
from beacon_core.model.features import OPTIONAL_COLUMNS
from beacon_core.schema import REQUIRED_COLUMNS, RTN

# These are copied from the message shown, which is the newest one of the series whose Pc governs.
FROM_THE_MESSAGE = (
    *("stored_as", "message_id", "created", "tca", "miss_distance"),
    *("mission_id", "t_id", "t_name", "c_id", "c_name"),
)

# The only message columns that are loaded to build a queue or to grade a model. Asking for another one raises.
# A column of the primary (t_) brings that of the secondary (c_) with it.
MESSAGE_COLUMNS = frozenset(
    for_both_objects(
        {
            *REQUIRED_COLUMNS,
            *FROM_THE_MESSAGE,
            # Series, and the kind of message.
            *("provider", "series", "t_ephemeris", "summary_only", "orbit_centre", "id_part", "orbits_named"),
            # The Pc, the radius and the geometry.
            *("stated_pc", "computed_pc", "lower_bound_pc", "max_risk_scaling", "relative_speed", *RESULT_COLUMNS),
            *("radius", "radius_source", "t_span", "t_exclusion_radius", "t_rcs_estimate"),
            *("t_fleet_radius", "t_manoeuvrable"),
            *(*PLANE_COLUMNS, *SWAP_COLUMNS),
            # Validation and flags.
            *("faults", "cut_short", "pc_unread", "bad_covariance", "default_covariance", "miss_contradicted"),
            *("orbit_unread", "pc_method", "t_sigma_ndot"),
            *("t_weighted_rms", "t_residuals_accepted", "t_time_lastob_end", "t_h_per"),
            *(f"t_sigma_{axis}" for axis in RTN),
            # The models' inputs.
            *("t_object_type", "t_size_class", *OPTIONAL_COLUMNS),
        }
    )
)

_OF_THE_EVENT = dict.fromkeys(FROM_THE_MESSAGE, "from the message shown") | {
    "event_id": "its id",
    "series": "the series of the message shown",
    "satellite": "the primary's name, else its number, else its mission",
    "secondary": "the secondary's name, else its number",
    "pair": "a key that all passes of its two objects share; empty unless both have a number",
    "simulated": "whether it is simulated",
    "time_to_tca": "days from the newest message of any series to TCA",
    "ends": "when it is over; empty for an undated event outside a workspace",
    "usable": "whether the message shown has a usable Pc",
    "message_risk": "log10 of that message's own Pc, usable or not",
    "governing_risk": "log10 of the governing Pc; empty if that is not known",
    "quality_flag": "a quality flag: why its red is not cleared, or what is wrong with its newest message",
    "may_hide_red": "whether it is not red, but a flawed message could be hiding a red",
    "red_candidate": "whether one of its candidate burns is red",
    "governing_since": "when the message with the governing Pc was written",
    "trend": "a list of the governing risk after each message of the series shown",
    "mildest_risk": "the lowest risk among the series that could govern",
    "peak_risk": "the highest risk that it has had, candidate burns aside",
    "newest_created": "when the newest message of any series was written",
    "last_arrival": "the arrival number of its latest import; 0 outside a workspace",
    "only_summaries": "whether it has nothing but public summaries",
    "silence_hours": "where a summary is shown, how long the public feed has run without another; else 0",
    "lapsed": "whether it has only summaries, and that silence is long",
}

# Computed in timelines.build_timelines.
TIMELINE = _OF_THE_EVENT | {
    "event": "the event's number in its timeline",
    "row": "the position in the message table of the message shown",
    "governing_row": "the position of the message with the governing Pc; without one, of the message shown",
}

# Computed in forecast.forecast_events. This stage is cached by event, so no value may depend on another event.
FORECAST = _OF_THE_EVENT | {
    "target": "what the model that fits it predicts",
    "model": "that model's name",
    "model_version": "its version",
    "threshold": "the risk that its chance is about",
    "withheld": "why the model gives no chance, as a domain.WithheldReason",
    "faults": "what was wrong with the message as read",
    "flag_bits": "its flags.Flag bits",
    "governing_pc": "the governing Pc",
    "own_risk": "log10 of the highest of BEACON's own Pcs, over the messages that could govern",
    "undiluted_risk": "the highest that the governing risk could be with a smaller covariance",
}

# Computed in queue.rank_events.
RANKED = FORECAST | {
    "rank": "its place in the queue, from 1",
    "in_fleet": "whether one of its objects is in the fleet list",
    "of_others": "whether there is a fleet, and its objects are known not to be in it",
    "red_risk": "the risk from which it is red",
    "deadline_hours": "how long before TCA its decision is due",
    "lead_hours": "how long its primary needs from a decision to a burn",
    "min_dv_m_s": "its primary's smallest burn",
    "first_pass": "the id of the first open pass that it is linked with; empty if it has no others",
    "passes": "how many those passes are, with itself",
    "passes_pc": "the sum of their Pcs, which is an upper bound",
    "leads_passes": "whether it is the worst of them, and their sum is red",
    "pc": "the governing Pc",
    "risk": "its log10; without a governing Pc, that of the message's own",
    "band": "a settings.Band",
    "worst_band": "the band of its peak",
    "base_rate": "the one assumed for its model",
    "probability": "the model's chance",
    "probability_red": "its chance of ending at its own red limit, if the model can give that",
    "below_floor": "whether it is plainly green, and scores below its model's floor",
    "tier": "its order.Tier",
    "last_chance": "`probability`, even where the clock has since come too near TCA for one",
    "uncertainty": "the standard deviation of the ensemble members' chances",
    "must_see": "whether it is under review whatever the budget",
    "needs_data": "whether it has no usable Pc and does not pass near, so that nobody can review it",
    "rule": "an order.ReviewRule for both of those, else empty",
    "flags": "the reason for no chance, the faults and the flags, in words",
}

# Computed in manoeuvres.effect.pcs_with_plan, for the events on which a burn bears.
WITH_PLAN = {
    "pc_with_plan": "its Pc once the burns on record are flown; without any, the governing Pc",
    "miss_with_plan": "the miss distance that goes with that Pc",
    "radial_miss_with_plan": "the radial part of it; empty without a burn on record",
    "series_with_plan": "the series that gives that Pc; empty without a burn on record",
    "plan_effect": "a decisions.PlanEffect",
    "why_not_applied": "why that effect is unknown, if it is",
    "on_candidate": "whether a candidate ephemeris counts as the screening of its burn",
    "burn_missed": "whether it is not red only by a message that may include a burn that was dropped or is overdue",
    "plan": "the burns that bear on it, in words",
    "plan_key": "the keys of those burns",
    "burn_stage": "the stage of the burn that was meant for it; empty if none was",
    "burn_overdue": "whether the time of such a burn has passed, and it is not marked flown",
}

# Computed in decisions.apply_decisions.
DECIDED = RANKED | WITH_PLAN
DECIDED |= {
    "status": "a decisions.Status",
    "decided_by": "who decided last",
    "decided_at": "when",
    "decided_pc": "its Pc then",
    "note": "the newest note that came with a decision",
    "plan_accepted": "whether it is red with the plan, and someone has accepted that",
    "counts_as_red": "whether it is red by its messages, or with the plan, or without a burn that was missed",
    "withdrawn_pc": "the Pc of a red row that its file has withdrawn, unless it is still red or has been decided since",
    "taken_by": "who has taken it",
    "remark": "the latest note that came with no decision, after its author's name",
    "reason": "why a decided event is back, in words",
    "deadline": "when the decision is due",
    "past": "whether it is over",
    "overdue": "whether it has not been decided again since its alarm window opened, or since its burn was due",
    "recalled": "whether a decision or the plan has put it back under review, whatever the budget",
    "pending": "whether it is open, and undecided or recalled",
    "set_aside": "whether it is below the floor, and nobody has decided on it or taken it",
}

# Computed in budget.mark_review, which also fills in `rule` for the events that the budget lets in.
REVIEWED = DECIDED | {"review": "whether it is under review"}

# What `beacon score` writes, and what the Queue page downloads. These are public, so new columns go at the end.
_FIRST_RELEASE = [
    *("rank", "event_id", "time_to_tca", "risk", "probability", "uncertainty", "flags", "pc", "band", "rule"),
    *("mission_id", "t_id", "t_name", "c_id", "c_name", "tca", "created", "series", "miss_distance", "simulated"),
]
PUBLIC_COLUMNS = [
    *_FIRST_RELEASE,
    *("threshold", "model", "probability_red", "set_aside", "deadline", "status", "pc_with_plan"),
]
DOWNLOAD_COLUMNS = [
    *(*_FIRST_RELEASE, "review", "status", "reason", "decided_by", "note", "deadline"),
    *("threshold", "model", "taken_by", "probability_red", "set_aside", "plan", "pc_with_plan"),
]
# Plain columns at the right of the Queue page's grid, with their headings. Each is shown if any row has a value.
GRID_COLUMNS = {"mission_id": "Mission"}

# The download of the decision log, which is public too.
DECISION_COLUMNS = [
    *("scope", "event_id", "status", "name", "note", "decided_at", "recorded_at", "message_id", "created"),
    *("time_to_tca", "series", "band", "pc", "probability", "base_rate", "model"),
    *("stage", "mover", "burn_at", "dv_m_s"),
]


def declared(table: pd.DataFrame, stage: dict[str, str]) -> pd.DataFrame:
    """Return the table, after checking that it has exactly that stage's columns."""
    if strays := set(table.columns) ^ set(stage):
        raise AssertionError(f"columns missing or not declared: {sorted(strays)}")
    return table
