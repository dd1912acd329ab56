"""Real traffic beside simulated: `python -m benchmarks.realism REFERENCE_DATA`.

ESA's extract stops at 2 days and holds only resolved events, of which 6.9% are high-risk. The simulated traffic is cut
and reweighted to match before anything is compared.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from beacon_core.desk.loading import Loaded, load
from beacon_core.events.timeline import Timeline
from beacon_core.model.labels import label_events
from beacon_core.schema import DEFAULT_THRESHOLD, RISK_FLOOR
from beacon_core.simulation.traffic import simulate_messages


def describe(loaded: Loaded, rate: float | None = None) -> dict[str, float]:
    labels = label_events(loaded.messages, loaded.outcomes, DEFAULT_THRESHOLD)
    timeline = Timeline(loaded.messages)
    high = (labels["high_risk"] == 1).to_numpy()
    kept = labels["resolved"].to_numpy()[timeline.event] & (timeline.days >= 2)
    events = np.unique(timeline.event[kept])
    own = high[events].mean()
    weight = np.where(high, (rate or own) / own, (1 - (rate or own)) / (1 - own))
    by_message = weight[timeline.event[kept]]

    found = {
        "High-risk share, before reweighting": own,
        "Messages an event": by_message.sum() / weight[events].sum(),
        "Share of messages at the risk floor": np.average(timeline.risk[kept] == RISK_FLOOR, weights=by_message),
    }
    for name, values in (("Miss distance, m", loaded.messages["miss_distance"].to_numpy()), ("Risk", timeline.risk)):
        for level in (0.1, 0.5, 0.9) if name != "Risk" else (0.5, 0.75, 0.9, 0.99):
            found[f"{name}, {level:.0%} quantile"] = np.quantile(
                values[kept], level, weights=by_message, method="inverted_cdf"
            )
    for horizon in ("2", "3", "early"):
        rows = timeline.snapshots(horizon, kept)
        event, risk = timeline.event[rows], timeline.risk[rows]
        if horizon == "2":
            was_high = event[risk >= DEFAULT_THRESHOLD]
            found["High at 2 days and stays high"] = np.average(high[was_high], weights=weight[was_high])
        found[f"Current risk's average precision, {horizon}"] = average_precision_score(
            high[event], risk, sample_weight=weight[event]
        )
    return found


def compare(reference: Path, events: int = 13_000) -> pd.DataFrame:
    real = describe(load([reference / "esa" / "test_data.csv.gz", reference / "esa" / "test_data_private.csv"]))
    simulated = describe(Loaded(simulate_messages(events, seed=1)), real["High-risk share, before reweighting"])
    return pd.DataFrame({"real": real, "simulated": simulated})


if __name__ == "__main__":
    print(compare(Path(sys.argv[1])).round(3).to_string())
