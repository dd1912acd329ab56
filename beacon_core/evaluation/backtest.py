"""A fixed model against current risk, on finished events."""

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.evaluation import held_out
from beacon_core.evaluation.evidence import Evidence, with_probabilities
from beacon_core.evaluation.metrics import resamples
from beacon_core.model.bundle import Model
from beacon_core.model.calibration import base_rate_shift, fit_sigmoid
from beacon_core.model.domain import Withheld, withheld_reasons
from beacon_core.model.examples import build_examples
from beacon_core.schema import is_simulated


def run_backtest(
    model: Model, messages: pd.DataFrame, labels: pd.DataFrame, *, base_rate: float | None = None
) -> Evidence:
    """Intervals come from resampling events. The baselines are fitted on these same events, which favours them."""
    predictor, threshold = model.predictor, model.card.threshold
    base_rate = model.card.base_rate if base_rate is None else base_rate
    intercept = predictor.sigmoid.intercept + base_rate_shift(predictor.training_rate, base_rate)
    examples = build_examples(messages, labels)
    if len(examples.label) == 0:
        raise BeaconError("No event is finished: each needs a message in its last day and one before, or an outcome.")
    horizons = held_out.horizon_table(examples, least_positives=1).set_index("horizon").assign(withheld=0)

    parts, sigmoids = [], []
    for horizon, rows in examples.at.items():
        horizons.loc[horizon, "seen"] = predictor.ensemble.trained_on(examples.key[examples.event[rows]]).sum()
        withheld = withheld_reasons(examples.facts.iloc[rows], predictor.domain) != Withheld.NO
        horizons.loc[horizon, "withheld"] = withheld.sum()
        nearest = predictor.domain.nearest_days
        if not horizons.loc[horizon, "reason"] and examples.facts["days"].iloc[rows].median() < nearest:
            horizons.loc[horizon, "reason"] = f"The model gives no probability inside {nearest:g} days."
            horizons.loc[horizon, "remedy"] = "Train a model on this data."
        if horizons.loc[horizon, "reason"]:
            continue
        part = held_out.held_out_scores(predictor, examples, rows, threshold=threshold, base_rate=base_rate)
        parts.append(part.assign(horizon=horizon, split=0))
        baseline = fit_sigmoid(part["risk"].to_numpy(dtype=float), part["label"].to_numpy())
        sigmoids.append(
            {
                "horizon": horizon,
                "split": 0,
                "slope": predictor.sigmoid.slope,
                "intercept": intercept,
                "assumed_rate": base_rate,
            }
            | {"risk_slope": baseline.slope, "risk_intercept": baseline.intercept, "base_rate": part["label"].mean()}
        )
    if not parts:
        raise BeaconError("No horizon can be backtested. " + " ".join(horizons["reason"]))

    scores, fits = pd.concat(parts, ignore_index=True), pd.DataFrame(sigmoids)
    rows_with_probabilities = with_probabilities(scores, fits)
    per_split = held_out.measure_splits(rows_with_probabilities)
    gains = [
        (horizon, method, metric, difference[0], *_interval(rows_with_probabilities, horizon, method, metric))
        for horizon, method, metric, difference in held_out.paired_differences(per_split)
    ]
    simulated = bool(is_simulated(messages).any())
    table = held_out.gain_table(gains)
    return Evidence("backtest", threshold, simulated, False, 1, horizons.reset_index(), per_split, table, fits, scores)


def _interval(rows: pd.DataFrame, horizon: str, method: str, metric: str) -> tuple[float, float]:
    rows = rows[rows["horizon"] == horizon]
    ours, theirs = ("probability", "risk_sigmoid") if metric == "brier" else (method, "risk")
    label, first, second = (rows[name].to_numpy() for name in ("label", ours, theirs))
    value = held_out.METRICS[metric]
    gains = [value(label[draw], first[draw]) - value(label[draw], second[draw]) for draw in resamples(label)]
    return (float(np.quantile(gains, 0.025)), float(np.quantile(gains, 0.975))) if gains else (np.nan, np.nan)
