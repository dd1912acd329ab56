"""Real traffic beside simulated: `python -m benchmarks.realism REFERENCE_DATA`.

ESA's extract stops at 2 days and holds only resolved events, of which 6.9% are high-risk. The simulated traffic is cut
and reweighted to match before anything is compared.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from beacon_core.events.timeline import Timeline
from beacon_core.model.labels import label_events
from beacon_core.schema import DEFAULT_THRESHOLD, RED_PC, RISK_FLOOR
from beacon_core.service.loading import LoadedFiles, load
from beacon_core.simulation.traffic import simulate_messages


def describe(loaded: LoadedFiles, rate: float | None = None) -> dict[str, float]:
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
        rows = timeline.snapshot_rows(horizon, kept)
        event, risk = timeline.event[rows], timeline.risk[rows]
        if horizon == "2":
            was_high = event[risk >= DEFAULT_THRESHOLD]
            found["High at 2 days and stays high"] = np.average(high[was_high], weights=weight[was_high])
        found[f"PR-AUC of the Pc, {horizon}"] = average_precision_score(high[event], risk, sample_weight=weight[event])
    return found


def how_reds_fall(loaded: LoadedFiles) -> dict[str, str]:
    """Of the reds that have another message in time, how many are still red a day later, and how many end red."""
    timeline, found = Timeline(loaded.messages), {}
    final_risk = label_events(loaded.messages, loaded.outcomes, DEFAULT_THRESHOLD).query("resolved")["final_risk"]
    rows = {day: timeline.snapshot_rows(str(day), timeline.usable) for day in (1, 2, 3)}
    row_of = {day: pd.Series(at, index=timeline.event[at]) for day, at in rows.items()}
    reds = {day: at[timeline.risk[at] >= np.log10(RED_PC)] for day, at in row_of.items()}
    for day in (3, 2):
        later = row_of[day - 1][reds[day].index]
        found[f"Red at {day} days, and a day later"] = timeline.risk[later[later != reds[day]]]
    found["Red at 2 days, and ends red"] = final_risk.reindex(reds[2].index).dropna().to_numpy()
    return {name: f"{(risk >= np.log10(RED_PC)).sum()} of {len(risk)}" for name, risk in found.items()}


def compare(reference: Path, events: int = 13_000) -> pd.DataFrame:
    real = describe(load([reference / "esa" / "test_data.csv.gz", reference / "esa" / "test_data_private.csv"]))
    simulated = describe(LoadedFiles(simulate_messages(events, seed=1)), real["High-risk share, before reweighting"])
    return pd.DataFrame({"real": real, "simulated": simulated})


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    print(compare(folder).round(3).to_string())
    sources = {
        "ESA": load([folder / "esa" / "test_data.csv.gz", folder / "esa" / "test_data_private.csv"]),
        "Hubble": load([folder / "nasa_series" / "hubble.csv.gz"]),
        "simulated": LoadedFiles(simulate_messages(40_000, seed=2)),
    }
    print(pd.DataFrame({name: how_reds_fall(loaded) for name, loaded in sources.items()}).to_string())
