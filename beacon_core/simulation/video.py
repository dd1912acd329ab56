"""A simulated table from another field: object crops from drone video, in tracks of near-duplicates."""

import numpy as np
import pandas as pd

LABEL, GROUP = "class", "track_id"
FRAMES = 146
# class: share of crops, and the look-alike family that it belongs to
CLASSES = {
    "car": (0.42, 0),
    "van": (0.08, 0),
    "truck": (0.05, 0),
    "bus": (0.03, 0),
    "person": (0.33, 1),
    "motorcycle": (0.08, 1),
    "bicycle": (0.01, 1),
}
_CROPS, _MEAN_TRACK, _FEATURES = 8900, 36, 16


def simulate_video_tracks(seed: int = 0) -> pd.DataFrame:
    """Return one row for each crop. Objects of one class differ far more than the frames of one object do."""
    random = np.random.default_rng(seed)
    families = random.normal(0, 1.2, (2, _FEATURES))
    tracks: list[pd.DataFrame] = []
    for name, (share, family) in CLASSES.items():
        class_mean = families[family] + random.normal(0, 0.35, _FEATURES)
        count = max(3, round(share * _CROPS / _MEAN_TRACK))
        lengths = random.multinomial(round(share * _CROPS), random.dirichlet(np.full(count, 3)))
        for length in np.clip(lengths, 2, FRAMES):
            object_mean = class_mean + random.normal(0, 1, _FEATURES)
            noise = random.normal(0, 0.3, (length, _FEATURES))
            drift = random.normal(0, 0.04, (length, _FEATURES)).cumsum(axis=0)
            crops = object_mean + noise + drift
            frame = random.integers(FRAMES - length + 1) + np.arange(length)
            table = pd.DataFrame(crops.round(3)).add_prefix("feature_")
            tracks.append(table.assign(**{"frame": frame, LABEL: name, GROUP: f"simulated-{len(tracks):03d}"}))
    return pd.concat(tracks).sort_values(["frame", GROUP], ignore_index=True)
