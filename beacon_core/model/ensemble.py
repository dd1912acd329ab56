"""The bootstrap ensemble: LightGBM members, each fitted on its own resample of the events.

Each member has its trees, and the two curves of the Pc that `curves` describes. The ensemble records which members saw
each event, so that a training event is scored only by the others (out of bag).
"""

import sys
from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.model.curves import BaselineCurve, fit_baseline_curve, fit_last_day_curve, is_last_day
from beacon_core.model.domain import floor_to_six_hours
from beacon_core.model.examples import Examples
from beacon_core.model.features import MONOTONE_CONSTRAINTS, OPTIONAL
from beacon_core.model.fingerprints import NO_HASH, keys_to_store
from beacon_core.model.target import PredictionTarget

MEMBERS = 20
MIN_OUT_OF_BAG = 4
ROUNDS = 50
# Each member sees this share of events without their optional features, so it can score a message with only a Pc.
BLANKED_SHARE = 0.15
# A model helps most at an event's first message, which is outnumbered by about five later snapshots.
FIRST_MESSAGE_WEIGHT = 3.0
# With these the result is the same on any machine and thread count.
DETERMINISTIC_SETTINGS = {"deterministic": True, "force_row_wise": True, "num_threads": 1, "verbose": -1}
_SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.12,
    "num_leaves": 8,
    "extra_trees": True,
    "feature_fraction": 0.5,
    "lambda_l2": 5.0,
    "max_bin": 63,
    "feature_pre_filter": False,
    **DETERMINISTIC_SETTINGS,
}


def lightgbm() -> ModuleType:
    """Return the LightGBM module. It is imported on first use, because that takes seconds."""
    try:
        import lightgbm
    except OSError as error:
        raise BeaconError(
            "LightGBM needs the system's OpenMP library. "
            "Install it with `apt install libgomp1` or `brew install libomp`."
        ) from error
    return lightgbm


def import_lightgbm_alone() -> None:
    """Import LightGBM without scikit-learn, which is faster.

    LightGBM's scikit-learn estimators are then unusable, so call this only in a process that BEACON owns.
    """
    if "sklearn" in sys.modules:
        return
    sys.modules["sklearn"] = None  # type: ignore[assignment]
    try:
        with suppress(BeaconError):  # the error is raised again where LightGBM is needed
            lightgbm()
    finally:
        del sys.modules["sklearn"]


@dataclass(frozen=True)
class Ensemble:
    """The fitted members, with a record of the events that each was fitted on.

    `keys` are the sorted hashes of the training events, and `in_bag[i, m]` says whether member m saw the event with
    `keys[i]`. The methods take a row of hashes for each event, from `fingerprints.event_keys`.

    `nearest_days` has, for each optional feature, the shortest lead time at which training had it. Nearer to TCA the
    feature is treated as missing. `baseline_curves` has one curve for each member, or none in bundle formats 1 and 2.
    `last_day_curves` are missing before format 4, and from a model of public summaries.
    """

    features: list[str]
    members: list[Any]
    keys: np.ndarray
    in_bag: np.ndarray
    nearest_days: dict[str, float]
    baseline_curves: list[BaselineCurve]
    last_day_curves: list[BaselineCurve]

    def goes_by_pc(self, days: np.ndarray) -> np.ndarray:
        """Return a mask of the lead times at which the score is a curve of the Pc alone."""
        return is_last_day(days) & bool(self.last_day_curves)

    def is_read(self, name: str, days: np.ndarray) -> np.ndarray:
        """Return a mask of the lead times at which the members use a feature."""
        is_known = ~(days < self.nearest_days.get(name, -np.inf)) & (name in self.features)
        return is_known & ((name == "risk") | ~self.goes_by_pc(days))

    def inputs(self, features: pd.DataFrame) -> np.ndarray:
        """Return the matrix that the members read."""
        days = features["time_to_tca"].to_numpy()
        is_read = np.column_stack([self.is_read(name, days) for name in self.features])
        return np.ascontiguousarray(np.where(is_read, features[self.features].to_numpy(dtype=float), np.nan))

    def trained_on(self, keys: np.ndarray) -> np.ndarray:
        """Return a mask of the events that were in the training data."""
        return self._key_indices(keys) >= 0

    def member_scores(self, features: pd.DataFrame, keys: np.ndarray) -> np.ndarray:
        """Return log-odds with shape (rows, members). They are NaN where the member saw the row's event in training.

        In the last day every member scores every row, so that the order is exactly the Pc's. A curve with two
        coefficients cannot memorise an event.

        It uses one thread. The trees are small, and on a busy machine LightGBM's threads mostly wait for each other.
        """
        matrix, by_pc = self.inputs(features), self.goes_by_pc(features["time_to_tca"].to_numpy())
        scores = np.full((len(matrix), len(self.members)), np.nan)
        for index, rows in enumerate(self._out_of_bag(keys).T & ~by_pc):
            if rows.any():
                scores[rows, index] = self.members[index].predict(matrix[rows], raw_score=True, num_threads=1)
        for index, curve in enumerate(self.baseline_curves):
            scores[:, index] += curve.level + curve.lift(features)
        for index, curve in enumerate(self.last_day_curves):
            scores[by_pc, index] = curve.level + curve.lift(features[by_pc])
        return scores

    def contributions(self, features: pd.DataFrame, key: np.ndarray) -> pd.Series:
        """Return how much each feature of a single row adds to its mean log-odds."""
        if self.goes_by_pc(features["time_to_tca"].to_numpy())[0]:
            return pd.Series({"risk": np.mean([curve.lift(features) for curve in self.last_day_curves])})
        matrix = self.inputs(features)
        unseen = np.flatnonzero(self._out_of_bag(np.array([key]))[0])
        by_member = [self.members[index].predict(matrix, pred_contrib=True, num_threads=1)[0, :-1] for index in unseen]
        shares = pd.Series(np.mean(by_member, axis=0), index=self.features)
        if self.baseline_curves:
            shares["risk"] += np.mean([self.baseline_curves[index].lift(features) for index in unseen])
        return shares

    def importance(self) -> dict[str, float]:
        """Return each feature's share of the total gain of all trees."""
        gain = np.sum([member.feature_importance("gain") for member in self.members], axis=0)
        return dict(zip(self.features, (gain / (gain.sum() or 1)).round(6).tolist(), strict=True))

    def _out_of_bag(self, keys: np.ndarray) -> np.ndarray:
        indices = self._key_indices(keys)
        return ~(self.in_bag[indices] & (indices >= 0)[:, None])

    def _key_indices(self, keys: np.ndarray) -> np.ndarray:
        """Return, for each event, the index in `self.keys` of its first hash that is stored there, or -1."""
        at = np.searchsorted(self.keys, keys)
        is_known = (np.append(self.keys, NO_HASH)[at] == keys) & (keys != NO_HASH)
        return np.where(is_known, at, -1)[np.arange(len(keys)), is_known.argmax(axis=1)]


def bootstrap_weights(events: int, random: np.random.Generator) -> np.ndarray:
    """Return Poisson(1) weights with shape (events, MEMBERS). Each event has at least MIN_OUT_OF_BAG zeros."""
    weights = random.poisson(1.0, (events, MEMBERS))
    while (short := (weights == 0).sum(axis=1) < MIN_OUT_OF_BAG).any():
        weights[short] = random.poisson(1.0, (short.sum(), MEMBERS))
    return weights


def member_weights(examples: Examples, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return bootstrap weights with shape (snapshots, MEMBERS).

    All passes of a pair of objects are drawn together. So are events that share a hash, because the model cannot tell
    those apart later.
    """
    event = examples.event[rows]
    key = pd.Series(examples.key[event, 0])
    lowest_of_pair = key.groupby(examples.pair[event]).transform("min")
    units, unit = np.unique(lowest_of_pair.groupby(key).transform("min"), return_inverse=True)
    return bootstrap_weights(len(units), random)[unit]


def fit_ensemble(
    examples: Examples, rows: np.ndarray, features: list[str], seed: int, *, single: bool = False
) -> Ensemble:
    """Fit an ensemble on the snapshots in `rows`. With `single`, fit one member that sees every event once."""
    random = np.random.default_rng(seed)
    event = examples.event[rows]
    weights = np.ones((len(rows), 1), dtype=int) if single else member_weights(examples, rows, random)
    keys, first_row, key_of_row = np.unique(examples.key[event, 0], return_index=True, return_inverse=True)
    matrix = examples.features[features].to_numpy(dtype=float)[rows]
    curve_inputs = examples.features[["time_to_tca", "risk"]].iloc[rows]
    emphasis = np.where(examples.is_first[rows], FIRST_MESSAGE_WEIGHT, 1.0)
    optional = np.array([name in OPTIONAL for name in features])
    settings = _SETTINGS | {"monotone_constraints": [MONOTONE_CONSTRAINTS.get(name, 0) for name in features]}

    members, curves, last_day_curves = [], [], []
    for weight in weights.T:
        drawn = weight > 0
        blanked = (random.random(len(keys)) < BLANKED_SHARE)[key_of_row[drawn]]
        curve, offset = fit_baseline_curve(examples, rows, weight, with_risk="risk" in features)
        curves.append(curve)
        if examples.target is PredictionTarget.FINAL_RISK and "risk" in features:
            last_day_curves.append(fit_last_day_curve(examples, rows, weight, curve, offset))
        data = lightgbm().Dataset(
            np.where(blanked[:, None] & optional, np.nan, matrix[drawn]),
            examples.label[event[drawn]],
            weight=(weight * emphasis)[drawn],
            init_score=(curve.level + curve.lift(curve_inputs) + offset)[drawn],
            feature_name=features,
        )
        seeded = settings | {"seed": int(random.integers(2**31))}
        members.append(lightgbm().train(seeded, data, ROUNDS, keep_training_booster=True))

    days = examples.facts["days"].to_numpy()[rows]
    nearest_days = {
        name: floor_to_six_hours(days[np.isfinite(column)].min(initial=days.max()))
        for name, column in zip(features, matrix.T, strict=True)
        if name in OPTIONAL
    }
    kept = keys_to_store(examples.key[event[first_row]])
    stored_keys, flat_index = np.unique(kept, return_index=True)
    row_of_stored_key = first_row[flat_index // kept.shape[1]]
    return Ensemble(
        features, members, stored_keys, weights[row_of_stored_key] > 0, nearest_days, curves, last_day_curves
    )
