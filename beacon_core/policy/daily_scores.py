"""How finished events stood in the queue on each morning before their TCA. `budget_replay` replays a desk on these.

A track is one event as a desk would meet it: on a morning some hours before TCA, and on each morning before that. A
dated event has one track, on its own calendar. Any other has three, with its TCA at different times of the desk's day.

Each morning is scored by the queue's own code, from the messages that had been written by then.
"""

import gzip
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from beacon_core.errors import Progress
from beacon_core.evaluation.evidence import from_json, to_json
from beacon_core.evaluation.held_out import to_stored_precision
from beacon_core.evaluation.splits import run_parallel, stratified_folds
from beacon_core.events.governing import RISK_TOLERANCE, GoverningTimeline
from beacon_core.events.public_feed import PublicFeed
from beacon_core.events.timeline import Timeline
from beacon_core.model.bundle import Bundle, Card, Model
from beacon_core.model.domain import floor_to_six_hours
from beacon_core.model.examples import Examples, pair_hashes
from beacon_core.model.labels import RESOLVED_WITHIN_DAYS, Labelled, before_label
from beacon_core.model.model_set import Models
from beacon_core.model.predictor import describe_shortfall, fit_predictor
from beacon_core.schema import DAY_S, seconds, times
from beacon_core.triage.forecast import forecast_events
from beacon_core.triage.queue import rank_events
from beacon_core.triage.settings import Settings
from beacon_core.triage.timelines import timelines_before_tca

FOLDS = 4
# Mornings earlier than this before TCA are not replayed.
MAX_DAYS = 14
# How many days before TCA the last morning is, in the three tracks of an event without a calendar.
_LAST_MORNINGS = (1 / 6, 1 / 2, 5 / 6)
# Traffic is drawn from a sample of at most this many events of each kind.
_MAX_POSITIVES, _MAX_ROUTINE = 500, 3000
# The data reaches as near to TCA as this share of its events do.
_REACHING_SHARE = 0.1
_MORNING_COLUMNS = [
    *("track", "days_earlier", "risk", "peak_risk", "chance"),
    *("below_floor", "miss_m", "lapsed", "may_hide_red"),
]
_FILES = ("replay_{}.json.gz", "replay_mornings_{}.parquet")


@dataclass(frozen=True, eq=False)
class DailyScores:
    """Some events on each morning. The field names are stored in bundles.

    `tracks` has a row for each track, with these columns:
    - event, pair: numbers for its event, and for that event's two objects.
    - label: 1 for a positive, 0 for a routine event, and NaN if its outcome is not known.
    - first_days: how long before TCA its first message came; NaN if it had only the one that gave its label.
    - last_morning: how many days before TCA its last morning is. `last_day` is that morning's date in days, or NaN.

    `mornings` has a row for each track and each morning by which it had a message, with these columns:
    - track, and `days_earlier`: how many days before the track's last morning this one is.
    - risk: the governing log10 Pc. `peak_risk` is the highest since the morning before, or NaN without a new message.
    - chance (at `base_rate`), below_floor, miss_m, lapsed, may_hide_red: as in the queue.

    `nearest_days` is how near to TCA the messages reach, and `source` names the data if the model has several.
    """

    tracks: pd.DataFrame
    mornings: pd.DataFrame
    base_rate: float
    nearest_days: float
    source: str = ""

    @property
    def has_calendar(self) -> bool:
        return bool(self.tracks["last_day"].notna().all())


def is_dated(labelled: Labelled) -> bool:
    return bool(times(labelled.messages, "tca").notna().all())


def score_own_calendar(labelled: Labelled, model: Model, settings: Settings) -> DailyScores:
    """Score dated events at the start of each of the team's days. Those without an outcome take reviews too."""
    first_rows = Timeline(labelled.messages).first_rows()
    tca_days = seconds(times(labelled.messages, "tca"))[first_rows] / DAY_S - settings.day_starts_hour / 24
    last_day, last_morning = np.divmod(tca_days, 1)
    scores = _score(labelled, model, settings, PublicFeed.of(labelled.messages), last_morning)
    return replace(scores, tracks=scores.tracks.assign(last_day=last_day))


def score_for_drawing(labelled: Labelled, model: Model, settings: Settings) -> DailyScores:
    """Score a sample of the finished events, from which traffic of any size can be drawn."""
    sample = labelled.of_events(_sample(labelled, seed=0))
    return _joined(_score_three_tracks(sample, model, settings, PublicFeed.of(labelled.messages)))


def score_out_of_fold(
    sources: Sequence[Labelled], examples: Examples, card: Card, jobs: int, progress: Progress
) -> dict[int, DailyScores]:
    """Return by source the scores to store. Each event is scored by a model that saw no pass of its two objects.

    A source without a positive is left out. So are all, if a fold would leave too few events to fit on.
    """
    pair = pd.factorize(examples.pair)[0]
    fold = stratified_folds(np.bincount(pair, examples.label) > 0, FOLDS, card.seed)[pair]
    if any(describe_shortfall(examples.of_events((fold != held) & (examples.source == 0))) for held in range(FOLDS)):
        return {}
    tested: list[dict[int, tuple[Labelled, PublicFeed]]] = [{} for _ in range(FOLDS)]
    for number, labelled in enumerate(sources):
        is_own, is_sampled = examples.source == number, _sample(labelled, card.seed)
        # An event without a snapshot is in no fold's training.
        own_fold = labelled.labels["event_id"].map(pd.Series(fold[is_own], examples.event_id[is_own])).fillna(0)
        for held in own_fold[is_sampled].unique().astype(int) if labelled.finished[1] else ():
            events = labelled.of_events(is_sampled & (own_fold == held).to_numpy())
            tested[held][number] = events, PublicFeed.of(labelled.messages)
    calls = [(examples, fold != held, tested[held], card) for held in range(FOLDS)]
    by_fold = run_parallel("Scoring each day, out of fold", _score_fold, calls, jobs, progress)
    return {
        number: _anonymised(_joined([part for found in by_fold for part in found.get(number, [])]), card.seed)
        for number in sorted(set().union(*by_fold))
    }


def daily_score_files(scores: DailyScores, source_number: int) -> dict[str, bytes]:
    """Return the files that store one source's scores in a bundle."""
    buffer = io.BytesIO()
    scores.mornings.to_parquet(buffer, index=False, compression="zstd", compression_level=12)
    contents = gzip.compress(to_json(replace(scores, mornings=pd.DataFrame())), mtime=0), buffer.getvalue()
    return {name.format(source_number): content for name, content in zip(_FILES, contents, strict=True)}


def read_daily_scores(bundle: Bundle) -> list[DailyScores]:
    """Return the scores that are stored with a model, by source. Bundles before format 4 have none."""
    found = []
    for number in range(max(len(bundle.card.data_sets), 1)):
        tracks, mornings = (bundle.files.get(name.format(number)) for name in _FILES)
        if tracks and mornings:
            stored = from_json(DailyScores, gzip.decompress(tracks))
            found.append(replace(stored, mornings=pd.read_parquet(io.BytesIO(mornings))))
    return found


def _sample(labelled: Labelled, seed: int) -> np.ndarray:
    """Mark the resolved events or, of a kind that has too many, a random sample."""
    labels, random = labelled.labels, np.random.default_rng(seed)
    chosen = np.zeros(len(labels), dtype=bool)
    for label, most in ((1, _MAX_POSITIVES), (0, _MAX_ROUTINE)):
        chosen[random.permutation(np.flatnonzero(labels["resolved"] & (labels["high_risk"] == label)))[:most]] = True
    return chosen


def _score_fold(
    examples: Examples, is_training: np.ndarray, tested: dict[int, tuple[Labelled, PublicFeed]], card: Card
) -> dict[int, list[DailyScores]]:
    predictor = fit_predictor(examples, np.flatnonzero(examples.of_events(is_training).is_trainable), card.seed)
    model = Model("", "", card, predictor)
    return {number: _score_three_tracks(events, model, Settings(), feed) for number, (events, feed) in tested.items()}


def _score_three_tracks(labelled: Labelled, model: Model, settings: Settings, feed: PublicFeed) -> list[DailyScores]:
    return [_score(labelled, model, settings, feed, np.full(len(labelled.labels), days)) for days in _LAST_MORNINGS]


def _score(
    labelled: Labelled, model: Model, settings: Settings, feed: PublicFeed, last_morning: np.ndarray
) -> DailyScores:
    """Return one track for each event. Its `event` and `pair` are hashes."""
    messages, labels = labelled.messages, labelled.labels
    everything, is_resolved = GoverningTimeline(messages, feed, settings.bands), labels["resolved"].to_numpy()
    # The message that gave an event its label is the answer, so it is never an input.
    allowed = before_label(everything, labels) | ~is_resolved[everything.event]
    tracks = pd.DataFrame(
        {
            "event": pd.util.hash_array(labels["event_id"].to_numpy(dtype=object)),
            "pair": pair_hashes(messages.iloc[everything.first_rows()]),
            "label": labels["high_risk"].where(is_resolved),
            "first_days": pd.Series(everything.days).where(allowed).groupby(everything.event).max(),
            "last_morning": last_morning,
            "last_day": np.nan,
        }
    )
    earliest = int(np.clip(everything.days[allowed].max(initial=0), 0, MAX_DAYS))
    mornings = [
        _score_morning(messages, everything, allowed, last_morning + back, model, settings).assign(days_earlier=back)
        for back in range(earliest + 1)
        if (allowed & (everything.days >= last_morning[everything.event] + back)).any()
    ]
    nearest_days = _nearest_days(everything, allowed, is_resolved)
    every_morning = (
        pd.concat(mornings, ignore_index=True) if mornings else pd.DataFrame(columns=_MORNING_COLUMNS, dtype=int)
    )
    return DailyScores(tracks, every_morning, settings.base_rate_for(model), nearest_days)


def _nearest_days(timeline: Timeline, allowed: np.ndarray, is_resolved: np.ndarray) -> float:
    """Return the nearest deadline that the messages can show. Those that reach the last day can show one of a day."""

    def reach(chosen: np.ndarray) -> float:
        nearest = pd.Series(timeline.days).where(chosen).groupby(timeline.event).min()
        return floor_to_six_hours(nearest[is_resolved].quantile(_REACHING_SHARE))

    return float(np.fmin(reach(allowed), max(reach(np.ones_like(allowed)), RESOLVED_WITHIN_DAYS)))


def _score_morning(
    messages: pd.DataFrame,
    everything: GoverningTimeline,
    allowed: np.ndarray,
    days: np.ndarray,
    model: Model,
    settings: Settings,
) -> pd.DataFrame:
    """Return a row of `mornings` for each event that had a message by its own number of `days` before TCA."""
    timelines = timelines_before_tca(messages, everything, allowed, days)
    queue = rank_events(forecast_events(timelines, Models((model,))), settings).queue
    queue = timelines.events[["event", "event_id"]].merge(queue)
    track, timeline = queue["event"].to_numpy(), timelines.timeline
    is_new = timeline.without_candidates(timelines.known) & (timeline.days < days[timeline.event] + 1)
    peak_risk = np.full(timeline.event_count, np.nan)
    np.fmax.at(peak_risk, timeline.event[is_new], timeline.governing_risk[is_new])
    return pd.DataFrame(
        {
            "track": track,
            "risk": queue["governing_risk"],
            "peak_risk": peak_risk[track],
            "chance": queue["probability"].mask(days[track] < model.card.domain.nearest_days),
            "below_floor": queue["below_floor"],
            "miss_m": queue["miss_distance"].where(queue["governing_risk"].isna()),  # only these go by it
            "lapsed": queue["lapsed"],
            "may_hide_red": queue["may_hide_red"],
        }
    )


def _joined(parts: list[DailyScores]) -> DailyScores:
    starts = np.cumsum([0, *(len(part.tracks) for part in parts)])
    mornings = [
        part.mornings.assign(track=part.mornings["track"] + start)
        for part, start in zip(parts, starts, strict=False)
        if len(part.mornings)
    ]
    return DailyScores(
        tracks=pd.concat([part.tracks for part in parts], ignore_index=True),
        mornings=pd.concat(mornings or [parts[0].mornings], ignore_index=True),
        base_rate=parts[0].base_rate,
        nearest_days=float(pd.Series([part.nearest_days for part in parts]).min()),
    )


def _anonymised(scores: DailyScores, seed: int) -> DailyScores:
    """Shuffle and renumber the tracks, and round their values down, so that none can be traced to an event."""

    def rounded_down(values: pd.Series) -> pd.Series:
        return np.floor((values + 2 * RISK_TOLERANCE) * 100) / 100

    order = np.random.default_rng(seed).permutation(len(scores.tracks))
    tracks, mornings = scores.tracks.iloc[order].reset_index(drop=True), scores.mornings
    tracks = tracks.assign(
        event=pd.factorize(tracks["event"])[0],
        pair=pd.factorize(tracks["pair"])[0],
        first_days=rounded_down(tracks["first_days"]),
    )
    mornings = mornings.assign(
        track=np.argsort(order)[mornings["track"]],
        risk=rounded_down(mornings["risk"]),
        peak_risk=rounded_down(mornings["peak_risk"]),
        chance=to_stored_precision(mornings["chance"].to_numpy()),
        miss_m=mornings["miss_m"] // 100 * 100,
    )
    return replace(scores, tracks=tracks, mornings=mornings.sort_values(["track", "days_earlier"], ignore_index=True))
