"""Rebuild the files in data/. `make data` runs this."""

import shutil

import numpy as np
import pandas as pd
from scipy.integrate import lebedev_rule

from beacon_core import paths
from beacon_core.encounter.probability_3d import SPHERES
from beacon_core.evaluation.evidence import to_json
from beacon_core.events.assembly import assemble
from beacon_core.events.fleet import apply_fleet
from beacon_core.events.pc_3d import with_3d_pc
from beacon_core.leakage.audit import run_audit
from beacon_core.readers.cdm.messages import messages_from_fields
from beacon_core.simulation import video
from beacon_core.simulation.demo import demo_fields, to_kvn
from beacon_core.simulation.traffic import round_significant, simulate_fields, simulate_messages

EXAMPLE_SEED, EXAMPLE_EVENTS, EXAMPLE_MESSAGES = 3, 300, 6


def write_demo_traffic() -> None:
    messages = with_3d_pc(apply_fleet(assemble(messages_from_fields(demo_fields())))).dropna(axis=1, how="all")
    # Full precision would take three times the room.
    rounded = messages.select_dtypes("float").columns.drop(
        ["time_to_tca", "risk", "computed_pc", "miss_distance", "radius", "radius_3d"]
    )
    messages[rounded] = round_significant(messages[rounded].to_numpy(), 5)
    messages.to_parquet(paths.DEMO_TRAFFIC, index=False, compression="zstd", compression_level=19, use_dictionary=False)


def write_examples() -> None:
    """The first messages of the two events with the highest risk, and of one ordinary one."""
    fields = simulate_fields(EXAMPLE_EVENTS, seed=EXAMPLE_SEED)
    first = simulate_messages(EXAMPLE_EVENTS, seed=EXAMPLE_SEED).groupby("event_id").head(EXAMPLE_MESSAGES)
    ranked = first.groupby("event_id")["risk"].last().sort_values(ascending=False).index
    shutil.rmtree(paths.EXAMPLE_MESSAGES, ignore_errors=True)
    paths.EXAMPLE_MESSAGES.mkdir(parents=True)
    for event_id in pd.Index([*ranked[:2], ranked[len(ranked) // 3]]):
        texts = to_kvn(fields[fields["CONJUNCTION_ID"] == event_id].head(EXAMPLE_MESSAGES))
        (paths.EXAMPLE_MESSAGES / f"simulated_{event_id}.kvn").write_bytes("\n".join(texts).encode())


def write_video_audit() -> None:
    audit = run_audit(video.simulate_video_tracks(), label=video.LABEL, group=video.GROUP, jobs=-1)
    paths.EXAMPLE_AUDIT.write_bytes(to_json(audit))


def write_sphere_rules() -> None:
    np.savez_compressed(
        paths.SPHERE_RULES, allow_pickle=False, **{str(order): np.vstack(lebedev_rule(order)) for order in SPHERES}
    )


if __name__ == "__main__":
    write_sphere_rules()
    write_demo_traffic()
    write_examples()
    write_video_audit()
