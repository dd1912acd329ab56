"""KVN files through to the message table on one core, and batched Pc, against kessler-toolkit."""

import logging
import os
from pathlib import Path
from typing import Any

from beacon_core.events.geometry import covariance_of, relative_state
from benchmarks.timing import REFERENCE, report, seconds

COPIES = 300


def run(folder: Path) -> None:
    from kessler_toolkit.cdm_parser import parse_cdm_kvn
    from kessler_toolkit.collision_probability import compute_pc

    from beacon_core.encounter.geometry import project
    from beacon_core.encounter.probability_2d import collision_probability
    from beacon_core.service.loading import load

    # NASA's real messages, one a file, under new ids so that none is a repeat.
    for index, path in enumerate(sorted((REFERENCE / "cdm" / "nasa_real").iterdir())):
        text = path.read_text()
        for copy in range(COPIES):
            (folder / f"{index}-{copy}.cdm").write_text(text.replace("= 0000", f"= {copy + 1}"))
    files = sorted(folder.glob("*.cdm"))
    logging.disable()  # kessler-toolkit logs a warning for many of these
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})

    def their_pc(cdm: Any) -> object:
        state = {"r_rel_m": cdm.rel_position_rtn_m, "v_rel_ms": cdm.rel_velocity_rtn_ms}
        return compute_pc(
            miss_m=cdm.miss_distance_m, hbr_m=10, cov1_m2=cdm.sat1.cov_rtn_m2, cov2_m2=cdm.sat2.cov_rtn_m2, **state
        )

    sample = files[::30]
    messages = load([folder]).messages
    assert len(messages) == messages["computed_pc"].count() == len(files)
    # In turns, and the best of each, because a shared machine changes its pace from second to second.
    readers = (lambda: load([folder]), lambda: [their_pc(parse_cdm_kvn(path.read_text())) for path in sample])
    turns = [[seconds(reader, 1) for reader in readers] for _ in range(7)]
    ours, theirs = map(min, zip(*turns, strict=True))
    report("KVN to table with Pc", len(files) / ours, len(sample) / theirs, "a second")

    parsed = [parse_cdm_kvn(path.read_text()) for path in sample]
    position, velocity, _ = relative_state(messages)
    covariance = (covariance_of(messages, "t") + covariance_of(messages, "c"))[:, :3, :3]
    ours = seconds(lambda: collision_probability(project(position, velocity, covariance), 10.0))
    report("Pc alone", len(files) / ours, len(sample) / seconds(lambda: list(map(their_pc, parsed)), 3), "a second")
    os.sched_setaffinity(0, cores)
