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
from beacon_core.model.order import Limits
from beacon_core.model.question import Question

Record = TypeVar("Record")


class EvidenceKind(StrEnum):
    """Repeated splits by event; one split by time; one source kept out of training; or a fixed model on new events."""

    STUDY = "study"
    FORWARD = "forward"
    LEFT_OUT = "left out"
    BACKTEST = "backtest"


_FILES = {
    EvidenceKind.STUDY: ("evidence{}.json.gz", "scores{}.parquet"),
    EvidenceKind.FORWARD: ("forward{}.json.gz", "forward_scores{}.parquet"),
    EvidenceKind.LEFT_OUT: ("left_out{}.json.gz", "left_out_scores{}.parquet"),
}
_TEST_WORDS = {
    EvidenceKind.STUDY: "Splits by event",
    EvidenceKind.FORWARD: "Forward in time",
    EvidenceKind.LEFT_OUT: "Left out of training",
    EvidenceKind.BACKTEST: "Backtest",
}


@dataclass(frozen=True, eq=False)
class Evidence:
    """`tested` has the dates of a forward test's events. `source` names its data, where a model has several.

    horizons: horizon, events, positives, seen (in the model's training), reason and remedy (empty if supported);
        in a backtest also withheld (outside what the model was trained for).
    per_split: horizon, split, method, metric, value.
    gains: horizon, method, metric, mean, low, high: the paired difference from the `rule`, with its 95% interval.
    sigmoids: horizon, split, slope, intercept, their assumed_rate, risk_slope, risk_intercept, base_rate.
    scores: horizon, split, event and pair (numbers without meaning), label, each method's score, the queue's verdicts.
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
    question: Question = Question.FINAL_RISK
    tested: str = ""
    source: str = ""
    red_risk: float = Limits.red_risk

    @property
    def title(self) -> str:
        test = _TEST_WORDS[self.kind]
        return f"{self.source}, {test.lower()}" if self.source else test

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
    """Add the columns `probability`, `raw`, `risk_sigmoid` and `random`, the served chances, and the sigmoids'."""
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
    return with_served_chances(rows, probability.to_numpy())


def with_served_chances(rows: pd.DataFrame, probability: np.ndarray) -> pd.DataFrame:
    """Add `chance` and `red_chance`, which are NaN where the queue gives none."""
    chance = np.where(rows["withheld"], np.nan, probability)
    return rows.assign(chance=chance, red_chance=chance * rows["red_share"].to_numpy(dtype=float))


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


def _file_names(kind: EvidenceKind, source_number: int) -> list[str]:
    return [name.format(f"_{source_number}" if source_number else "") for name in _FILES[kind]]


def evidence_files(evidence: Evidence, source_number: int, room_bytes: int) -> dict[str, bytes]:
    """Summaries of every split, and the events' scores for as many splits as fit."""
    results = gzip.compress(to_json(replace(evidence, scores=pd.DataFrame())), mtime=0)
    results_name, scores_name = _file_names(evidence.kind, source_number)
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
            column_encoding=dict.fromkeys(floats, "BYTE_STREAM_SPLIT")
            | dict.fromkeys(("event", "pair"), "DELTA_BINARY_PACKED"),
        )
        if len(results) + buffer.tell() <= room_bytes:
            break
    return {results_name: results, scores_name: buffer.getvalue()}


def read_evidence(bundle: Bundle, kind: EvidenceKind = EvidenceKind.STUDY, source_number: int = 0) -> Evidence | None:
    results_name, scores_name = _file_names(kind, source_number)
    if results_name not in bundle.files:
        return None
    stored = from_json(Evidence, gzip.decompress(bundle.files[results_name]))
    scores = pd.read_parquet(io.BytesIO(bundle.files[scores_name]))
    return replace(stored, kind=kind, question=Question(stored.question), scores=scores)


def read_all_evidence(bundle: Bundle) -> list[Evidence]:
    """Return every test that is stored with a model, by source."""
    numbers = range(max(len(bundle.card.data_sets), 1))
    return list(filter(None, (read_evidence(bundle, kind, number) for number in numbers for kind in _FILES)))


def table_of_tests(tests: list[Evidence]) -> pd.DataFrame:
    """Return `Evidence.table` with a `source`. Each horizon is from the first test of the first kind that has it."""
    found: dict[str, pd.DataFrame] = {}
    for test in (test for test in tests if test.kind is tests[0].kind):
        for horizon, rows in test.table().assign(source=test.source).groupby("horizon", sort=False):
            found.setdefault(horizon, rows)
    return pd.concat(found.values(), ignore_index=True)
