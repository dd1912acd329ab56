"""Read, write and describe model bundles.

A bundle is a folder of plain files: the trained model, its card, any stored evidence, and a manifest of their hashes.
`read_bundle` checks the files and parses the card. `load_model` then builds the model, which is the slow step.
"""

import gzip
import hashlib
import io
import json
import re
import shutil
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from beacon_core import paths
from beacon_core.errors import BeaconError
from beacon_core.model.calibration import Sigmoid
from beacon_core.model.curves import BaselineCurve
from beacon_core.model.domain import Domain
from beacon_core.model.ensemble import MEMBERS, Ensemble, lightgbm
from beacon_core.model.features import FEATURES, sum_clipped_copies
from beacon_core.model.order import Floors
from beacon_core.model.predictor import ExceedanceModel, Predictor
from beacon_core.model.target import PredictionTarget

FORMAT_VERSION = 4
MAX_BYTES = 8_000_000
REAL_MODEL, SIMULATED_MODEL, PUBLIC_MODEL = "esa", "simulated", "public"
_MANIFEST = "manifest.json"
# Per-node training statistics are a third of a model's text, and neither scoring nor explaining reads them.
_UNUSED_LINES = re.compile(r"^(tree_sizes|split_gain|leaf_weight|internal_value|internal_weight)=.*\n", re.M)


@dataclass(frozen=True)
class Card:
    """What a model was trained on, and what it assumes. The field names are the keys of card.json.

    `training_rate` is the share of positives in training, and `base_rate` the share that is assumed in use. With
    several sources, both are of the first, and `data_sets` has each source's name, events and positives. `leaky` means
    that stale labels were kept. `steps` is the exceedance model. Bundle formats 1 and 2 lack the fields that have a
    default.
    """

    description: str
    sources: list[str]
    simulated: bool
    leaky: bool
    seed: int
    threshold: float
    base_rate: float
    training_rate: float
    messages: int
    events: int
    high_risk_events: int
    events_left_out: int
    importance: dict[str, float]
    domain: Domain
    sigmoid: Sigmoid
    data_sets: list[tuple[str, int, int]] = field(default_factory=list)
    floors: Floors = field(default_factory=list)
    steps: ExceedanceModel = field(default_factory=list)

    def predictor(self, ensemble: Ensemble) -> Predictor:
        return Predictor(
            ensemble, self.sigmoid, self.domain, self.training_rate, self.threshold, self.steps, self.floors
        )

    @property
    def target(self) -> PredictionTarget:
        return self.domain.question

    @property
    def chance_of(self) -> str:
        return self.target.chance_of(self.threshold)


@dataclass(frozen=True, eq=False)
class Bundle:
    """A bundle's files, already checked against their hashes."""

    name: str
    digest: str
    card: Card
    files: dict[str, bytes]

    @property
    def version(self) -> str:
        return f"{self.name}@{self.digest[:8]}"


@dataclass(frozen=True, eq=False)
class Model:
    """A loaded bundle, ready to score events."""

    name: str
    version: str
    card: Card
    predictor: Predictor

    @property
    def target(self) -> PredictionTarget:
        return self.card.target


def model_files(card: Card, ensemble: Ensemble) -> dict[str, bytes]:
    """Return the contents of the files that store a model, by file name."""
    members = [_UNUSED_LINES.sub("", member.model_to_string()) for member in ensemble.members]
    seen = np.empty(len(ensemble.keys), dtype=[("key", "<u8"), ("members", "<u4")])
    seen["key"] = ensemble.keys
    seen["members"] = ensemble.in_bag @ (1 << np.arange(len(members)))  # one bit for each member
    stored = {
        "features": ensemble.features,
        "members": members,
        "reach": ensemble.nearest_days,
        "starts": [asdict(curve) for curve in ensemble.baseline_curves],
        "last_day": [asdict(curve) for curve in ensemble.last_day_curves],
    }
    buffer = io.BytesIO()
    np.save(buffer, seen, allow_pickle=False)
    return {
        "card.json": json.dumps(asdict(card), indent=1).encode(),
        "members.json.gz": gzip.compress(json.dumps(stored).encode(), mtime=0),
        "seen.npy.gz": gzip.compress(buffer.getvalue(), mtime=0),
    }


def check_destination(folder: Path) -> None:
    """Raise BeaconError unless the folder is new, is empty, or holds only an earlier bundle."""
    if not folder.exists():
        return
    own = {_MANIFEST, *_stored_hashes(folder)} if (folder / _MANIFEST).is_file() else set()
    if not folder.is_dir() or any(path.name not in own for path in folder.iterdir()):
        raise BeaconError(f"{folder} exists and holds more than a model bundle. Choose a new or empty folder.")


def write_bundle(folder: Path, files: dict[str, bytes]) -> None:
    """Write the files and their manifest as a bundle, replacing any earlier one.

    They go to a temporary folder that is then renamed, so a reader never finds a mix of old and new files.
    """
    check_destination(folder)
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in sorted(files.items())}
    files = files | {_MANIFEST: json.dumps({"format_version": FORMAT_VERSION, "files": hashes}, indent=1).encode()}
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    work = Path(tempfile.mkdtemp(prefix=".writing-", dir=folder.parent))
    new, old = work / "new", work / "old"
    try:
        new.mkdir()
        for name, content in files.items():
            (new / name).write_bytes(content)
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
        shutil.rmtree(work)


def available_bundles() -> dict[str, Path]:
    """Return the folders of the shipped and saved bundles by name, damaged or not. A shipped one wins a name clash."""
    found: dict[str, Path] = {}
    for root in (paths.SHIPPED_MODELS, paths.saved_models()):
        for file in sorted([*root.glob(f"*/{_MANIFEST}"), *root.glob("*/card.json")]):
            found.setdefault(file.parent.name, file.parent)
    return found


def find_bundle(name: str | Path) -> Path:
    """Return a bundle's folder, given its name or its path."""
    known = available_bundles()
    if isinstance(name, str) and name in known:
        return known[name]
    if not Path(name).is_dir():
        raise BeaconError(f"There is no model '{name}'. Give a bundle's folder, or one of: {', '.join(known)}.")
    return Path(name)


def read_bundle(folder: Path) -> Bundle:
    """Read a bundle and check each file against its hash, because LightGBM aborts the process on a damaged model."""
    hashes = _stored_hashes(folder)
    files = {}
    for name in {*hashes, "card.json", "members.json.gz", "seen.npy.gz"}:
        if Path(name).name != name or not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
        files[name] = (folder / name).read_bytes()
        if hashlib.sha256(files[name]).hexdigest() != hashes.get(name):
            raise _damaged(folder, f"{name} does not match its hash")
    fields = json.loads(files["card.json"])
    target = PredictionTarget(fields["domain"].pop("question", PredictionTarget.FINAL_RISK))  # format 1 has no other
    fields["domain"] = Domain(**fields["domain"], question=target)
    fields["sigmoid"] = Sigmoid(**fields["sigmoid"])
    digest = hashlib.sha256(json.dumps(hashes).encode()).hexdigest()
    return Bundle(folder.resolve().name, digest, Card(**fields), files)


def load_model(bundle: Bundle) -> Model:
    stored = json.loads(gzip.decompress(bundle.files["members.json.gz"]))
    members = [lightgbm().Booster(model_str=text) for text in stored["members"]]
    seen = np.load(io.BytesIO(gzip.decompress(bundle.files["seen.npy.gz"])), allow_pickle=False)
    in_bag = (seen["members"][:, None] >> np.arange(len(members))) & 1 == 1
    curves = [[BaselineCurve(**fields) for fields in stored.get(name, [])] for name in ("starts", "last_day")]
    ensemble = Ensemble(stored["features"], members, seen["key"].copy(), in_bag, stored.get("reach", {}), *curves)
    return Model(bundle.name, bundle.version, bundle.card, bundle.card.predictor(ensemble))


def _stored_hashes(folder: Path) -> dict[str, str]:
    """Return each file's SHA-256 from the manifest. Raise BeaconError if that is unreadable or of a newer format."""
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        version = int(manifest["format_version"])
        if version <= FORMAT_VERSION:
            return dict(manifest["files"].items())
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise _damaged(folder, f"{_MANIFEST} is missing or unreadable") from error
    raise BeaconError(f"The model in {folder} has format {version}, from a newer BEACON. Upgrade to open it.")


def _damaged(folder: Path, cause: str) -> BeaconError:
    return BeaconError(f"The model bundle in {folder} is damaged: {cause}. Restore it from a copy, or train it again.")


def card_table(bundle: Bundle) -> pd.DataFrame:
    """Return a bundle's card as a table of text, with the columns Item and Value."""
    card, domain = bundle.card, bundle.card.domain
    kind = "simulated" if card.simulated else "real"
    positives = f"{card.high_risk_events:,} {card.target.positive}"
    floored = [str(day) for day, floor in enumerate(card.floors) if floor is not None]
    rows = {
        "Data": f"{', '.join(card.sources) or 'the workspace'} ({kind})",
        "Trained on": f"{card.events:,} events, {positives} ({card.high_risk_events / card.events:.2%})",
        **{
            f"From {name}": f"{events:,} events, {high:,} {card.target.positive}"
            for name, events, high in card.data_sets
        },
        "Left out": f"{card.events_left_out:,} events, unresolved or without a snapshot",
        "Gives the chance of": card.chance_of,
        "Chance of ending red": "given" if card.steps else "not given",
        "Floor": f"on days {', '.join(floored)} before TCA" if floored else "none",
        "For": card.target.data,
        "Base rate assumed": f"{card.base_rate:.2%}",
        "Lead times": f"{domain.nearest_days:g} to {domain.furthest_days:g} days before TCA",
        "Slowest encounter": "not known" if domain.slowest_m_s is None else f"{domain.slowest_m_s:,.0f} m/s",
        "Highest perigee": "not known" if domain.highest_km is None else f"{domain.highest_km:,.0f} km",
        "Ensemble": f"{MEMBERS} LightGBM members on {len(card.importance)} features, seed {card.seed}",
        "Stale labels": "kept in: leaky" if card.leaky else "left out",
        "Version": bundle.version,
    }
    return pd.DataFrame(rows.items(), columns=["Item", "Value"])


def importance_by_meaning(card: Card) -> pd.Series:
    """Return each feature's share of the total gain, largest first, indexed by the feature's description."""
    shares = sum_clipped_copies(pd.Series(card.importance, name="share")).sort_values(ascending=False)
    return shares.rename(lambda name: FEATURES[name].meaning).rename_axis("feature")
