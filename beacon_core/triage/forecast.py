"""Score each event with the ensemble's members. This is the slow stage of the queue, and its result is cached."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from beacon_core.events.geometry import has_only_a_lower_bound
from beacon_core.events.timeline import Snapshots, Timeline, why_horizon_unsupported
from beacon_core.events.validation import own_risk
from beacon_core.model.bundle import Card, Model
from beacon_core.model.domain import WithheldReason, domain_inputs, withheld_reasons
from beacon_core.model.ensemble import MEMBERS
from beacon_core.model.features import OPTIONAL_COLUMNS, build_features
from beacon_core.model.fingerprints import event_keys
from beacon_core.model.model_set import Models
from beacon_core.schema import RISK_FLOOR, numbers, risk_from_pc, texts, with_columns
from beacon_core.triage import columns, flags
from beacon_core.triage.flags import Flag
from beacon_core.triage.timelines import Timelines


@dataclass(frozen=True, eq=False)
class Forecast:
    """The scores of some events, before they are ranked.

    `events` has columns.FORECAST. `members` has a row for each event and a column for each ensemble member, in
    log-odds, and is NaN where the chance is withheld. `absent` is as in Timelines.
    """

    models: Models
    horizon: str
    events: pd.DataFrame
    members: np.ndarray
    absent: pd.DataFrame

    def by_id(self) -> tuple[pd.DataFrame, ...]:
        """Return its three tables, each indexed by event id."""
        ids = pd.Index(self.events["event_id"].array)
        return self.events.set_axis(ids), pd.DataFrame(self.members, index=ids), self.absent

    @classmethod
    def of_tables(cls, models: Models, horizon: str, *by_id: pd.DataFrame) -> "Forecast":
        """Return the forecast whose `by_id` tables these are."""
        events, members, absent = by_id
        return cls(models, horizon, events.reset_index(drop=True), members.to_numpy(), absent)

    @cached_property
    def warnings(self) -> list[str]:
        found = []
        for model, own in self.models.event_masks(self.events):
            found += model_warnings(model.card, bool(self.events["simulated"][own].all()))
        if self.horizon != "latest" and (
            reason := why_horizon_unsupported(self.horizon, self.events["time_to_tca"].to_numpy())
        ):
            found.append(reason)
        return found


@dataclass(frozen=True)
class RowScores:
    """For each of some messages: a WithheldReason, whether its event was in training, and the members' log-odds."""

    withheld: np.ndarray
    in_training: np.ndarray
    members: np.ndarray


def score_rows(
    model: Model, messages: pd.DataFrame, timeline: Timeline, snapshots: Snapshots, days: np.ndarray | None = None
) -> RowScores:
    """Score the events as they were at these snapshots, wherever the model's domain covers them.

    `days` replaces the messages' own days to TCA in the check of the domain. Pass it where another series has a newer
    message.
    """
    ensemble = model.predictor.ensemble
    facts = domain_inputs(messages, timeline, snapshots)
    withheld = withheld_reasons(facts if days is None else facts.assign(days=days), model.predictor.domain)
    elsewhere = (texts(messages, "orbit_centre") != "").to_numpy()[snapshots.rows]
    withheld[elsewhere & (withheld == WithheldReason.NONE)] = WithheldReason.NOT_EARTH
    if not ensemble.members:
        withheld[withheld != WithheldReason.QUALITY_FLAG] = WithheldReason.NO_MODEL
    keys, inside = event_keys(messages, timeline)[timeline.event[snapshots.rows]], withheld == WithheldReason.NONE
    members = np.full((len(keys), MEMBERS), np.nan)
    if inside.any():
        features = build_features(model.target, messages, timeline, snapshots.where(inside))
        members[inside] = ensemble.member_scores(features, keys[inside])
    return RowScores(withheld, ensemble.trained_on(keys) & inside, members)


def forecast_events(timelines: Timelines, models: Models) -> Forecast:
    """Return each event's scores and flags, from the model that fits its kind of message."""
    events, horizon, snapshots = timelines.events, timelines.moment.horizon, timelines.snapshots()
    days, shown = events["time_to_tca"].to_numpy(), timelines.messages.iloc[snapshots.rows].reset_index(drop=True)

    which, withheld = np.zeros((2, len(events)), dtype=int)
    in_training, lacking = np.zeros((2, len(events)), dtype=bool)
    members = np.full((len(events), MEMBERS), np.nan)
    kinds = timelines.timeline.summary[snapshots.rows], events["simulated"].to_numpy()
    for number, (model, own) in enumerate(models.message_masks(*kinds)):
        scores = score_rows(model, timelines.messages, timelines.timeline, snapshots.where(own), days[own])
        which[own], withheld[own], members[own] = number, scores.withheld, scores.members
        in_training[own] = scores.in_training
        for name in OPTIONAL_COLUMNS:
            is_read = model.predictor.ensemble.is_read(name, numbers(shown, "time_to_tca"))
            lacking |= own & is_read & np.isnan(numbers(shown, name))

    may_hide_red = events["may_hide_red"].to_numpy()
    withheld[may_hide_red], members[may_hide_red] = WithheldReason.QUALITY_FLAG, np.nan
    governing = timelines.governing_messages()
    raised = flags.message_flags(shown) | flags.governing_flags(governing)
    doubtful = flags.lacks_needed_3d_pc(timelines.messages) & timelines.timeline.usable
    uses_own_pc, is_bound = timelines.timeline.uses_own_pc[events["governing_row"]], has_only_a_lower_bound(governing)
    raised |= {
        Flag.DOUBTFUL_2D: _highest_in_any_series(timelines, doubtful) == 1,
        Flag.LAPSED: snapshots.lapsed,
        Flag.AT_USERS_RADIUS: uses_own_pc & ~is_bound,
        Flag.LOWER_BOUND: uses_own_pc & is_bound,
        Flag.RED_CANDIDATE: events["red_candidate"].to_numpy() & ~timelines.timeline.candidate[snapshots.rows],
        Flag.CANDIDATE: timelines.timeline.candidate[snapshots.rows],
        Flag.MISSING_INPUTS: lacking & (withheld == WithheldReason.NONE),
        Flag.IN_TRAINING: in_training,
    }
    about_models = pd.DataFrame(
        [(model.target.value, model.name, model.version, float(model.card.threshold)) for model in models],
        columns=["target", "model", "model_version", "threshold"],
    )
    events = with_columns(
        events,
        **{name: values.array.take(which) for name, values in about_models.items()},
        withheld=withheld,
        faults=texts(shown, "faults"),
        flag_bits=flags.as_bits(raised),
        governing_pc=_as_stated(governing, events["governing_risk"].to_numpy()),
        own_risk=_highest_in_any_series(timelines, own_risk(timelines.messages)),
        undiluted_risk=(events["governing_risk"] + flags.dilution(governing)).clip(upper=0),
    )
    events = columns.declared(events.drop(columns=["event", "row", "governing_row"]), columns.FORECAST)
    return Forecast(models, horizon, events, members, timelines.absent)


def model_warnings(card: Card, on_simulated_data: bool) -> list[str]:
    """Return the reasons not to trust a model: it was trained on simulated or on leaky data."""
    found = []
    if card.simulated and not on_simulated_data:
        found.append("This model was trained on simulated traffic. Its probabilities mean nothing on real data.")
    if card.leaky:
        found.append("This model is leaky: it was trained with stale labels kept in.")
    return found


def _highest_in_any_series(timelines: Timelines, values: np.ndarray) -> np.ndarray:
    """Return by event the highest value among the newest and the governing messages of the series that could govern."""
    timeline = timelines.timeline
    newest = timeline.contending_rows(timelines.known)
    sources = np.concatenate([newest, timeline.source[newest][timeline.source[newest] >= 0]])
    highest = np.full(timeline.event_count, np.nan)
    np.fmax.at(highest, timeline.event[sources], values[sources])
    return highest[timelines.events["event"]]


def _as_stated(messages: pd.DataFrame, risk: np.ndarray) -> np.ndarray:
    """Return the Pc of each risk, using the stated Pc where it matches. The logarithm would turn 0 into 1e-30."""
    stated = numbers(messages, "stated_pc")
    return np.where(risk_from_pc(stated) == risk, stated, np.maximum(10.0**risk, 10.0**RISK_FLOOR))
