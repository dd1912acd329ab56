"""Each event as it stands at a moment, with its members' scores. This is the slow step; ranking is the quick one."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from beacon_core.model.bundle import REAL_MODEL, SIMULATED_MODEL, Card, Model, find_bundle, load_model, read_bundle
from beacon_core.model.domain import domain_inputs, withheld_reasons
from beacon_core.model.examples import event_keys
from beacon_core.model.features import OPTIONAL_COLUMNS, build_features
from beacon_core.model.snapshots import Timeline, lack_of_support
from beacon_core.readers.geometry import PLANE_COLUMNS
from beacon_core.schema import ESSENTIAL, is_simulated, numbers, texts, times
from beacon_core.triage import flags
from beacon_core.words import counted

_DESCRIBING = ("mission_id", "t_id", "t_name", "c_id", "c_name", "series", "message_id")
# All that a queue needs from a table; the rest need not be parsed.
COLUMNS_READ = frozenset(
    {*ESSENTIAL, *_DESCRIBING, *OPTIONAL_COLUMNS, *PLANE_COLUMNS, *flags.COLUMNS_READ}
    | {"created", "tca", "provider", "summary_only"}
)


@dataclass(frozen=True)
class Scored:
    """`events` and `members` (log-odds, NaN where withheld) have one row an event. `left_out` have no message then."""

    model: Model
    events: pd.DataFrame
    members: np.ndarray
    left_out: int
    satellites: list[str]
    warnings: tuple[str, ...]


def created_by(messages: pd.DataFrame, as_of: pd.Timestamp | None) -> np.ndarray:
    """Which messages existed at that time. One without a creation time always did."""
    return np.ones(len(messages), dtype=bool) if as_of is None else ~(times(messages, "created") > as_of).to_numpy()


def score_rows(
    model: Model, messages: pd.DataFrame, timeline: Timeline, rows: np.ndarray, days: np.ndarray | None = None
) -> tuple[pd.DataFrame, np.ndarray]:
    """For any messages: the domain inputs with `withheld` and `seen`, and the members' log-odds.

    `days` is how near TCA each event is known to be, where that is nearer than the message itself.
    """
    ensemble = model.predictor.ensemble
    facts = domain_inputs(messages, timeline, rows)
    facts = facts if days is None else facts.assign(days=days)
    withheld = withheld_reasons(facts, model.predictor.domain)
    keys, inside = event_keys(timeline)[timeline.event[rows]], withheld == ""
    members = np.full((len(rows), len(ensemble.members)), np.nan)
    members[inside] = ensemble.member_scores(build_features(messages, timeline, rows[inside]), keys[inside])
    return facts.assign(withheld=withheld, seen=ensemble.trained_on(keys) & inside), members


def score_events(
    messages: pd.DataFrame, model: Model, *, horizon: str = "latest", as_of: pd.Timestamp | None = None
) -> Scored:
    timeline, existing = Timeline(messages), created_by(messages, as_of)
    rows = timeline.snapshots(horizon, existing)
    snapshots = messages.iloc[rows].reset_index(drop=True)

    # What each event's series had said by its horizon.
    known = existing & timeline.known_at(horizon)
    newest = timeline.newest_rows(known)
    standing = pd.Series(timeline.standing[newest]).groupby(timeline.event[newest])
    peak = pd.Series(timeline.standing[known]).groupby(timeline.event[known]).max()
    heard = times(messages, "created").iloc[newest].groupby(timeline.event[newest]).max()
    nearest = pd.Series(timeline.days[newest]).groupby(timeline.event[newest]).min()
    facts, members = score_rows(model, messages, timeline, rows, nearest.to_numpy())

    wanted = [name for name in OPTIONAL_COLUMNS if name in model.predictor.ensemble.features]
    lacking = np.any([np.isnan(numbers(snapshots, name)) for name in wanted] or [np.zeros(len(rows), bool)], axis=0)
    raised = flags.message_flags(snapshots) | {
        "missing inputs": lacking & (facts["withheld"] == "").to_numpy(),
        "seen in training": facts["seen"].to_numpy(),
    }
    spans = list(map(slice, np.searchsorted(timeline.series, timeline.series[rows]), rows + 1))
    name, number, mission = (
        texts(snapshots, column).replace("", np.nan) for column in ("t_name", "t_id", "mission_id")
    )
    satellite = name.fillna(number).fillna("Mission " + mission).fillna("")
    events = facts.assign(
        satellite=satellite,
        event_id=snapshots["event_id"],
        **{name: texts(snapshots, name) for name in _DESCRIBING},
        created=times(snapshots, "created"),
        tca=times(snapshots, "tca"),
        last_heard=heard.array,
        miss_distance=numbers(snapshots, "miss_distance"),
        peak=peak.to_numpy(),
        mildest=standing.min().to_numpy(),
        simulated=is_simulated(snapshots),
        flags=pd.array(
            flags.join_flags([facts["withheld"].to_numpy(), texts(snapshots, "faults").to_numpy()], raised), dtype="str"
        ),
        history=pd.Series([timeline.standing[span] for span in spans], dtype=object),
        history_days=pd.Series([timeline.days[span] for span in spans], dtype=object),
    )
    present = len(np.unique(timeline.event[existing]))
    warnings = model_warnings(model.card, bool(events["simulated"].all()))
    if horizon != "latest" and (reason := lack_of_support(horizon, events["days"].to_numpy())):
        warnings.append(reason)
    return Scored(model, events, members, present - len(rows), sorted(set(satellite.unique()) - {""}), tuple(warnings))


def model_for(simulated: np.ndarray) -> str:
    """The model follows the data, unless the user chooses."""
    return SIMULATED_MODEL if len(simulated) and simulated.all() else REAL_MODEL


def open_model(name: str | Path | None, messages: pd.DataFrame) -> Model:
    return load_model(read_bundle(find_bundle(name or model_for(is_simulated(messages)))))


def model_warnings(card: Card, on_simulated_data: bool) -> list[str]:
    found = []
    if card.simulated and not on_simulated_data:
        found.append("This model was trained on simulated traffic. Its probabilities mean nothing on real data.")
    if card.leaky:
        found.append("This model is leaky: it was trained with stale labels kept in.")
    return found


def future_warnings(messages: pd.DataFrame) -> list[str]:
    """A wrong creation date would otherwise hide a message, red or not, behind the clock."""
    early = messages["event_id"][~created_by(messages, pd.Timestamp.now("UTC") + pd.Timedelta(minutes=5))]
    if early.empty:
        return []
    return [f"Not used yet: {counted(len(early), 'message')} dated in the future, such as for event {early.iloc[0]}."]
