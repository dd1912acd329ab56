"""From held-out scores to metrics and paired gains."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from beacon_core.evaluation import metrics
from beacon_core.evaluation.methods import FORECASTS, RANKINGS, calibrated, simple_rules
from beacon_core.events.standing import risk_in_force
from beacon_core.events.timeline import STUDY_HORIZONS, horizon_phrase, lack_of_support
from beacon_core.model.calibration import base_rate_shift, fit_sigmoid
from beacon_core.model.domain import Withheld, withheld_reasons
from beacon_core.model.examples import Examples
from beacon_core.model.floor import is_below_floor
from beacon_core.model.order import Contenders, Limits, go_by_pc_from, may_be_set_aside, served_order
from beacon_core.model.predictor import Predictor, mean_of_members
from beacon_core.model.question import Question
from beacon_core.schema import RISK_FLOOR
from beacon_core.words import counted

TOP_PERCENTS = (5, 10, 20)
Metric = Callable[[np.ndarray, np.ndarray], float]
_OF_RANKING: dict[str, Metric] = {
    "pr_auc": metrics.average_precision,
    **{f"recall_{percent}": partial(metrics.top_recall, share=percent / 100) for percent in TOP_PERCENTS},
    **{f"precision_{percent}": partial(metrics.top_precision, share=percent / 100) for percent in TOP_PERCENTS},
}
_OF_FORECAST: dict[str, Metric] = {
    "brier": metrics.brier,
    "log_loss": metrics.log_loss,
    "ece": metrics.calibration_error,
}
METRICS = _OF_RANKING | _OF_FORECAST
# Each is a gain over the best simple rule: as a ranking, or calibrated.
GAINS = (
    *((method, "pr_auc") for method in ("served", "ensemble", "single", "ablation")),
    *((method, f"recall_{percent}") for method in ("served", "ensemble") for percent in TOP_PERCENTS),
    *(("ensemble", metric) for metric in _OF_FORECAST),
)
_OTHER_DATA = {
    Question.FINAL_RISK: "Use series with messages around that time.",
    Question.STILL_RED: "Public summaries begin less than 3 days before TCA.",
}


def horizon_table(examples: Examples, least_positives: int) -> pd.DataFrame:
    """The counts at each horizon, with the reason and remedy where it cannot be measured."""
    rows = []
    for horizon in STUDY_HORIZONS:
        label = examples.label[examples.event[examples.at[horizon]]]
        reason = lack_of_support(horizon, examples.facts["days"].to_numpy()[examples.at[horizon]]) or ""
        remedy = _OTHER_DATA[examples.question]
        if not reason and min(label.sum(), (~label).sum()) < least_positives:
            reason = (
                f"It has {label.sum()} {examples.question.positive} and {counted((~label).sum(), 'routine event')} "
                f"{horizon_phrase(horizon)}; at least {least_positives} of each are needed."
            )
            remedy = "Add finished events, or lower the threshold."
        rows.append((horizon, len(label), int(label.sum()), 0, reason, remedy if reason else ""))
    return pd.DataFrame(rows, columns=["horizon", "events", "positives", "seen", "reason", "remedy"])


def rule_scores(examples: Examples, rows: np.ndarray) -> dict[str, np.ndarray]:
    """What each simple rule sorts by."""
    risk, lapsed = (examples.facts[name].to_numpy()[rows] for name in ("risk", "lapsed"))
    scores = {"risk": risk, "fair": risk + RISK_FLOOR * lapsed}
    return {rule: scores[rule].astype("float32") for rule in simple_rules(examples.question)}


def held_out_scores(
    predictor: Predictor, examples: Examples, rows: np.ndarray, base_rate: float, limits: Limits | None = None
) -> pd.DataFrame:
    """The model's scores on some snapshots, the simple rules', and what the queue would have made of them."""
    event, facts, limits = examples.event[rows], examples.facts.iloc[rows], limits or Limits()
    members = predictor.ensemble.member_scores(examples.features.iloc[rows], examples.key[event], threads=1)
    score, label, final_risk = mean_of_members(members), examples.label[event], examples.final_risk[event]
    standing, days = facts["standing"].to_numpy(), facts["days"].to_numpy()
    withheld = withheld_reasons(facts, predictor.domain) != Withheld.NO
    red_share = mean_of_members(predictor.shares_reaching(np.full(len(rows), limits.red_risk), members, standing, days))
    chance, uncertainty = predictor.summarise(members, base_rate)
    contenders = Contenders(
        risk=risk_in_force(standing, facts["usable"].to_numpy(), limits.yellow_risk),
        chance=np.where(withheld, np.nan, score),
        red_chance=np.where(withheld, np.nan, chance * red_share),
        is_public=np.full(len(rows), examples.question is Question.STILL_RED),
        threshold=go_by_pc_from(examples.question, examples.threshold),
        days_left=days,
        miss_m=facts["miss"].to_numpy(),
        lapsed=facts["lapsed"].to_numpy(),
    )
    _, places = served_order(contenders, limits)
    return pd.DataFrame(
        {
            "event": event.astype("int32"),
            "pair": pd.factorize(examples.pair)[0][event].astype("int32"),
            "label": label,
            **rule_scores(examples, rows),
            "ensemble": stored_precision(score),
            "uncertainty": stored_precision(uncertainty),
            "served": -places.astype("float32"),
            "withheld": withheld,
            "was_red": standing >= limits.red_risk,
            "ended_red": final_risk >= limits.red_risk,
            # An outcome may say high-risk and no more.
            "red_share": stored_precision(np.where(label & np.isnan(final_risk), np.nan, red_share)),
            "set_aside": may_be_set_aside(contenders, limits) & is_below_floor(predictor.floors, score, days),
        }
    )


def sigmoid_row(predictor: Predictor, base_rate: float, risk: np.ndarray, label: np.ndarray) -> dict[str, float]:
    """Return a row of Evidence.sigmoids: the model's at that base rate, and that of risk alone on those labels."""
    baseline = fit_sigmoid(risk, label)
    return {
        "slope": predictor.sigmoid.slope,
        "intercept": predictor.sigmoid.intercept + base_rate_shift(predictor.training_rate, base_rate),
        "assumed_rate": base_rate,
        "risk_slope": baseline.slope,
        "risk_intercept": baseline.intercept,
        "base_rate": float(label.mean()),
    }


def stored_precision(values: np.ndarray) -> np.ndarray:
    """Five significant digits, so that scores pack well. Metrics use the same values that are stored."""
    return (values.astype("float32").view("uint32") & 0xFFFFFF00).view("float32")


def measure(rows: pd.DataFrame) -> Iterator[tuple[str, str, float]]:
    """Method, metric and value for one test set."""
    label = rows["label"].to_numpy()
    yield "all", "events", len(label)
    yield "all", "positives", label.sum()
    yield "all", "expected", rows["probability"].sum()
    for method in (name for name in RANKINGS if name in rows):
        yield from ((method, name, value(label, rows[method].to_numpy())) for name, value in _OF_RANKING.items())
    for method, column in FORECASTS.items():
        if column in rows:
            chance = rows[column].to_numpy(dtype=float)
            yield from ((method, name, value(label, chance)) for name, value in _OF_FORECAST.items())
    for method, column in (("ensemble", "probability"), ("risk_sigmoid", "risk_sigmoid"), ("always_no", "random")):
        yield method, "accuracy", metrics.accuracy(label, rows[column].to_numpy())
        yield method, "roc_auc", metrics.roc_auc(label, rows[column].to_numpy())


def measure_splits(rows: pd.DataFrame) -> pd.DataFrame:
    found = [
        (horizon, int(split), method, metric, float(value))
        for (horizon, split), part in rows.groupby(["horizon", "split"])
        for method, metric, value in measure(part)
    ]
    return pd.DataFrame(found, columns=["horizon", "split", "method", "metric", "value"])


def gains_over_splits(per_split: pd.DataFrame, rule: str, test_share: float) -> pd.DataFrame:
    """Each gain is paired by split, and its interval allows for the splits' overlap."""
    found = []
    for horizon, part in per_split.groupby("horizon"):
        wide = part.pivot(index="split", columns=["method", "metric"], values="value")
        for method, metric in GAINS:
            baseline = calibrated(rule) if metric in _OF_FORECAST else rule
            gains = (wide[method, metric] - wide[baseline, metric]).dropna().to_numpy()
            if len(gains):
                found.append((horizon, method, metric, gains.mean(), *metrics.corrected_interval(gains, test_share)))
    return _gain_table(found)


def gains_by_resampling(rows: pd.DataFrame, rule: str) -> pd.DataFrame:
    """For a single test set, with its probabilities."""
    found = []
    for horizon, part in rows.groupby("horizon"):
        label, pair = part["label"].to_numpy(), part["pair"].to_numpy()
        for method, metric in GAINS:
            columns = (FORECASTS[method], calibrated(rule)) if metric in _OF_FORECAST else (method, rule)
            if columns[0] in part:
                ours, theirs = (part[name].to_numpy(dtype=float) for name in columns)
                found.append(
                    (horizon, method, metric, *metrics.resampled_gain(METRICS[metric], label, pair, ours, theirs))
                )
    return _gain_table(found)


def _gain_table(rows: list[tuple]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["horizon", "method", "metric", "mean", "low", "high"])
