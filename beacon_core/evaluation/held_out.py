"""Score held-out events, and compute the metrics and paired gains that the study and the backtest share."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from beacon_core.evaluation import metrics
from beacon_core.evaluation.evidence import FORECASTS, RANKINGS, calibrated_name, simple_rules
from beacon_core.events.governing import effective_risk
from beacon_core.events.timeline import STUDY_HORIZONS, describe_horizon, why_horizon_unsupported
from beacon_core.formatting import format_count
from beacon_core.model.calibration import base_rate_shift, fit_sigmoid
from beacon_core.model.domain import WithheldReason, withheld_reasons
from beacon_core.model.examples import Examples
from beacon_core.model.order import Limits, RankingInputs, is_below_floor, may_be_set_aside, must_see_risk, queue_order
from beacon_core.model.predictor import Predictor, mean_of_members
from beacon_core.model.target import PredictionTarget
from beacon_core.schema import RISK_FLOOR

TOP_PERCENTS = (5, 10, 20)
Metric = Callable[[np.ndarray, np.ndarray], float]
_RANKING_METRICS: dict[str, Metric] = {
    "pr_auc": metrics.average_precision,
    **{f"recall_{percent}": partial(metrics.top_recall, share=percent / 100) for percent in TOP_PERCENTS},
    **{f"precision_{percent}": partial(metrics.top_precision, share=percent / 100) for percent in TOP_PERCENTS},
}
_FORECAST_METRICS: dict[str, Metric] = {
    "brier": metrics.brier,
    "log_loss": metrics.log_loss,
    "ece": metrics.calibration_error,
}
METRICS = _RANKING_METRICS | _FORECAST_METRICS
# The methods and metrics that are compared with the best simple rule. For a forecast metric, the rule is calibrated.
GAINS = (
    *((method, "pr_auc") for method in ("served", "ensemble", "single", "ablation")),
    *((method, f"recall_{percent}") for method in ("served", "ensemble") for percent in TOP_PERCENTS),
    *(("ensemble", metric) for metric in _FORECAST_METRICS),
)
_GAIN_COLUMNS = ["horizon", "method", "metric", "mean", "low", "high"]
_HORIZON_REMEDIES = {
    PredictionTarget.FINAL_RISK: "Use series with messages around that time.",
    PredictionTarget.STILL_RED: "Public summaries begin less than 3 days before TCA.",
}


def horizon_table(examples: Examples, min_positives: int) -> pd.DataFrame:
    """Return the table `Evidence.horizons`. A horizon needs `min_positives` events of each class."""
    rows = []
    for horizon in STUDY_HORIZONS:
        label = examples.label[examples.event[examples.at[horizon]]]
        reason = why_horizon_unsupported(horizon, examples.facts["days"].to_numpy()[examples.at[horizon]]) or ""
        remedy = _HORIZON_REMEDIES[examples.target]
        if not reason and min(label.sum(), (~label).sum()) < min_positives:
            reason = (
                f"It has {label.sum()} {examples.target.positive} and {format_count((~label).sum(), 'routine event')} "
                f"{describe_horizon(horizon)}; at least {min_positives} of each are needed."
            )
            remedy = "Add finished events, or lower the threshold."
        rows.append((horizon, len(label), int(label.sum()), 0, reason, remedy if reason else ""))
    return pd.DataFrame(rows, columns=["horizon", "events", "positives", "seen", "reason", "remedy"])


def rule_scores(examples: Examples, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return each simple rule's score for the snapshots in `rows`. A higher score ranks first."""
    risk, lapsed = (examples.facts[name].to_numpy()[rows] for name in ("risk", "lapsed"))
    scores = {"risk": risk, "fair": risk + RISK_FLOOR * lapsed}
    return {rule: scores[rule].astype("float32") for rule in simple_rules(examples.target)}


def held_out_scores(
    predictor: Predictor, examples: Examples, rows: np.ndarray, base_rate: float, limits: Limits | None = None
) -> pd.DataFrame:
    """Return one row for each snapshot, with its label and the score of each ranking.

    `ensemble` is the mean out-of-bag log-odds, and `served` is minus the place in the queue. `withheld` and `set_aside`
    say how the queue would have treated it. `red_share` is the chance of ending red if it ends high-risk.
    """
    limits = limits or Limits()
    event, facts = examples.event[rows], examples.facts.iloc[rows]
    members = predictor.ensemble.member_scores(examples.features.iloc[rows], examples.key[event])
    score = mean_of_members(members)
    label, final_risk = examples.label[event], examples.final_risk[event]
    governing, days = facts["governing_risk"].to_numpy(), facts["days"].to_numpy()
    withheld = withheld_reasons(facts, predictor.domain) != WithheldReason.NONE
    red_limit = np.full(len(rows), limits.red_risk)
    red_share = mean_of_members(predictor.exceedance_shares(red_limit, members, governing, days))
    chance, uncertainty = predictor.summarise(members, base_rate)
    inputs = RankingInputs(
        risk=effective_risk(governing, facts["usable"].to_numpy(), limits.yellow_risk),
        chance=np.where(withheld, np.nan, score),
        red_chance=np.where(withheld, np.nan, chance * red_share),
        is_public=np.full(len(rows), examples.target is PredictionTarget.STILL_RED),
        threshold=must_see_risk(examples.target, examples.threshold),
        days_left=days,
        miss_m=facts["miss"].to_numpy(),
        lapsed=facts["lapsed"].to_numpy(),
    )
    _, places = queue_order(inputs, limits)
    return pd.DataFrame(
        {
            "event": event.astype("int32"),
            "pair": pd.factorize(examples.pair)[0][event].astype("int32"),
            "label": label,
            **rule_scores(examples, rows),
            "ensemble": to_stored_precision(score),
            "uncertainty": to_stored_precision(uncertainty),
            "served": -places.astype("float32"),
            "withheld": withheld,
            "was_red": governing >= limits.red_risk,
            "ended_red": final_risk >= limits.red_risk,
            # An outcomes file may mark an event high-risk without a final risk, so whether it ended red is unknown.
            "red_share": to_stored_precision(np.where(label & np.isnan(final_risk), np.nan, red_share)),
            "set_aside": may_be_set_aside(inputs, limits) & is_below_floor(predictor.floors, score, days),
        }
    )


def sigmoid_row(predictor: Predictor, base_rate: float, risk: np.ndarray, label: np.ndarray) -> dict[str, float]:
    """Return a row of `Evidence.sigmoids`.

    It has the model's sigmoid at the assumed base rate, a sigmoid fitted on the risk alone, and the labels' own rate.
    """
    baseline = fit_sigmoid(risk, label)
    return {
        "slope": predictor.sigmoid.slope,
        "intercept": predictor.sigmoid.intercept + base_rate_shift(predictor.training_rate, base_rate),
        "assumed_rate": base_rate,
        "risk_slope": baseline.slope,
        "risk_intercept": baseline.intercept,
        "base_rate": float(label.mean()),
    }


def to_stored_precision(values: np.ndarray) -> np.ndarray:
    """Truncate to about five significant digits, which compress well. Metrics are computed on the truncated values."""
    return (values.astype("float32").view("uint32") & 0xFFFFFF00).view("float32")


def measure(rows: pd.DataFrame) -> Iterator[tuple[str, str, float]]:
    """Yield (method, metric, value) for one test set. Its counts come under the method "all"."""
    label = rows["label"].to_numpy()
    yield "all", "events", len(label)
    yield "all", "positives", label.sum()
    yield "all", "expected", rows["probability"].sum()
    for method in (name for name in RANKINGS if name in rows):
        yield from ((method, name, value(label, rows[method].to_numpy())) for name, value in _RANKING_METRICS.items())
    for method, column in FORECASTS.items():
        if column in rows:
            chance = rows[column].to_numpy(dtype=float)
            yield from ((method, name, value(label, chance)) for name, value in _FORECAST_METRICS.items())
    for method, column in (("ensemble", "probability"), ("risk_sigmoid", "risk_sigmoid"), ("always_no", "random")):
        yield method, "accuracy", metrics.accuracy(label, rows[column].to_numpy())
        yield method, "roc_auc", metrics.roc_auc(label, rows[column].to_numpy())


def measure_splits(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the table `Evidence.per_split`, from scores with their probabilities."""
    found = [
        (horizon, int(split), method, metric, float(value))
        for (horizon, split), part in rows.groupby(["horizon", "split"])
        for method, metric, value in measure(part)
    ]
    return pd.DataFrame(found, columns=["horizon", "split", "method", "metric", "value"])


def gains_over_splits(per_split: pd.DataFrame, rule: str, test_share: float) -> pd.DataFrame:
    """Return the table `Evidence.gains` for repeated splits. The intervals allow for the overlap between splits."""
    found = []
    for horizon, part in per_split.groupby("horizon"):
        wide = part.pivot(index="split", columns=["method", "metric"], values="value")
        for method, metric in GAINS:
            baseline = calibrated_name(rule) if metric in _FORECAST_METRICS else rule
            gains = (wide[method, metric] - wide[baseline, metric]).dropna().to_numpy()
            if len(gains):
                found.append((horizon, method, metric, gains.mean(), *metrics.corrected_interval(gains, test_share)))
    return pd.DataFrame(found, columns=_GAIN_COLUMNS)


def gains_by_resampling(rows: pd.DataFrame, rule: str) -> pd.DataFrame:
    """Return the table `Evidence.gains` for a single test set, with bootstrap intervals."""
    found = []
    for horizon, part in rows.groupby("horizon"):
        label, pair = part["label"].to_numpy(), part["pair"].to_numpy()
        for method, metric in GAINS:
            columns = (FORECASTS[method], calibrated_name(rule)) if metric in _FORECAST_METRICS else (method, rule)
            if columns[0] in part:
                ours, theirs = (part[name].to_numpy(dtype=float) for name in columns)
                gain = metrics.resampled_gain(METRICS[metric], label, pair, ours, theirs)
                found.append((horizon, method, metric, *gain))
    return pd.DataFrame(found, columns=_GAIN_COLUMNS)
