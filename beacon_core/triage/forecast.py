"""The members' scores for each event as it stands. This is the slow step; ranking is the quick one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.model.bundle import Card, Model
from beacon_core.model.domain import Withheld, domain_inputs, withheld_reasons
from beacon_core.model.examples import event_keys
from beacon_core.model.features import OPTIONAL_COLUMNS, build_features
from beacon_core.model.snapshots import Timeline, lack_of_support
from beacon_core.readers.geometry import MIRROR_COLUMNS, PLANE_COLUMNS, with_other_side
from beacon_core.schema import ESSENTIAL, numbers, texts
from beacon_core.triage import columns, flags
from beacon_core.triage.flags import Flag
from beacon_core.triage.history import Histories

# All that a queue needs from a table; the rest need not be parsed.
COLUMNS_READ = with_other_side(
    {*ESSENTIAL, *OPTIONAL_COLUMNS, *PLANE_COLUMNS, *MIRROR_COLUMNS, *flags.COLUMNS_READ}
    | {"mission_id", "message_id", "created", "tca", "provider", "series", "summary_only"}
    | {"t_id", "t_name", "t_ephemeris"}
)


@dataclass(frozen=True, eq=False)
class Forecast:
    """`events` (columns.FORECAST) and `members` (log-odds, NaN where withheld) have one row an event."""

    histories: Histories
    model: Model
    events: pd.DataFrame
    members: np.ndarray
    satellites: list[str]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class RowScores:
    """For each of some messages: a Withheld, whether its event was in training, and the members' log-odds."""

    withheld: np.ndarray
    in_training: np.ndarray
    members: np.ndarray


def score_rows(
    model: Model, messages: pd.DataFrame, timeline: Timeline, rows: np.ndarray, days: np.ndarray | None = None
) -> RowScores:
    """`days` is how near TCA each event is known to be, where that is nearer than the message itself."""
    ensemble = model.predictor.ensemble
    facts = domain_inputs(messages, timeline, rows)
    withheld = withheld_reasons(facts if days is None else facts.assign(days=days), model.predictor.domain)
    keys, inside = event_keys(timeline)[timeline.event[rows]], withheld == Withheld.NO
    members = np.full((len(rows), len(ensemble.members)), np.nan)
    members[inside] = ensemble.member_scores(build_features(messages, timeline, rows[inside]), keys[inside])
    return RowScores(withheld, ensemble.trained_on(keys) & inside, members)


def forecast_events(histories: Histories, model: Model) -> Forecast:
    events, horizon = histories.events, histories.moment.horizon
    rows, days = events["row"].to_numpy(), events["time_to_tca"].to_numpy()
    scores = score_rows(model, histories.messages, histories.timeline, rows, days)
    shown = histories.messages.iloc[rows].reset_index(drop=True)

    lacking = np.zeros(len(rows), dtype=bool)
    for name in set(OPTIONAL_COLUMNS).intersection(model.predictor.ensemble.features):
        lacking |= np.isnan(numbers(shown, name))
    raised = flags.message_flags(shown) | {
        Flag.CANDIDATE: histories.timeline.candidate[rows],
        Flag.MISSING_INPUTS: lacking & (scores.withheld == Withheld.NO),
        Flag.IN_TRAINING: scores.in_training,
    }
    events = events.assign(withheld=scores.withheld, faults=texts(shown, "faults"), raised=flags.as_bits(raised))

    warnings = model_warnings(model.card, bool(events["simulated"].all()))
    if horizon != "latest" and (reason := lack_of_support(horizon, days)):
        warnings.append(reason)
    satellites = sorted(set(events["satellite"].unique()) - {""})
    events = columns.declared(events, columns.FORECAST)
    return Forecast(histories, model, events, scores.members, satellites, tuple(warnings))


def model_warnings(card: Card, on_simulated_data: bool) -> list[str]:
    found = []
    if card.simulated and not on_simulated_data:
        found.append("This model was trained on simulated traffic. Its probabilities mean nothing on real data.")
    if card.leaky:
        found.append("This model is leaky: it was trained with stale labels kept in.")
    return found
