"""The leakage lab: the leakage experiment on conjunction messages, and two more leaks that such data invites.

In the "answer" leak, the final risk is among the inputs. In the "stale" leak, events whose messages stop early are
kept, so the message that is scored is also the one that gave the label.
"""

import gzip
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from beacon_core.errors import Progress, no_progress
from beacon_core.evaluation.evidence import from_json, to_json
from beacon_core.evaluation.metrics import average_precision
from beacon_core.evaluation.splits import run_parallel, stratified_folds
from beacon_core.events.timeline import Timeline
from beacon_core.leakage.experiment import REPEATS, GroupedRows, Leakage, fit_and_predict, run_leakage, split_rows
from beacon_core.model.bundle import Bundle
from beacon_core.model.examples import input_messages, pair_hashes
from beacon_core.model.labels import RESOLVED_WITHIN_DAYS, Labelled, before_label
from beacon_core.schema import COLUMNS, is_simulated, seconds, times

MAX_MESSAGES = 100_000
STALE_HORIZON = "2"
_FOLDS = 5
_CLASSES = ["routine", "high-risk"]
_NOT_INPUTS = {"F10", "F3M", "SSN", "AP", "summary_only", "stated_pc", "computed_pc"}
_INPUTS = {name for name, column in COLUMNS.items() if column.kind == "number"} - _NOT_INPUTS


@dataclass(frozen=True)
class Lab(Leakage):
    """The lab's results. The field names are stored in bundles.

    `other_leaks` has the columns leak (answer or stale) and scorer (model or risk), and the PR-AUC as honest, leaky,
    honest_sd and leaky_sd. A stale event is one whose 2-day snapshot is also its label.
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
    """Run the lab on labelled messages. Return None if either class has too few resolved events to split."""
    messages, labels = labelled.messages, labelled.labels
    timeline = Timeline(messages)
    rows = np.flatnonzero(input_messages(timeline, labels) & (timeline.days >= RESOLVED_WITHIN_DAYS))
    if len(rows) > MAX_MESSAGES:  # whole events, at random
        kept = np.random.default_rng(seed).random(timeline.event_count) < MAX_MESSAGES / len(rows)
        rows = rows[kept[timeline.event[rows]]]
    names = [name for name in messages if name in _INPUTS]
    data = _grouped(messages[names].iloc[rows].dropna(axis=1, how="all"), timeline, labels, rows)
    # All passes of a pair go to one side, as they do in the study.
    pairs = pair_hashes(messages.iloc[timeline.first_rows()])[timeline.event[rows]]
    group = pd.factorize(pairs)[0]
    tca_s = pd.Series(seconds(times(messages, "tca"))[rows]).groupby(group).transform("first").to_numpy()
    classes = ["routine", labelled.target.positive]
    data = replace(data, group=group, classes=classes, time=tca_s if np.isfinite(tca_s).all() else None)
    if data.label.all() or not data.label.any() or data.groups_by_class().min() < _FOLDS:
        return None
    leakage = run_leakage(data, repeats=repeats, seed=seed, jobs=jobs, progress=progress)

    # Where an outcome gives only the class, a risk of 0 or -30 takes the place of the final risk.
    answer = labels["final_risk"].fillna(labels["high_risk"] * 30 - 30).to_numpy()[timeline.event[rows]]
    trials = {("answer", "leaky"): replace(data, matrix=np.column_stack([data.matrix, answer]))}
    snapshots = timeline.snapshot_rows(STALE_HORIZON, input_messages(timeline, labels, keep_stale=True))
    stale = snapshots[~before_label(timeline, labels)[snapshots]]
    if len(stale):
        resolved = snapshots[labels["resolved"].to_numpy()[timeline.event[snapshots]]]
        for side, chosen in (("honest", resolved), ("leaky", snapshots)):
            trials["stale", side] = _grouped(messages[["time_to_tca", "risk"]].iloc[chosen], timeline, labels, chosen)
    plan = [(leak, side, seed + repeat) for leak, side in trials for repeat in range(repeats)]
    calls = [(trials[leak, side], leak, own_seed) for leak, side, own_seed in plan]
    scores = run_parallel("Other leaks", _score, calls, jobs, progress)

    honest = leakage.results.query("split == 'group' and metric == 'pr_auc'")["value"]
    found = [("answer", "model", "honest", value) for value in honest]
    for (leak, side, _), score in zip(plan, scores, strict=True):
        found.append((leak, "model", side, score))
        if leak == "stale":
            trial = trials[leak, side]
            found.append((leak, "risk", side, average_precision(trial.label == 1, trial.matrix[:, 1])))
    keys = ["leak", "scorer", "side"]
    values = pd.DataFrame(found, columns=[*keys, "value"]).groupby(keys)["value"]
    other_leaks = values.mean().unstack().join(values.std().unstack().add_suffix("_sd"))
    return Lab(
        **leakage.field_values(),
        simulated=bool(is_simulated(messages).any()),
        other_leaks=other_leaks.reset_index().rename_axis(columns=None),
        stale_events=len(stale),
        stale_positives=int(labels["high_risk"].to_numpy()[timeline.event[stale]].sum()),
    )


def _grouped(inputs: pd.DataFrame, timeline: Timeline, labels: pd.DataFrame, rows: np.ndarray) -> GroupedRows:
    event = timeline.event[rows]
    label = labels["high_risk"].to_numpy()[event].astype(int)
    group = np.unique(event, return_inverse=True)[1]
    return GroupedRows(inputs.to_numpy(dtype=float), label, group, _CLASSES, control=timeline.risk[rows])


def _score(data: GroupedRows, leak: str, seed: int) -> float:
    """Return the PR-AUC of one seeded trial of the "answer" or the "stale" leak."""
    if leak == "answer":
        train, test = split_rows(data, "group", 0, seed)
        return average_precision(data.label[test] == 1, fit_and_predict(data, train, test, seed)[:, 1])
    if not data.label.any():
        return np.nan
    # Positives are too few for one test set, so use cross-validation. Each event has one row, so folds cannot leak.
    fold, score = stratified_folds(data.label, _FOLDS, seed), np.zeros(len(data.label))
    for held in np.unique(fold):
        score[fold == held] = fit_and_predict(data, fold != held, fold == held, seed)[:, 1]
    return average_precision(data.label == 1, score)


def lab_files(lab: Lab) -> dict[str, bytes]:
    """Return the file that stores the lab's results in a bundle, by its name."""
    return {"leakage.json.gz": gzip.compress(to_json(lab), mtime=0)}


def read_lab(bundle: Bundle) -> Lab | None:
    content = bundle.files.get("leakage.json.gz")
    return None if content is None else from_json(Lab, gzip.decompress(content))
