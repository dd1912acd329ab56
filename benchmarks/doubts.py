"""How often a red is "not cleared", on real and simulated series: `python -m benchmarks.doubts`."""

from collections import Counter

import numpy as np
import pandas as pd

from beacon_core import api
from beacon_core.events.governing import GoverningTimeline
from beacon_core.events.pc_3d import with_3d_pc
from beacon_core.events.validation import QualityFlag
from beacon_core.simulation.traffic import simulate_messages
from benchmarks.timing import REFERENCE

REAL = {
    "NASA's Hubble series": "nasa_series/hubble.csv.gz",
    "NASA's ICESat-2 series": "nasa_series/icesat2.csv.gz",
    "NASA's real messages": "cdm/nasa_real",
    "ESA's extract": "esa/test_data.csv.gz",
    "Public summaries": "public/cdm_public_history.csv.gz",
}


def describe(messages: pd.DataFrame) -> str:
    """Replay every event a message at a time, and count the reds and greens that were ever in doubt."""
    everything, reasons, doubted, unknown = GoverningTimeline(messages), Counter[str](), set(), set()
    place = pd.Series(everything.written_s).groupby(everything.event).rank(method="dense").to_numpy()
    for count in range(1, int(place.max()) + 1):
        found = everything.limited_to(place <= count).governing_pc(place <= count)
        event, is_red = everything.event[found.rows], found.risk >= everything.red_risk[found.rows]
        for at in np.flatnonzero(is_red & (found.quality_flag != QualityFlag.NONE)):
            reasons[QualityFlag(found.quality_flag[at]).name] += event[at] not in doubted
            doubted.add(event[at])
        unknown |= set(
            event[np.isnan(found.risk) & ~np.isin(found.quality_flag, [QualityFlag.NO_PC, QualityFlag.PLACEHOLDER])]
        )
    reds = len(np.unique(everything.event[everything.is_red]))
    return (
        f"{everything.event_count:,} events, {reds:,} ever red, {len(doubted):,} ever not cleared {dict(+reasons)}; "
        f"{len(unknown):,} with a green that was ever in doubt, placeholders aside"
    )


if __name__ == "__main__":
    for name, path in REAL.items():
        print(f"{name}: {describe(api.read_messages(REFERENCE / path))}")
    print(f"Simulated traffic: {describe(with_3d_pc(simulate_messages(20_000, seed=2)))}")
