"""The bootstrap ensemble: LightGBM members, each fitted on a resample of events."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.model.domain import whole_quarters
from beacon_core.model.examples import Examples
from beacon_core.model.features import OPTIONAL, direction
from beacon_core.model.fingerprints import NO_MARK, kept_keys
from beacon_core.model.start import Start, fit_start

MEMBERS = 20
LEAST_LEFT_OUT = 4
ROUNDS = 120
BLANKED_SHARE = 0.15
# An event has one first message against about five later snapshots, and it is where a model helps most.
FIRST_MESSAGE_WEIGHT = 3.0
# With these the result is the same on any machine and thread count.
REPEATABLE = {"deterministic": True, "force_row_wise": True, "num_threads": 1, "verbose": -1}
_SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.05,
    "num_leaves": 31,
    "extra_trees": True,
    "feature_fraction": 0.5,
    "lambda_l2": 5.0,
    "max_bin": 63,
    "feature_pre_filter": False,
    **REPEATABLE,
}


def lightgbm() -> ModuleType:
    """LightGBM, imported on first use because that takes seconds."""
    try:
        import lightgbm
    except OSError as error:
        raise BeaconError(
            "LightGBM needs the system's OpenMP library. "
            "Install it with `apt install libgomp1` or `brew install libomp`."
        ) from error
    return lightgbm


def import_lightgbm_alone() -> None:
    """Import LightGBM without its scikit-learn estimators, in a process that is ours. See benchmarks/tricks.py."""
    if "sklearn" in sys.modules:
        return
    sys.modules["sklearn"] = None  # type: ignore[assignment]
    try:
        with suppress(BeaconError):  # whatever needs it will say so
            lightgbm()
    finally:
        del sys.modules["sklearn"]


@dataclass(frozen=True)
class Ensemble:
    """`saw[i, m]` says whether member m was fitted on the event with `keys[i]`. The keys are sorted.

    `reach` is how near TCA, in days, training had each optional input. Any nearer, the members never learnt to read it.
    `starts` has one for each member, or none in bundle formats 1 and 2.
    The methods take a row of keys for each event, as `fingerprints.event_keys` gives them.
    """

    features: list[str]
    members: list[Any]
    keys: np.ndarray
    saw: np.ndarray
    reach: dict[str, float]
    starts: list[Start]

    def is_read(self, name: str, days: np.ndarray) -> np.ndarray:
        """Tell at which of these lead times the members read an input."""
        return ~(days < self.reach.get(name, -np.inf)) & (name in self.features)

    def inputs(self, features: pd.DataFrame) -> np.ndarray:
        """Return the matrix that the members read."""
        days = features["time_to_tca"].to_numpy()
        is_read = np.column_stack([self.is_read(name, days) for name in self.features])
        return np.ascontiguousarray(np.where(is_read, features[self.features].to_numpy(dtype=float), np.nan))

    def trained_on(self, keys: np.ndarray) -> np.ndarray:
        return self._places(keys) >= 0

    def member_scores(self, features: pd.DataFrame, keys: np.ndarray, *, threads: int = 0) -> np.ndarray:
        """Log-odds by row and member, NaN where the member saw the row's event in training."""
        matrix = self.inputs(features)
        scores = np.full((len(matrix), len(self.members)), np.nan)
        for index, rows in enumerate(self._unseen(keys).T):
            if rows.any():
                scores[rows, index] = self.members[index].predict(matrix[rows], raw_score=True, num_threads=threads)
        for index, start in enumerate(self.starts):
            scores[:, index] += start.level + start.lift(features)
        return scores

    def contributions(self, features: pd.DataFrame, key: np.ndarray) -> pd.Series:
        """Return how much each feature of a single row adds to its mean log-odds."""
        matrix = self.inputs(features)
        unseen = np.flatnonzero(self._unseen(np.array([key]))[0])
        by_member = [self.members[index].predict(matrix, pred_contrib=True)[0, :-1] for index in unseen]
        shares = pd.Series(np.mean(by_member, axis=0), index=self.features)
        if self.starts:
            shares["risk"] += np.mean([self.starts[index].lift(features) for index in unseen])
        return shares

    def importance(self) -> dict[str, float]:
        gain = np.sum([member.feature_importance("gain") for member in self.members], axis=0)
        return dict(zip(self.features, (gain / (gain.sum() or 1)).round(6).tolist(), strict=True))

    def _unseen(self, keys: np.ndarray) -> np.ndarray:
        places = self._places(keys)
        return ~(self.saw[places] & (places >= 0)[:, None])

    def _places(self, keys: np.ndarray) -> np.ndarray:
        """Return for each event where the first of its keys that the model knows is stored, or -1."""
        at = np.searchsorted(self.keys, keys)
        is_known = (np.append(self.keys, NO_MARK)[at] == keys) & (keys != NO_MARK)
        return np.where(is_known, at, -1)[np.arange(len(keys)), is_known.argmax(axis=1)]


def bootstrap_weights(events: int, random: np.random.Generator) -> np.ndarray:
    """Poisson(1) weights by event and member, redrawn until each event is left out of enough members."""
    weights = random.poisson(1.0, (events, MEMBERS))
    while (short := (weights == 0).sum(axis=1) < LEAST_LEFT_OUT).any():
        weights[short] = random.poisson(1.0, (short.sum(), MEMBERS))
    return weights


def member_weights(examples: Examples, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return each snapshot's weight in each member. All passes of a pair are drawn together.

    So are events that share a key, as a model cannot tell those apart later.
    """
    event = examples.event[rows]
    key = pd.Series(examples.key[event, 0])
    lowest_of_pair = key.groupby(examples.pair[event]).transform("min")
    units, unit = np.unique(lowest_of_pair.groupby(key).transform("min"), return_inverse=True)
    return bootstrap_weights(len(units), random)[unit]


def fit_ensemble(
    examples: Examples, rows: np.ndarray, features: list[str], seed: int, *, single: bool = False
) -> Ensemble:
    """Fit on the chosen snapshots. With `single`, one member sees every event once."""
    random, event = np.random.default_rng(seed), examples.event[rows]
    weights = np.ones((len(rows), 1), dtype=int) if single else member_weights(examples, rows, random)
    keys, first_row, key_of_row = np.unique(examples.key[event, 0], return_index=True, return_inverse=True)
    matrix = examples.features[features].to_numpy(dtype=float)[rows]
    label = examples.label[event]
    emphasis = np.where(examples.is_first[rows], FIRST_MESSAGE_WEIGHT, 1.0)
    optional = np.array([name in OPTIONAL for name in features])
    settings = _SETTINGS | {"monotone_constraints": list(map(direction, features))}

    members, starts, of_lead = [], [], examples.features[["time_to_tca", "risk"]].iloc[rows]
    for weight in weights.T:
        drawn = weight > 0
        # So that a message with only a risk still scores sensibly.
        blanked = (random.random(len(keys)) < BLANKED_SHARE)[key_of_row[drawn]]
        inputs = np.where(blanked[:, None] & optional, np.nan, matrix[drawn])
        start, offset = fit_start(examples, rows, weight, with_risk="risk" in features)
        starts.append(start)
        data = lightgbm().Dataset(
            inputs,
            label[drawn],
            weight=(weight * emphasis)[drawn],
            init_score=(start.level + start.lift(of_lead) + offset)[drawn],
            feature_name=features,
        )
        own = settings | {"seed": int(random.integers(2**31))}
        members.append(lightgbm().train(own, data, ROUNDS, keep_training_booster=True))
    days = examples.facts["days"].to_numpy()[rows]
    reach = {
        name: whole_quarters(days[np.isfinite(column)].min(initial=days.max()))
        for name, column in zip(features, matrix.T, strict=True)
        if name in OPTIONAL
    }
    kept = kept_keys(examples.key[event[first_row]])
    stored, at = np.unique(kept, return_index=True)
    return Ensemble(features, members, stored, weights[first_row[at // kept.shape[1]]] > 0, reach, starts)
