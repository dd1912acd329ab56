"""The bootstrap ensemble: LightGBM members, each fitted on a resample of events."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.model.examples import Examples
from beacon_core.model.features import OPTIONAL, direction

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

    The methods take a pair of keys for each event, as `examples.event_keys` gives them.
    """

    features: list[str]
    members: list[Any]
    keys: np.ndarray
    saw: np.ndarray

    def trained_on(self, keys: np.ndarray) -> np.ndarray:
        found = np.searchsorted(self.keys, keys, "right") > np.searchsorted(self.keys, keys)
        return found[:, 0] | found[:, 1]

    def member_scores(self, features: pd.DataFrame, keys: np.ndarray, *, threads: int = 0) -> np.ndarray:
        """Log-odds by row and member, NaN where the member saw the row's event in training."""
        matrix = np.ascontiguousarray(features[self.features].to_numpy(dtype=float))
        scores = np.full((len(matrix), len(self.members)), np.nan)
        for index, rows in enumerate(self._unseen(keys).T):
            if rows.any():
                scores[rows, index] = self.members[index].predict(matrix[rows], raw_score=True, num_threads=threads)
        return scores

    def contributions(self, features: pd.DataFrame, key: np.ndarray) -> pd.Series:
        """How much each feature of a single row adds to its mean log-odds."""
        matrix = features[self.features].to_numpy(dtype=float)
        members = [self.members[index] for index in np.flatnonzero(self._unseen(np.array([key]))[0])]
        shares = np.mean([member.predict(matrix, pred_contrib=True)[0, :-1] for member in members], axis=0)
        return pd.Series(shares, index=self.features)

    def importance(self) -> dict[str, float]:
        gain = np.sum([member.feature_importance("gain") for member in self.members], axis=0)
        return dict(zip(self.features, (gain / (gain.sum() or 1)).round(6).tolist(), strict=True))

    def _unseen(self, keys: np.ndarray) -> np.ndarray:
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return ~(self.saw[at] & (self.keys[at] == keys)[:, :, None]).any(axis=1)


def bootstrap_weights(events: int, random: np.random.Generator) -> np.ndarray:
    """Poisson(1) weights by event and member, redrawn until each event is left out of enough members."""
    weights = random.poisson(1.0, (events, MEMBERS))
    while (short := (weights == 0).sum(axis=1) < LEAST_LEFT_OUT).any():
        weights[short] = random.poisson(1.0, (short.sum(), MEMBERS))
    return weights


def fit_ensemble(
    examples: Examples, rows: np.ndarray, features: list[str], seed: int, *, single: bool = False
) -> Ensemble:
    """Fit on the chosen snapshots. With `single`, one member sees every event once."""
    random = np.random.default_rng(seed)
    keys, key_of_row = np.unique(examples.key[examples.event[rows], 0], return_inverse=True)
    weights = np.ones((len(keys), 1), dtype=int) if single else bootstrap_weights(len(keys), random)
    matrix = examples.features[features].to_numpy(dtype=float)[rows]
    label = examples.label[examples.event[rows]]
    emphasis = np.where(examples.is_first[rows], FIRST_MESSAGE_WEIGHT, 1.0)
    optional = np.array([name in OPTIONAL for name in features])
    settings = _SETTINGS | {"monotone_constraints": list(map(direction, features))}

    members = []
    for weight in weights.T:
        drawn = weight[key_of_row] > 0
        # So that a message with only a risk still scores sensibly.
        blanked = (random.random(len(keys)) < BLANKED_SHARE)[key_of_row[drawn]]
        inputs = np.where(blanked[:, None] & optional, np.nan, matrix[drawn])
        data = lightgbm().Dataset(
            inputs, label[drawn], weight=(weight[key_of_row] * emphasis)[drawn], feature_name=features
        )
        own = settings | {"seed": int(random.integers(2**31))}
        members.append(lightgbm().train(own, data, ROUNDS, keep_training_booster=True))
    return Ensemble(features, members, keys, weights > 0)
