"""The results of a study or backtest, the methods that they compare, and their files in a bundle.

A method is a ranking or a forecast. The keys of METHOD_LABELS are the names under which methods are stored; "served" is
the order of the queue.
"""

import gzip
import io
import json
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy.special import expit

from beacon_core.model.bundle import Bundle
from beacon_core.model.order import Limits
from beacon_core.model.target import PredictionTarget

Record = TypeVar("Record")

METHOD_LABELS = {
    "served": "Queue",
    "ensemble": "Model alone",
    "fair": "Fair rule",
    "risk": "Pc",
    "pc_at_deadline": "Pc at the deadline",
    "single": "One LightGBM",
    "ablation": "Model without the Pc",
    "uncertainty": "Uncertainty",
    "random": "Random",
    "raw": "Model before calibration",
    "fair_isotonic": "Fair rule, calibrated",
    "risk_isotonic": "Pc, calibrated",
    "risk_sigmoid": "Pc, through a sigmoid",
    "base_rate": "Base rate",
    "always_no": "Always no",
}
# The queue is not a forecast, so among forecasts the ensemble need not be told apart from it.
FORECAST_LABELS = METHOD_LABELS | {"ensemble": "Model"}
RANKINGS = ("served", "ensemble", "fair", "risk", "single", "ablation", "uncertainty", "random")
# Each forecast, and its column among the scores.
FORECASTS = {
    "ensemble": "probability",
    **{name: name for name in ("raw", "fair_isotonic", "risk_isotonic", "risk_sigmoid", "base_rate")},
}
RULE_LABELS = {"risk": "the Pc", "fair": "the fair rule"}
FAIR_RULE_NOTE = "The fair rule puts lapsed events last, and sorts the others by Pc."


def simple_rules(question: PredictionTarget) -> tuple[str, ...]:
    """Return the rankings that need no model, the best first. Every gain is measured against the first."""
    return ("fair", "risk") if question is PredictionTarget.STILL_RED else ("risk",)


def calibrated_name(rule: str) -> str:
    """Return the method name of a simple rule once it is calibrated to a probability."""
    return f"{rule}_isotonic"


class EvidenceKind(StrEnum):
    """How the test events were chosen.

    STUDY is repeated random splits, and FORWARD one split by time. LEFT_OUT keeps a whole source out of training.
    BACKTEST runs an existing model on the user's events.
    """

    STUDY = "study"
    FORWARD = "forward"
    LEFT_OUT = "left out"
    BACKTEST = "backtest"


_FILES = {
    EvidenceKind.STUDY: ("evidence{}.json.gz", "scores{}.parquet"),
    EvidenceKind.FORWARD: ("forward{}.json.gz", "forward_scores{}.parquet"),
    EvidenceKind.LEFT_OUT: ("left_out{}.json.gz", "left_out_scores{}.parquet"),
}
_TEST_LABELS = {
    EvidenceKind.STUDY: "Splits by event",
    EvidenceKind.FORWARD: "Forward in time",
    EvidenceKind.LEFT_OUT: "Left out of training",
    EvidenceKind.BACKTEST: "Backtest",
}


@dataclass(frozen=True, eq=False)
class Evidence:
    """The results of one test of a model. The field names are stored in bundles.

    `question` is the model's target. `tested` has the dates of a forward test. `source` names the data, if the model
    has several sources. `finished` is `Labelled.finished`, if it is known. The tables have these columns:
    - horizons: horizon, events, positives, seen (in training), and a reason and remedy if it cannot be measured. A
      backtest adds withheld, the number of events that get no chance.
    - per_split: horizon, split, method, metric, value.
    - gains: horizon, method, metric, and the mean, low and high (95%) of the paired difference from `rule`.
    - sigmoids: horizon, split, and the entries of `held_out.sigmoid_row`.
    - scores: horizon, split, each method's score, and the other columns of `held_out.held_out_scores`.
    """

    kind: EvidenceKind
    threshold: float
    splits: int
    horizons: pd.DataFrame
    per_split: pd.DataFrame
    gains: pd.DataFrame
    sigmoids: pd.DataFrame
    scores: pd.DataFrame
    simulated: bool = False
    leaky: bool = False
    question: PredictionTarget = PredictionTarget.FINAL_RISK
    tested: str = ""
    source: str = ""
    red_risk: float = Limits.red_risk
    finished: tuple[int, int] | None = None

    @property
    def title(self) -> str:
        test = _TEST_LABELS[self.kind]
        return f"{self.source}, {test.lower()}" if self.source else test

    @property
    def rule(self) -> str:
        """The best simple rule."""
        return simple_rules(self.question)[0]

    @property
    def is_of_first_release(self) -> bool:
        """Whether it is from bundle format 1, which measured another order and calibrated its rule by a sigmoid."""
        return calibrated_name(self.rule) not in self.scores

    @property
    def headline(self) -> str:
        """The method to report first: the order of the queue, or the model alone if that order was not measured."""
        return "ensemble" if self.is_of_first_release else "served"

    @property
    def calibrated_rule(self) -> str:
        return "risk_sigmoid" if self.is_of_first_release else calibrated_name(self.rule)

    def supported(self) -> list[str]:
        return supported_horizons(self.horizons)

    def counts(self, horizon: str) -> pd.Series:
        return self.horizons.set_index("horizon").loc[horizon]

    def summary(self, horizon: str) -> pd.DataFrame:
        """Return the mean and sd over the splits, indexed by method and metric."""
        values = self.per_split[self.per_split["horizon"] == horizon].groupby(["method", "metric"], sort=False)["value"]
        return pd.DataFrame({"mean": values.mean(), "sd": values.std()})

    def table(self) -> pd.DataFrame:
        """Return every horizon's summary, with the columns horizon, method, metric, mean, sd and positives."""
        table = pd.concat({horizon: self.summary(horizon) for horizon in self.supported()}, names=["horizon"])
        return table.drop(index="all", level="method").reset_index().merge(self.horizons[["horizon", "positives"]])

    def gain(self, horizon: str, metric: str, method: str = "ensemble") -> pd.Series:
        """Return the mean, low and high of a method's gain over the rule."""
        return self.gains.set_index(["horizon", "method", "metric"]).loc[(horizon, method, metric)]

    def scores_at(self, horizon: str) -> pd.DataFrame:
        """Return the scores at one horizon, with the columns that `with_probabilities` adds."""
        return with_probabilities(self.scores[self.scores["horizon"] == horizon], self.sigmoids)


def supported_horizons(horizons: pd.DataFrame) -> list[str]:
    """Return the horizons that can be measured, from a table like `Evidence.horizons`."""
    return horizons["horizon"][horizons["reason"] == ""].tolist()


def with_probabilities(scores: pd.DataFrame, sigmoids: pd.DataFrame) -> pd.DataFrame:
    """Join the scores to their sigmoids, and add `probability`, `raw`, `risk_sigmoid`, `random` and the chances."""
    rows = scores.merge(sigmoids, on=["horizon", "split"])
    # Bundle formats 1 and 2 stored none of these.
    unstored = {"pair": rows["event"], "withheld": False, "was_red": rows["risk"] >= Limits.red_risk}
    unstored |= {"ended_red": False, "red_share": np.nan, "set_aside": False}
    score = rows["ensemble"].astype(float)
    probability = expit(rows["slope"] * score + rows["intercept"])
    rows = rows.assign(
        **{name: values for name, values in unstored.items() if name not in rows},
        probability=probability,
        raw=expit(score),
        risk_sigmoid=expit(rows["risk_slope"] * rows["risk"].astype(float) + rows["risk_intercept"]),
        random=0.0,
    )
    return with_queue_chances(rows, probability.to_numpy())


def with_queue_chances(rows: pd.DataFrame, probability: np.ndarray) -> pd.DataFrame:
    """Add `chance` and `red_chance`, which are NaN where the queue gives none."""
    chance = np.where(rows["withheld"], np.nan, probability)
    return rows.assign(chance=chance, red_chance=chance * rows["red_share"].to_numpy(dtype=float))


def to_json(record: Any) -> bytes:
    """Serialise a dataclass whose fields are plain values or DataFrames."""

    def plain(value: object) -> object:
        if not isinstance(value, pd.DataFrame):
            return value
        return {"table": value.astype(object).where(value.notna(), None).to_dict("list")}

    return json.dumps({field.name: plain(getattr(record, field.name)) for field in fields(record)}).encode()


def from_json(kind: type[Record], content: bytes) -> Record:
    """Rebuild a dataclass of the given type from the output of `to_json`."""

    def restored(value: Any) -> object:
        if not (isinstance(value, dict) and "table" in value):
            return value
        return pd.DataFrame(
            {name: [np.nan if v is None else v for v in cells] for name, cells in value["table"].items()}
        )

    return kind(**{name: restored(value) for name, value in json.loads(content).items()})


def _file_names(kind: EvidenceKind, source_number: int) -> list[str]:
    return [name.format(f"_{source_number}" if source_number else "") for name in _FILES[kind]]


def evidence_files(evidence: Evidence, source_number: int, room_bytes: int) -> dict[str, bytes]:
    """Return the files that store a test: all of its summaries, and the scores of as many splits as fit the room.

    The first split's scores are always kept.
    """
    results = gzip.compress(to_json(replace(evidence, scores=pd.DataFrame())), mtime=0)
    results_name, scores_name = _file_names(evidence.kind, source_number)
    rules = [name for rule in simple_rules(evidence.question) for name in (rule, calibrated_name(rule))]
    floats = evidence.scores.select_dtypes("float32").columns.drop(rules).tolist()
    for kept in pd.unique(evidence.scores["split"])[::-1]:
        buffer = io.BytesIO()
        evidence.scores[evidence.scores["split"] <= kept].to_parquet(
            buffer,
            index=False,
            compression="zstd",
            compression_level=12,
            use_dictionary=["horizon", "split", *rules],
            column_encoding=dict.fromkeys(floats, "BYTE_STREAM_SPLIT")
            | dict.fromkeys(("event", "pair"), "DELTA_BINARY_PACKED"),
        )
        if len(results) + buffer.tell() <= room_bytes:
            break
    return {results_name: results, scores_name: buffer.getvalue()}


def read_evidence(bundle: Bundle, kind: EvidenceKind = EvidenceKind.STUDY, source_number: int = 0) -> Evidence | None:
    """Return one stored test, or None if the bundle does not have it."""
    results_name, scores_name = _file_names(kind, source_number)
    if results_name not in bundle.files:
        return None
    stored = from_json(Evidence, gzip.decompress(bundle.files[results_name]))
    scores = pd.read_parquet(io.BytesIO(bundle.files[scores_name]))
    return replace(stored, kind=kind, question=PredictionTarget(stored.question), scores=scores)


def read_all_evidence(bundle: Bundle) -> list[Evidence]:
    """Return every test that is stored with a model, by source."""
    numbers = range(max(len(bundle.card.data_sets), 1))
    return list(filter(None, (read_evidence(bundle, kind, number) for number in numbers for kind in _FILES)))


def table_of_tests(tests: list[Evidence]) -> pd.DataFrame:
    """Join the tests' `Evidence.table`, adding a `source` column.

    Only tests of the same kind as the first are used, and each horizon comes from the first of them that has it.
    """
    found: dict[str, pd.DataFrame] = {}
    for test in (test for test in tests if test.kind is tests[0].kind):
        for horizon, rows in test.table().assign(source=test.source).groupby("horizon", sort=False):
            found.setdefault(horizon, rows)
    return pd.concat(found.values(), ignore_index=True)
