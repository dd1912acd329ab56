"""`beacon score` as a whole process, against one that only imports pandas and LightGBM and reads the file."""

import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from benchmarks.timing import BEACON, peak_gigabytes, report, seconds


def write_tables(small: Path, large: Path) -> str:
    """Simulated traffic in ESA's size and width, and ten copies of it under new ids."""
    import pandas as pd

    from beacon_core.simulation.traffic import round_significant, simulate_messages

    messages = simulate_messages(13_000, seed=3).sample(160_000, random_state=0).sort_index()
    table = messages.select_dtypes("number").dropna(axis=1, how="all")
    table = table.drop(columns=[name for name in table if name.startswith("plane_")] + ["computed_pc", "radius"])
    table[:] = round_significant(table.to_numpy(), 12)
    header, *rows = table.to_csv(index=False).splitlines()
    ids = pd.factorize(messages["event_id"])[0]
    for path, copies in ((small, 1), (large, 10)):
        with path.open("w") as file:
            file.write(f"event_id,{header}\n")
            for copy in range(copies):
                file.writelines(f"{event + 13_000 * copy},{row}\n" for event, row in zip(ids, rows, strict=True))
    return f"{len(rows):,} messages, {ids.max() + 1:,} events, {table.shape[1] + 1} columns"


def run(folder: Path) -> None:
    small, large = folder / "small.csv", folder / "large.csv"
    # A child's peak memory starts at its parent's, so this process must stay small.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        shape = pool.submit(write_tables, small, large).result()
    # At 2 days nearly every event gets a probability; at its latest message, few would.
    score = [*BEACON, "score", "--horizon", "2"]

    def against_reading(file: Path) -> list[float]:
        commands = (
            [*score, str(file)],
            [sys.executable, "-c", f"import lightgbm, pandas; pandas.read_csv({str(file)!r})"],
        )
        in_turns = [[seconds(partial(peak_gigabytes, command), 1) for command in commands] for _ in range(5)]
        return list(map(statistics.median, zip(*in_turns, strict=True)))

    once, baseline = against_reading(small)
    report(f"Score {shape}", once, baseline)
    peaks = []
    report("Score ten times that", seconds(lambda: peaks.append(peak_gigabytes([*score, str(large)])), 1), once)
    print(f"Its peak memory: {peaks[0]:.2f} GB")

    full = folder / "simulated.csv"
    subprocess.run([*BEACON, "simulate", "--events", "13000", "--output", full], check=True)
    report("Score 13,000 simulated events, with states and covariances", *against_reading(full))
