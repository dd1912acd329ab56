"""The queue is built in stages, one row an event. Each stage adds the columns that are declared here, and no others."""

import pandas as pd

# triage.history
_STANDING = {
    "event_id": "its id",
    "stored_as": "the workspace's number for the message shown",
    **dict.fromkeys(
        ("message_id", "created", "tca", "series", "miss_distance", "mission_id", "t_id", "t_name", "c_id", "c_name"),
        "from the message shown",
    ),
    "satellite": "the primary's name, else its number, else its mission",
    "secondary": "the secondary's name, else its number",
    "pair": "a key that all passes of its two objects share; empty unless both have a number",
    "simulated": "whether it is simulated",
    "time_to_tca": "days from the newest message of any series to TCA",
    "ends": "when it is over; empty for an undated event outside a workspace",
    "usable": "whether the message shown has a usable Pc",
    "message_risk": "log10 of that message's own Pc, usable or not",
    "standing_risk": "log10 of the Pc that stands; empty if that is not known",
    "doubt": "a proof.Doubt: why its red is not cleared, or what is wrong with its newest word",
    "in_doubt": "whether it is not red, and could be hiding a red",
    "red_candidate": "whether one of its candidate burns is red",
    "standing_since": "when the message whose Pc stands was written",
    "trend": "the risk that stood after each message of the series shown",
    "mildest_risk": "the same for the mildest series that could stand",
    "peak_risk": "the highest that it has been, candidate burns aside",
    "last_heard": "when the newest message of any series was written",
    "last_arrival": "the place of its latest arrival; 0 outside a workspace",
    "only_summaries": "whether it has nothing but public summaries",
    "silence_hours": "where a summary is shown, how long the public feed has run without another; else 0",
    "lapsed": "whether it has only summaries, and that silence is long",
}
HISTORY = _STANDING | {
    "event": "the event's number in its timeline",
    "row": "the position in the message table of the message shown",
    "standing_row": "the position of the message whose Pc stands; without one, of the message shown",
}
# triage.forecast. It has no positions, so that an event's row is the same whichever others it was worked out with.
FORECAST = _STANDING | {
    "question": "the Question of the model that fits it",
    "model": "that model's name",
    "model_version": "its version",
    "threshold": "the risk that its chance is about",
    "withheld": "why the model gives no chance, as a domain.Withheld",
    "faults": "what was wrong with the message as read",
    "raised": "its flags.Flag bits",
    "standing_pc": "the standing risk as a Pc",
    "own_risk": "log10 of the highest of BEACON's own Pcs of the messages that stand",
    "undiluted_risk": "the highest that the standing risk could be with a smaller covariance",
}
# triage.queue.rank_events
RANKED = FORECAST | {
    "rank": "its place in the served order, from 1",
    "in_fleet": "whether one of its objects is in the fleet list",
    "of_others": "whether there is a fleet, and its objects are known not to be in it",
    "red_risk": "the risk from which it is red",
    "deadline_hours": "how long before TCA its decision is due",
    "lead_hours": "how long its primary needs from a decision to a burn",
    "min_dv_m_s": "its primary's least burn",
    "first_pass": "the id of the first open pass that it is linked with; empty if it stands alone",
    "passes": "how many those are, with itself",
    "passes_pc": "the sum of their Pcs, which is an upper bound",
    "leads_passes": "whether it is the worst of them, and their sum is red",
    "pc": "the Pc that stands",
    "risk": "its log10; where none stands, that of the message's own",
    "band": "a settings.Band",
    "worst_band": "the band of its peak",
    "base_rate": "the one assumed for its model",
    "probability": "the model's chance",
    "probability_red": "its chance of ending at its own red limit, if the model can give that",
    "below_floor": "whether it is plainly green, and scores below its model's floor",
    "tier": "its order.Tier",
    "last_chance": "`probability`, even where the clock has since come too near TCA for one",
    "uncertainty": "the members' standard deviation",
    "must_see": "whether it is under review whatever the budget",
    "needs_data": "whether it has no usable Pc and does not pass near, so that nobody can review it",
    "rule": "an order.Rule for both of those, else empty",
    "flags": "the reason for no chance, the faults and the flags, in words",
}
# triage.decisions.apply_decisions
DECIDED = RANKED | {
    "status": "a decisions.Status",
    "manoeuvred": "whether its last decision says so, even if it has since been reopened",
    "decided_by": "who decided last",
    "decided_at": "when",
    "note": "what they wrote",
    "plan": "its plans.Plan; None if no burn is on record",
    "awaits_burn": "whether its red is from a catalogue that cannot know of that burn yet",
    "burn_missed": "whether it is not red only by an ephemeris that may hold a burn that was dropped or is overdue",
    "taken_by": "who has taken it",
    "remark": "the latest note that came with no decision, after its author's name",
    "reason": "why a decided event is back, in words",
    "deadline": "when the decision is due",
    "past": "whether it is over",
    "overdue": "whether it is not decided again since its alarm window opened, or its burn was due",
    "recalled": "whether a decided event is back under review, whatever the budget",
    "pending": "whether it is open, and undecided or recalled",
    "set_aside": "whether it is below the floor, and nobody has decided on it or taken it",
}
# triage.review.mark_review, which also names the rule of those that the budget lets in
REVIEWED = DECIDED | {"review": "whether it is under review"}

# These are public. New columns go at the end.
_RANKED_FIRST = [
    *("rank", "event_id", "time_to_tca", "risk", "probability", "uncertainty", "flags", "pc", "band", "rule"),
    *("mission_id", "t_id", "t_name", "c_id", "c_name", "tca", "created", "series", "miss_distance", "simulated"),
]
PUBLIC_COLUMNS = [*_RANKED_FIRST, "threshold", "model", "probability_red", "set_aside", "deadline", "status"]
DOWNLOAD_COLUMNS = [
    *(*_RANKED_FIRST, "review", "status", "reason", "decided_by", "note", "deadline"),
    *("threshold", "model", "taken_by", "probability_red", "set_aside", "plan"),
]
DECISION_COLUMNS = [
    *("scope", "event_id", "status", "name", "note", "decided_at", "recorded_at", "message_id", "created"),
    *("time_to_tca", "series", "band", "pc", "probability", "base_rate", "model"),
    *("stage", "mover", "burn_at", "dv_m_s"),
]


def declared(table: pd.DataFrame, stage: dict[str, str]) -> pd.DataFrame:
    """The table, once it is certain to have just that stage's columns."""
    if strays := set(table.columns) ^ set(stage):
        raise AssertionError(f"columns missing or not declared: {sorted(strays)}")
    return table
