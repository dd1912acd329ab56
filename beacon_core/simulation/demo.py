"""The shipped demo: a few weeks of simulated traffic, and the moment at which it opens."""

import pandas as pd

from beacon_core import paths
from beacon_core.readers.load import Loaded
from beacon_core.readers.notes import FileNote, FileStatus
from beacon_core.schema import sort_messages
from beacon_core.simulation.traffic import EVENTS_A_DAY, simulate_messages
from beacon_core.words import counted

DEMO_EVENTS, DEMO_SEED = 1050, 59  # a seed that has red events open at the clock
# The demo alone holds too few high-risk events to grade a model on.
PAST_DAYS, PAST_SEED = 182, 60
DEMO_START = pd.Timestamp("2025-06-01", tz="UTC")
DEMO_CLOCK = pd.Timestamp("2025-06-12 08:00", tz="UTC")


def demo_traffic() -> Loaded:
    messages = pd.read_parquet(paths.DEMO_TRAFFIC)
    note = FileNote(paths.DEMO_TRAFFIC.name, FileStatus.READ, counted(len(messages), "message"))
    return Loaded(sort_messages(messages), notes=(note,))


def traffic_before_the_demo() -> pd.DataFrame:
    start = DEMO_START - pd.Timedelta(days=PAST_DAYS)
    return simulate_messages(PAST_DAYS * EVENTS_A_DAY, seed=PAST_SEED, start=start)
