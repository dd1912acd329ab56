"""What a study or backtest found, and its files in a bundle."""

import gzip
import io
import json
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy.special import expit

from beacon_core.evaluation.methods import calibrated, simple_rules
from beacon_core.model.bundle import Bundle
from beacon_core.model.question import Question

Record = TypeVar("Record")


class EvidenceKind(StrEnum):
    """Repeated splits by event; one split into earlier and later events; or a fixed model on other events."""

    STUDY = "study"
    FORWARD = "forward"
    BACKTEST = "backtest"


_FILES = {
    EvidenceKind.STUDY: ("evidence.json.gz", "scores.parquet"),
    EvidenceKind.FORWARD: ("forward.json.gz", "forward_scores.parquet"),
}


@dataclass(frozen=True, eq=False)
class Evidence:
    """`tested` has the dates of a forward test's events.

    horizons: horizon, events, positives, seen (in the model's training), reason and remedy (empty if supported);
        in a backtest also withheld (outside what the model was trained for).
    per_split: horizon, split, method, metric, value.
    gains: horizon, method, metric, mean, low, high: the paired difference from the `rule`, with its 95% interval.
    sigmoids: horizon, split, slope, intercept, their assumed_rate, risk_slope, risk_intercept, base_rate.
    scores: horizon, split, event (a number without meaning), label, and a score for each method.
    """

    kind: EvidenceKind
    threshold: float
    simulated: bool
    leaky: bool
    splits: int
    horizons: pd.DataFrame
    per_split: pd.DataFrame
    gains: pd.DataFrame
    sigmoids: pd.DataFrame
    scores: pd.DataFrame
    question: Question = Question.FINAL_RISK
    tested: str = ""

    @property
    def rule(self) -> str:
        """The best simple rule."""
        return simple_rules(self.question)[0]

    @property
    def is_of_first_release(self) -> bool:
        """Bundle format 1 measured an order that is no longer served, and calibrated its baseline by a sigmoid."""
        return calibrated(self.rule) not in self.scores

    @property
    def headline(self) -> str:
        """The ranking that the analyst gets, where that was measured."""
        return "ensemble" if self.is_of_first_release else "served"

    @property
    def calibrated_rule(self) -> str:
        return "risk_sigmoid" if self.is_of_first_release else calibrated(self.rule)

    def supported(self) -> list[str]:
        return self.horizons["horizon"][self.horizons["reason"] == ""].tolist()

    def counts(self, horizon: str) -> pd.Series:
        return self.horizons.set_index("horizon").loc[horizon]

    def summary(self, horizon: str) -> pd.DataFrame:
        """Mean and sd over splits, indexed by method and metric."""
        values = self.per_split[self.per_split["horizon"] == horizon].groupby(["method", "metric"], sort=False)["value"]
        return pd.DataFrame({"mean": values.mean(), "sd": values.std()})

    def table(self) -> pd.DataFrame:
        """horizon, method, metric, mean, sd, and the horizon's positives."""
        table = pd.concat({horizon: self.summary(horizon) for horizon in self.supported()}, names=["horizon"])
        return table.drop(index="all", level="method").reset_index().merge(self.horizons[["horizon", "positives"]])

    def gain(self, horizon: str, metric: str, method: str = "ensemble") -> pd.Series:
        return self.gains.set_index(["horizon", "method", "metric"]).loc[(horizon, method, metric)]

    def scores_at(self, horizon: str) -> pd.DataFrame:
        return with_probabilities(self.scores[self.scores["horizon"] == horizon], self.sigmoids)


def with_probabilities(scores: pd.DataFrame, sigmoids: pd.DataFrame) -> pd.DataFrame:
    """Add the columns `probability`, `raw`, `risk_sigmoid` and `random`, and those of the split's sigmoids."""
    rows = scores.merge(sigmoids, on=["horizon", "split"])
    score = rows["ensemble"].astype(float)
    return rows.assign(
        probability=expit(rows["slope"] * score + rows["intercept"]),
        raw=expit(score),
        risk_sigmoid=expit(rows["risk_slope"] * rows["risk"].astype(float) + rows["risk_intercept"]),
        random=0.0,
    )


def to_json(record: Any) -> bytes:
    """A dataclass of plain values and DataFrames."""

    def plain(value: object) -> object:
        if not isinstance(value, pd.DataFrame):
            return value
        return {"table": value.astype(object).where(value.notna(), None).to_dict("list")}

    return json.dumps({field.name: plain(getattr(record, field.name)) for field in fields(record)}).encode()


def from_json(kind: type[Record], content: bytes) -> Record:
    def restored(value: Any) -> object:
        if not (isinstance(value, dict) and "table" in value):
            return value
        return pd.DataFrame(
            {name: [np.nan if v is None else v for v in cells] for name, cells in value["table"].items()}
        )

    return kind(**{name: restored(value) for name, value in json.loads(content).items()})


def evidence_files(evidence: Evidence, room_bytes: int) -> dict[str, bytes]:
    """Summaries of every split, and the events' scores for as many splits as fit."""
    results = gzip.compress(to_json(replace(evidence, scores=pd.DataFrame())), mtime=0)
    results_name, scores_name = _FILES[evidence.kind]
    rules = [name for rule in simple_rules(evidence.question) for name in (rule, calibrated(rule))]
    floats = evidence.scores.select_dtypes("float32").columns.drop(rules).tolist()
    for kept in pd.unique(evidence.scores["split"])[::-1]:
        buffer = io.BytesIO()
        evidence.scores[evidence.scores["split"] <= kept].to_parquet(
            buffer,
            index=False,
            compression="zstd",
            compression_level=12,
            use_dictionary=["horizon", "split", *rules],
            column_encoding=dict.fromkeys(floats, "BYTE_STREAM_SPLIT") | {"event": "DELTA_BINARY_PACKED"},
        )
        if len(results) + buffer.tell() <= room_bytes:
            break
    return {results_name: results, scores_name: buffer.getvalue()}


def read_evidence(bundle: Bundle, kind: EvidenceKind = EvidenceKind.STUDY) -> Evidence | None:
    results_name, scores_name = _FILES[kind]
    if results_name not in bundle.files:
        return None
    stored = from_json(Evidence, gzip.decompress(bundle.files[results_name]))
    scores = pd.read_parquet(io.BytesIO(bundle.files[scores_name]))
    return replace(stored, kind=kind, question=Question(stored.question), scores=scores)
