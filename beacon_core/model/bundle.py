"""A bundle is a folder of plain, hashed files: a model, its card, and whatever evidence came with it."""

import gzip
import hashlib
import io
import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beacon_core import paths
from beacon_core.errors import BeaconError
from beacon_core.model.calibration import Sigmoid
from beacon_core.model.domain import Domain
from beacon_core.model.ensemble import Ensemble, lightgbm
from beacon_core.model.floor import Floors
from beacon_core.model.higher_limits import Steps
from beacon_core.model.predictor import Predictor
from beacon_core.model.question import PUBLISHED_FROM_RISK, Question
from beacon_core.model.start import Start
from beacon_core.schema import DEFAULT_THRESHOLD

FORMAT_VERSION = 3
MAX_BYTES = 8_000_000
REAL_MODEL, SIMULATED_MODEL, PUBLIC_MODEL = "esa", "simulated", "public"
_MANIFEST = "manifest.json"
# Per-node training statistics are a third of a model's text, and neither scoring nor explaining reads them.
_UNUSED_LINES = re.compile(r"^(tree_sizes|split_gain|leaf_weight|internal_value|internal_weight)=.*\n", re.M)


@dataclass(frozen=True)
class Card:
    """What a model was trained on, and what it assumes. The fields with a default came with bundle format 3.

    `data_sets` has the name, events and positives of each source of a model that has several. `training_rate` and
    `base_rate` are those of the first.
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
    steps: Steps = field(default_factory=list)

    def predictor(self, ensemble: Ensemble) -> Predictor:
        return Predictor(
            ensemble, self.sigmoid, self.domain, self.training_rate, self.threshold, self.steps, self.floors
        )

    @property
    def question(self) -> Question:
        return self.domain.question

    @property
    def chance_of(self) -> str:
        return self.question.chance_of(self.threshold)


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
    name: str
    version: str
    card: Card
    predictor: Predictor

    @property
    def question(self) -> Question:
        return self.card.question


def model_files(card: Card, ensemble: Ensemble) -> dict[str, bytes]:
    members = [_UNUSED_LINES.sub("", member.model_to_string()) for member in ensemble.members]
    seen = np.empty(len(ensemble.keys), dtype=[("key", "<u8"), ("members", "<u4")])
    seen["key"], seen["members"] = ensemble.keys, ensemble.saw @ (1 << np.arange(len(members)))
    stored: dict[str, Any] = {"features": ensemble.features, "members": members, "reach": ensemble.reach}
    stored |= {"starts": [asdict(start) for start in ensemble.starts]}
    buffer = io.BytesIO()
    np.save(buffer, seen, allow_pickle=False)
    return {
        "card.json": json.dumps(asdict(card), indent=1).encode(),
        "members.json.gz": gzip.compress(json.dumps(stored).encode(), mtime=0),
        "seen.npy.gz": gzip.compress(buffer.getvalue(), mtime=0),
    }


def check_destination(folder: Path) -> None:
    """Only an earlier bundle may be replaced."""
    if not folder.exists():
        return
    own = {_MANIFEST, *_manifest(folder)["files"]} if (folder / _MANIFEST).is_file() else set()
    if not folder.is_dir() or any(path.name not in own for path in folder.iterdir()):
        raise BeaconError(f"{folder} exists and holds more than a model bundle. Choose a new or empty folder.")


def write_bundle(folder: Path, files: dict[str, bytes]) -> None:
    """Write beside the destination and rename, so that a reader finds the old bundle or the new, never a mix."""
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
    """Return the shipped and saved bundles by name, damaged or not. A saved one never hides a shipped one."""
    found: dict[str, Path] = {}
    for root in (paths.SHIPPED_MODELS, paths.saved_models()):
        for file in sorted([*root.glob(f"*/{_MANIFEST}"), *root.glob("*/card.json")]):
            found.setdefault(file.parent.name, file.parent)
    return found


def find_bundle(name: str | Path) -> Path:
    known = available_bundles()
    if isinstance(name, str) and name in known:
        return known[name]
    if not Path(name).is_dir():
        raise BeaconError(f"There is no model '{name}'. Give a bundle's folder, or one of: {', '.join(known)}.")
    return Path(name)


def read_bundle(folder: Path) -> Bundle:
    """Every file is checked first, because LightGBM aborts the process on a damaged model."""
    hashes = _manifest(folder)["files"]
    files = {}
    for name in {*hashes, "card.json", "members.json.gz", "seen.npy.gz"}:
        if Path(name).name != name or not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
        files[name] = (folder / name).read_bytes()
        if hashlib.sha256(files[name]).hexdigest() != hashes.get(name):
            raise _damaged(folder, f"{name} does not match its hash")
    fields = json.loads(files["card.json"])
    question = Question(fields["domain"].pop("question", Question.FINAL_RISK))  # format 1 knew no other
    card = Card(
        **fields | {"domain": Domain(**fields["domain"], question=question), "sigmoid": Sigmoid(**fields["sigmoid"])}
    )
    return Bundle(folder.resolve().name, hashlib.sha256(json.dumps(hashes).encode()).hexdigest(), card, files)


def load_model(bundle: Bundle) -> Model:
    stored = json.loads(gzip.decompress(bundle.files["members.json.gz"]))
    members = [lightgbm().Booster(model_str=text) for text in stored["members"]]
    seen = np.load(io.BytesIO(gzip.decompress(bundle.files["seen.npy.gz"])), allow_pickle=False)
    saw = (seen["members"][:, None] >> np.arange(len(members))) & 1 == 1
    starts = [Start(**fields) for fields in stored.get("starts", [])]
    ensemble = Ensemble(stored["features"], members, seen["key"].copy(), saw, stored.get("reach", {}), starts)
    return Model(bundle.name, bundle.version, bundle.card, bundle.card.predictor(ensemble))


@cache
def stand_in(question: Question) -> Model:
    """Return a model without members. It gives no chances, so that the queue goes by Pc."""
    domain, sigmoid = Domain(0.0, np.inf, None, None, question), Sigmoid(1.0, 0.0)
    threshold = DEFAULT_THRESHOLD if question is Question.FINAL_RISK else PUBLISHED_FROM_RISK
    card = Card("", [], False, False, 0, threshold, 0.5, 0.5, 0, 0, 0, 0, {}, domain, sigmoid)
    ensemble = Ensemble([], [], np.empty(0, np.uint64), np.empty((0, 0), bool), {}, [])
    return Model("none", "none", card, card.predictor(ensemble))


def _manifest(folder: Path) -> dict:
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        version = int(manifest["format_version"])
        if version <= FORMAT_VERSION:
            return {"files": dict(manifest["files"].items())}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise _damaged(folder, f"{_MANIFEST} is missing or unreadable") from error
    raise BeaconError(f"The model in {folder} has format {version}, from a newer BEACON. Upgrade to open it.")


def _damaged(folder: Path, cause: str) -> BeaconError:
    return BeaconError(f"The model bundle in {folder} is damaged: {cause}. Restore it from a copy, or train it again.")


@dataclass(frozen=True)
class Models:
    """At most one for each question. An event that fits none falls to the first, which gives it no chance.

    Where there is no usable model, `failure` says why, and each is a stand-in that gives no chances. `for_simulated`
    takes the simulated events of mixed traffic, so that no event's model depends on which others there are.
    """

    each: tuple[Model, ...]
    failure: str = ""
    for_simulated: Model | None = None

    def __iter__(self) -> Iterator[Model]:
        return iter(self.each if self.for_simulated is None else (*self.each, self.for_simulated))

    def __len__(self) -> int:
        return len(self.each) + (self.for_simulated is not None)

    def answering(self, question: str, simulated: bool = False) -> Model:
        if simulated and self.for_simulated is not None and question == Question.FINAL_RISK:
            return self.for_simulated
        return next((model for model in self.each if model.question == question), self.each[0])

    def of_event(self, event: Mapping[str, Any]) -> Model:
        """Return the model of a row of the queue."""
        return self.answering(event["question"], event["simulated"])

    def shared_out(self, is_summary: np.ndarray, is_simulated: np.ndarray) -> Iterator[tuple[Model, np.ndarray]]:
        """Give each model, with a mask of the messages that are its own."""
        for model in self:
            takes_real, takes_simulated = (model is self.answering(Question.FINAL_RISK, each) for each in (False, True))
            takes_full = np.where(is_simulated, takes_simulated, takes_real)
            yield model, np.where(is_summary, model is self.answering(Question.STILL_RED), takes_full)

    def with_their_events(self, events: pd.DataFrame) -> Iterator[tuple[Model, np.ndarray]]:
        """Give each model, with a mask of the rows of a queue that are its own."""
        return self.shared_out((events["question"] == Question.STILL_RED).to_numpy(), events["simulated"].to_numpy())

    def in_brief(self, events: pd.DataFrame) -> pd.Series:
        """Return for each row of a queue what its chance is of, for a cell of a table."""
        words = pd.Series("", index=events.index, dtype="str")
        for model, own in self.with_their_events(events):
            words[own] = model.question.in_brief(model.card.threshold)
        return words

    def data_of(self, model: Model) -> str:
        """Return in words what one of them is for."""
        return "simulated messages" if model is self.for_simulated else model.question.data

    @property
    def versions(self) -> str:
        return " and ".join(model.version for model in self)


def chance_sentence(models: Models) -> str:
    """What the chances are the chances of."""
    if models.failure:
        return "No chance is given, as there is no usable model."
    if len(models) == 1:
        return f"A chance is that of {models.each[0].card.chance_of}."
    each = (f"for {models.data_of(model)}, of {model.card.chance_of}" for model in models)
    return f"A chance is, {'; and '.join(each)}."
