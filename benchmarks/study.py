"""The full study on the real extract: the share of CPU time inside LightGBM, and two workers against one."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.timing import REFERENCE, report, seconds


def run(folder: Path) -> None:
    import lightgbm

    from beacon_core.model.labels import label_for
    from beacon_core.model.target import PredictionTarget
    from beacon_core.schema import DEFAULT_THRESHOLD
    from beacon_core.service.loading import load
    from beacon_core.service.training import TrainingOptions, train

    loaded = load([REFERENCE / "esa" / "test_data.csv.gz", REFERENCE / "esa" / "test_data_private.csv"])
    labelled, inside = label_for(PredictionTarget.FINAL_RISK, loaded.messages, loaded.outcomes, DEFAULT_THRESHOLD), []

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any, **options: Any) -> Any:
            start = time.process_time()
            result = function(*arguments, **options)
            inside.append(time.process_time() - start)
            return result

        return wrapper

    start = time.process_time()
    with (
        patch("lightgbm.train", timed(lightgbm.train)),
        patch("lightgbm.Booster.predict", timed(lightgbm.Booster.predict)),
    ):
        one = seconds(lambda: train(labelled, [], folder / "one", TrainingOptions(), jobs=1), 1)
    report("CPU time in LightGBM's train and predict, of all", sum(inside), time.process_time() - start)
    report(
        "One worker against two",
        one,
        seconds(lambda: train(labelled, [], folder / "two", TrainingOptions(), jobs=2), 1),
    )
