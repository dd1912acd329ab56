"""What a study or backtest found, and its files in a bundle."""

import gzip
import io
import json
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy.special import expit

from beacon_core.model.bundle import Bundle

Record = TypeVar("Record")
METHOD_WORDS = {
    "ensemble": "Model",
    "served": "Served order",
    "single": "One LightGBM",
    "ablation": "Model without current risk",
    "risk": "Current risk",
    "uncertainty": "Uncertainty",
    "random": "Random",
    "raw": "Model before calibration",
    "risk_sigmoid": "Current risk, calibrated",
    "base_rate": "Base rate",
    "always_no": "Always no",
}
_RESULTS, _SCORES = "evidence.json.gz", "scores.parquet"


@dataclass(frozen=True, eq=False)
class Evidence:
    """`kind` is "study" (repeated splits) or "backtest" (a fixed model, as one split).

    horizons: horizon, events, positives, seen (in the model's training), reason and remedy (empty if supported);
        in a backtest also withheld (outside what the model was trained for).
    per_split: horizon, split, method, metric, value.
    gains: horizon, method, metric, mean, low, high: the paired difference from current risk, with its 95% interval.
    sigmoids: horizon, split, slope, intercept, their assumed_rate, risk_slope, risk_intercept, base_rate.
    scores: horizon, split, event (a number without meaning), label, and a score for each method.
    """

    kind: str
    threshold: float
    simulated: bool
    leaky: bool
    splits: int
    horizons: pd.DataFrame
    per_split: pd.DataFrame
    gains: pd.DataFrame
    sigmoids: pd.DataFrame
    scores: pd.DataFrame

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
    floats = evidence.scores.select_dtypes("float32").columns.drop("risk").tolist()
    for kept in pd.unique(evidence.scores["split"])[::-1]:
        buffer = io.BytesIO()
        evidence.scores[evidence.scores["split"] <= kept].to_parquet(
            buffer,
            index=False,
            compression="zstd",
            compression_level=12,
            use_dictionary=["horizon", "split", "risk"],
            column_encoding=dict.fromkeys(floats, "BYTE_STREAM_SPLIT") | {"event": "DELTA_BINARY_PACKED"},
        )
        if len(results) + buffer.tell() <= room_bytes:
            break
    return {_RESULTS: results, _SCORES: buffer.getvalue()}


def read_evidence(bundle: Bundle) -> Evidence | None:
    if _RESULTS not in bundle.files:
        return None
    evidence = from_json(Evidence, gzip.decompress(bundle.files[_RESULTS]))
    return replace(evidence, scores=pd.read_parquet(io.BytesIO(bundle.files[_SCORES])))
