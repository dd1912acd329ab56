"""The leakage lab on conjunction messages: the split slider, and two other ways to fool yourself."""

import gzip
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from beacon_core.errors import Progress, no_progress
from beacon_core.evaluation.evidence import from_json, to_json
from beacon_core.evaluation.metrics import average_precision
from beacon_core.evaluation.splits import run_all, stratified_folds
from beacon_core.events.timeline import Timeline
from beacon_core.leakage.slider import REPEATS, GroupedRows, Leakage, memorising_fit, run_leakage, split_rows
from beacon_core.model.bundle import Bundle
from beacon_core.model.examples import input_messages, pair_numbers
from beacon_core.model.labels import RESOLVED_WITHIN_DAYS, Labelled, before_label
from beacon_core.schema import COLUMNS, is_simulated, seconds, times

MOST_MESSAGES = 100_000
STALE_HORIZON = "2"
_FOLDS = 5
_CLASSES = ["routine", "high-risk"]
_NOT_INPUTS = {"F10", "F3M", "SSN", "AP", "summary_only", "stated_pc", "computed_pc"}
_INPUTS = {name for name, column in COLUMNS.items() if column.kind == "number"} - _NOT_INPUTS


@dataclass(frozen=True)
class Lab(Leakage):
    """`other_leaks` has leak (answer, stale), scorer (model, risk), and honest and leaky PR-AUC with their sd.

    A stale event is one whose 2-day snapshot is also its label.
    """

    simulated: bool
    other_leaks: pd.DataFrame
    stale_events: int
    stale_positives: int


def run_lab(
    labelled: Labelled,
    *,
    repeats: int = REPEATS,
    seed: int = 0,
    jobs: int = 1,
    progress: Progress = no_progress,
) -> Lab | None:
    """None if too few resolved events of either class are there to split."""
    messages, labels = labelled.messages, labelled.labels
    timeline = Timeline(messages)
    rows = np.flatnonzero(input_messages(timeline, labels) & (timeline.days >= RESOLVED_WITHIN_DAYS))
    if len(rows) > MOST_MESSAGES:  # whole events, at random
        kept = np.random.default_rng(seed).random(timeline.event_count) < MOST_MESSAGES / len(rows)
        rows = rows[kept[timeline.event[rows]]]
    names = [name for name in messages if name in _INPUTS]
    data = _grouped(messages[names].iloc[rows].dropna(axis=1, how="all"), timeline, labels, rows)
    # All passes of a pair go to one side, as they do in the study.
    pairs = pair_numbers(messages.iloc[timeline.first_rows()])[timeline.event[rows]]
    data = replace(data, group=pd.factorize(pairs)[0])
    tca_s = pd.Series(seconds(times(messages, "tca"))[rows]).groupby(data.group).transform("first").to_numpy()
    classes = ["routine", labelled.question.positive]
    data = replace(data, classes=classes, time=tca_s if np.isfinite(tca_s).all() else None)
    if data.label.all() or not data.label.any() or data.groups_by_class().min() < _FOLDS:
        return None
    leakage = run_leakage(data, repeats=repeats, seed=seed, jobs=jobs, progress=progress)

    answer = labels["final_risk"].fillna(labels["high_risk"] * 30 - 30).to_numpy()[timeline.event[rows]]
    trials = {("answer", "leaky"): replace(data, matrix=np.column_stack([data.matrix, answer]))}
    snapshots = timeline.snapshots(STALE_HORIZON, input_messages(timeline, labels, keep_stale=True))
    stale = snapshots[~before_label(timeline, labels)[snapshots]]
    if len(stale):
        resolved = snapshots[labels["resolved"].to_numpy()[timeline.event[snapshots]]]
        for side, chosen in (("honest", resolved), ("leaky", snapshots)):
            trials["stale", side] = _grouped(messages[["time_to_tca", "risk"]].iloc[chosen], timeline, labels, chosen)
    plan = [(leak, side, seed + repeat) for leak, side in trials for repeat in range(repeats)]
    scores = run_all("Other leaks", _score, [(trials[leak, side], leak, at) for leak, side, at in plan], jobs, progress)

    honest = leakage.results.query("split == 'group' and metric == 'pr_auc'")["value"]
    found = [("answer", "model", "honest", value) for value in honest]
    for (leak, side, _), score in zip(plan, scores, strict=True):
        found.append((leak, "model", side, score))
        if leak == "stale":
            trial = trials[leak, side]
            found.append((leak, "risk", side, average_precision(trial.label == 1, trial.matrix[:, 1])))
    values = pd.DataFrame(found, columns=["leak", "scorer", "side", "value"]).groupby(["leak", "scorer", "side"])[
        "value"
    ]
    other = (
        values.mean().unstack().join(values.std().unstack().add_suffix("_sd")).reset_index().rename_axis(columns=None)
    )
    positives = int(labels["high_risk"].to_numpy()[timeline.event[stale]].sum())
    simulated = bool(is_simulated(messages).any())
    return Lab(
        **leakage.parts(), simulated=simulated, other_leaks=other, stale_events=len(stale), stale_positives=positives
    )


def _grouped(inputs: pd.DataFrame, timeline: Timeline, labels: pd.DataFrame, rows: np.ndarray) -> GroupedRows:
    event = timeline.event[rows]
    label = labels["high_risk"].to_numpy()[event].astype(int)
    group = np.unique(event, return_inverse=True)[1]
    return GroupedRows(inputs.to_numpy(dtype=float), label, group, _CLASSES, control=timeline.risk[rows])


def _score(data: GroupedRows, leak: str, seed: int) -> float:
    if leak == "answer":
        train, test = split_rows(data, "group", 0, seed)
        return average_precision(data.label[test] == 1, memorising_fit(data, train, test, seed)[:, 1])
    if not data.label.any():
        return np.nan
    # One row an event and few positives, so every event is scored out of fold.
    fold, score = stratified_folds(data.label, _FOLDS, seed), np.zeros(len(data.label))
    for held in np.unique(fold):
        score[fold == held] = memorising_fit(data, fold != held, fold == held, seed)[:, 1]
    return average_precision(data.label == 1, score)


def lab_files(lab: Lab) -> dict[str, bytes]:
    return {"leakage.json.gz": gzip.compress(to_json(lab), mtime=0)}


def read_lab(bundle: Bundle) -> Lab | None:
    content = bundle.files.get("leakage.json.gz")
    return None if content is None else from_json(Lab, gzip.decompress(content))
