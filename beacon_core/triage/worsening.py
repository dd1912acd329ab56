"""The one definition of "got worse". Reopening, the warning on a stale screen and the handover all read it."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np
import pandas as pd

from beacon_core.events.series import own_series
from beacon_core.events.standing import ROUNDING
from beacon_core.schema import risk_from_pc
from beacon_core.triage.history import Histories
from beacon_core.triage.plans import RESTS_ON_NO_BURN
from beacon_core.triage.queue import Ranking
from beacon_core.triage.settings import Band
from beacon_core.words import pc_words

# In log10 of Pc.
TENFOLD = 1 - ROUNDING
MARKED_CHANCE_RISE = 0.10


class Cause(Enum):
    BAND = auto()
    PC = auto()
    RED_AFTER_BURN = auto()
    RETURNED = auto()
    CHANCE = auto()
    # These need no worse message.
    THRESHOLD = auto()
    RECALCULATED = auto()
    WITHDRAWN = auto()
    JOINED = auto()
    RED_CANDIDATE = auto()
    BURN_DROPPED = auto()


@dataclass(frozen=True)
class Worsening:
    """`before` and `after` are Pcs, or chances where those are the cause.

    `row` is the message that brought it, if one did. `series` is named only where the event has several.
    """

    cause: Cause
    before: float
    after: float
    band_before: Band
    band_after: Band
    row: int | None = None
    series: str = ""
    chance_of: str = ""

    def in_words(self) -> str:
        bands = f"band went from {self.band_before} to {self.band_after}"
        pcs = f"Pc rose from {pc_words(self.before)} to {pc_words(self.after)}"
        change = bands if self.band_after != self.band_before else pcs
        words = {
            Cause.BAND: bands,
            Cause.PC: pcs,
            Cause.RED_AFTER_BURN: f"a red message, at {pc_words(self.after)}, came after the manoeuvre was ordered",
            Cause.RETURNED: "it had lapsed, and is reported red again",
            Cause.CHANCE: f"chance of {self.chance_of} rose from {self.before:.0%} to {self.after:.0%}",
            Cause.THRESHOLD: f"a changed threshold makes it {self.band_after}, where it was {self.band_before}",
            Cause.RECALCULATED: f"{change} with no new message, through a radius, regrouping or an undone import",
            Cause.WITHDRAWN: "the message that was decided on has been undone, or was cut short",
            Cause.JOINED: "it has been joined with an event that was decided differently, or not at all",
            Cause.RED_CANDIDATE: "a candidate burn is red; if another was flown, mark it manoeuvred again",
            Cause.BURN_DROPPED: f"it is {RESTS_ON_NO_BURN}; have the true orbit screened",
        }[self.cause]
        return f"{words} in series {self.series}" if self.series else words


@dataclass(frozen=True, eq=False)
class CloseUp:
    """Some ranked events together with their messages, which it takes to tell what has changed."""

    histories: Histories
    ranking: Ranking

    @cached_property
    def events(self) -> pd.DataFrame:
        """The ranked events by their numbers in the timeline, each with its `row` and `standing_row`."""
        positions = self.histories.events[["event_id", "event", "row", "standing_row"]]
        return self.ranking.queue.merge(positions).set_index("event")

    def red_risk(self, events: np.ndarray) -> np.ndarray:
        return self.events["red_risk"].to_numpy()[self.events.index.get_indexer(events)]

    def severity(self, risk: np.ndarray, events: np.ndarray) -> np.ndarray:
        return self.ranking.settings.severity(risk, self.red_risk(events))


@dataclass(frozen=True)
class Earlier:
    """What someone saw of some events. `seen` has one entry a message, and the other arrays one an event in `event`.

    `severity` is that of the band under the thresholds of the time. `chance` is NaN where it cannot be compared.
    `withdrawn` and `joined` say that what was seen is no longer this event as it stands. `other_model` says
    that its chance came from a model that is no longer in use, and `confirmed` that it was marked manoeuvred twice.
    `outdated` marks the messages that cannot know of a burn that has been shown to clear their event, and
    `dropped` the events that are clear only by a burn that has just been dropped.
    """

    seen: np.ndarray
    event: np.ndarray
    risk: np.ndarray
    severity: np.ndarray
    chance: np.ndarray
    lapsed: np.ndarray
    manoeuvred: np.ndarray
    withdrawn: np.ndarray
    joined: np.ndarray
    other_model: np.ndarray | bool = False
    confirmed: np.ndarray | bool = False
    outdated: np.ndarray | bool = False
    dropped: np.ndarray | bool = False


def find_worsenings(close_up: CloseUp, earlier: Earlier) -> dict[int, Worsening]:
    """By event number, how each of the earlier events has got worse since, even if it has eased again."""
    histories = close_up.histories
    is_news = histories.known & ~earlier.seen & np.isin(histories.timeline.event, earlier.event)
    telling = is_news & np.logical_not(earlier.outdated)
    return _as_a_whole(close_up, earlier, is_news) | _in_any_series(close_up, earlier, telling)


def _is_worse(
    start: np.ndarray,
    previous: np.ndarray,
    risk: np.ndarray,
    decided_on: np.ndarray,
    close_up: CloseUp,
    event: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Whether the band worsened at this step, and whether the Pc is ten times what it started from."""
    now, before = close_up.severity(risk, event), close_up.severity(previous, event)
    # A rise matters only near the yellow limit, and near the Pc that was already accepted.
    matters = risk >= np.fmax(close_up.ranking.settings.yellow_risk, decided_on - ROUNDING) - 1
    return (now > before) & (matters | (now == Band.RED.severity)), matters & (risk - start >= TENFOLD)


@dataclass(frozen=True)
class _Steps:
    """One entry for each new message with a usable Pc. `which` is its event's place in Earlier."""

    row: np.ndarray
    which: np.ndarray
    start: np.ndarray
    previous: np.ndarray
    risk: np.ndarray


def _steps(histories: Histories, earlier: Earlier, rows: np.ndarray) -> _Steps:
    """For each of those messages: where its series started, where it was a step before, and where it is now."""
    timeline = histories.timeline
    series, which = timeline.series[rows], pd.Index(earlier.event).get_indexer(timeline.event[rows])
    seen = earlier.seen & histories.known
    seen_rows = timeline.newest_rows(seen)
    last_seen = pd.Series(seen_rows, timeline.series[seen_rows]).reindex(series, fill_value=-1).to_numpy()
    as_seen = np.where(last_seen >= 0, timeline.limited_to(seen).standing[last_seen], np.nan)

    # A new series starts from the Pc decided on. So does a summary that had given way to a milder full message.
    known_candidate = timeline.candidate[rows] & ~np.isnan(as_seen)
    start = np.where(known_candidate, as_seen, np.fmin(as_seen, earlier.risk[which]))

    # A message that came late, behind a newer one that was seen, is no step of the trend: it is judged on its own.
    late = rows < last_seen
    risk = np.where(late, timeline.checked_risk[rows], timeline.standing[rows])
    follows_a_step = (np.diff(series, prepend=-1) == 0) & ~np.roll(late, 1)
    return _Steps(rows, which, start, np.where(follows_a_step, np.roll(risk, 1), start), risk)


def _in_any_series(close_up: CloseUp, earlier: Earlier, is_news: np.ndarray) -> dict[int, Worsening]:
    histories = close_up.histories
    timeline = histories.timeline
    steps = _steps(histories, earlier, np.flatnonzero(is_news & timeline.usable))
    event = timeline.event[steps.row]
    band, pc = _is_worse(steps.start, steps.previous, steps.risk, earlier.risk[steps.which], close_up, event)
    after_burn = earlier.manoeuvred[steps.which] & (timeline.checked_risk[steps.row] >= close_up.red_risk(event))
    before = np.where(band, steps.previous, steps.start)
    hits = pd.DataFrame(
        {
            "event": event,
            "row": steps.row,
            "cause": np.select([band, pc], [Cause.BAND.value, Cause.PC.value], Cause.RED_AFTER_BURN.value),
            "before": 10**before,
            "after": 10**steps.risk,
            "band_before": close_up.severity(before, event),
            "band_after": close_up.severity(steps.risk, event),
            "changes_band": band,
        }
    )[band | pc | after_burn]
    gravest = hits.sort_values(["band_after", "changes_band", "after"]).drop_duplicates("event", keep="last")

    series_count = np.bincount(timeline.event[timeline.newest_rows(histories.known)])
    names = own_series(histories.messages.iloc[gravest["row"]]).where(series_count[gravest["event"]] > 1, "")
    found = {}
    for hit, name in zip(gravest.itertuples(), names.tolist(), strict=True):
        bands = Band.of_severity(hit.band_before), Band.of_severity(hit.band_after)
        found[hit.event] = Worsening(Cause(hit.cause), hit.before, hit.after, *bands, hit.row, name)
    return found


def _as_a_whole(close_up: CloseUp, earlier: Earlier, is_news: np.ndarray) -> dict[int, Worsening]:
    """What no single series shows: a lost Pc, a higher chance, and whatever changed without a message."""
    now = close_up.events.loc[earlier.event]
    risk, chance = risk_from_pc(now["pc"].to_numpy()), now["last_chance"].to_numpy()
    severity, severity_then = close_up.severity(risk, earlier.event), close_up.severity(earlier.risk, earlier.event)
    has_news = np.isin(earlier.event, close_up.histories.timeline.event[is_news])

    band = severity > severity_then
    _, pc = _is_worse(earlier.risk, earlier.risk, risk, earlier.risk, close_up, earlier.event)
    # A rising chance may have reopened this red. That can no longer be told, and a change of model must not calm it.
    pc |= earlier.other_model & has_news & (severity == Band.RED.severity) & (risk > earlier.risk + ROUNDING)
    of_what_stands = {
        Cause.RECALCULATED: (band | pc) & ~has_news,
        Cause.BAND: band,
        Cause.PC: pc,
        Cause.THRESHOLD: severity > earlier.severity,
        Cause.RETURNED: earlier.lapsed & has_news & ~now["lapsed"].to_numpy() & (severity == Band.RED.severity),
        Cause.CHANCE: chance - earlier.chance >= MARKED_CHANCE_RISE,
    }
    is_outdated = (is_news & earlier.outdated)[now["standing_row"]] & ~np.isnan(risk)
    causes = {cause: applies & ~is_outdated for cause, applies in of_what_stands.items()} | {
        Cause.WITHDRAWN: earlier.withdrawn & (severity > Band.GREEN.severity),
        Cause.JOINED: earlier.joined & (severity > Band.GREEN.severity),
        Cause.RED_CANDIDATE: earlier.manoeuvred & np.logical_not(earlier.confirmed) & now["red_candidate"].to_numpy(),
        Cause.BURN_DROPPED: np.broadcast_to(earlier.dropped, risk.shape),
    }
    found = {}
    for at in np.flatnonzero(np.any(list(causes.values()), axis=0)):
        cause = next(cause for cause, applies in causes.items() if applies[at])
        values = (earlier.chance[at], chance[at]) if cause is Cause.CHANCE else (10 ** earlier.risk[at], 10 ** risk[at])
        band_before = Band.of_severity(earlier.severity[at] if cause is Cause.THRESHOLD else severity_then[at])
        row = int(now["row"].iloc[at]) if has_news[at] else None
        bands = band_before, Band.of_severity(severity[at])
        chance_of = close_up.ranking.forecast.models.of_event(now.iloc[at]).card.chance_of
        found[int(earlier.event[at])] = Worsening(cause, *values, *bands, row, chance_of=chance_of)
    return found
