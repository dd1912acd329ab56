"""The real time. No other module reads it, so that tests and replays can move the `Clock` that stands on it."""

import pandas as pd


def real_time() -> pd.Timestamp:
    return pd.Timestamp.now("UTC")
