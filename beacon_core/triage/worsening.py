"""The one definition of "got worse". Reopening, the warning on a stale screen and the handover all read it."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd

from beacon_core.readers.series import own_series
from beacon_core.triage.history import Histories
from beacon_core.triage.queue import Ranking
from beacon_core.triage.settings import ROUNDING, Band, Settings
from beacon_core.words import pc_words

# In log10 of Pc.
TENFOLD = 1 - ROUNDING
MARKED_CHANCE_RISE = 0.10


class Cause(Enum):
    BAND = auto()
    PC = auto()
    RED_AFTER_BURN = auto()
    CHANCE = auto()
    # These two need no new message.
    THRESHOLD = auto()
    RECALCULATED = auto()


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

    def in_words(self) -> str:
        bands = f"band went from {self.band_before} to {self.band_after}"
        pcs = f"Pc rose from {pc_words(self.before)} to {pc_words(self.after)}"
        change = bands if self.band_after != self.band_before else pcs
        words = {
            Cause.BAND: bands,
            Cause.PC: pcs,
            Cause.RED_AFTER_BURN: f"a red message, at {pc_words(self.after)}, came after the manoeuvre",
            Cause.CHANCE: f"chance of ending high-risk rose from {self.before:.0%} to {self.after:.0%}",
            Cause.THRESHOLD: f"a changed threshold makes it {self.band_after}, where it was {self.band_before}",
            Cause.RECALCULATED: f"{change} with no new message, through a radius, regrouping or an undone import",
        }[self.cause]
        return f"{words} in series {self.series}" if self.series else words


@dataclass(frozen=True)
class Earlier:
    """What someone saw of some events. `seen` has one entry a message, and the other arrays one an event in `event`.

    `severity` is that of the band under the thresholds of the time. `chance` is NaN where it cannot be compared.
    """

    seen: np.ndarray
    event: np.ndarray
    risk: np.ndarray
    severity: np.ndarray
    chance: np.ndarray
    manoeuvred: np.ndarray


def find_worsenings(ranking: Ranking, earlier: Earlier) -> dict[int, Worsening]:
    """By event number, how each of the earlier events has got worse since, even if it has eased again."""
    histories = ranking.forecast.histories
    is_news = histories.known & ~earlier.seen & np.isin(histories.timeline.event, earlier.event)
    return _as_a_whole(ranking, earlier, is_news) | _in_any_series(histories, earlier, is_news, ranking.settings)


def _is_worse(
    start: np.ndarray, previous: np.ndarray, risk: np.ndarray, decided_on: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Whether the band worsened at this step, and whether the Pc is ten times what it started from."""
    now, before = settings.severity(risk), settings.severity(previous)
    # A rise matters only near the yellow limit, and near the Pc that was already accepted.
    matters = risk >= np.fmax(settings.yellow_risk, decided_on - ROUNDING) - 1
    return (now > before) & (matters | (now == Band.RED.severity)), matters & (risk - start >= TENFOLD)


def _in_any_series(
    histories: Histories, earlier: Earlier, is_news: np.ndarray, settings: Settings
) -> dict[int, Worsening]:
    timeline = histories.timeline
    rows = np.flatnonzero(is_news & timeline.usable)
    if len(rows) == 0:
        return {}
    event, series = timeline.event[rows], timeline.series[rows]
    which = pd.Index(earlier.event).get_indexer(event)
    decided_on = earlier.risk[which]

    seen = earlier.seen & histories.known
    last_seen = np.full(timeline.series[-1] + 1, -1)
    seen_rows = timeline.newest_rows(seen)
    last_seen[timeline.series[seen_rows]] = seen_rows
    start = np.where(last_seen[series] >= 0, timeline.limited_to(seen).standing[last_seen[series]], np.nan)
    # A new series starts from the Pc decided on. So does a summary that had given way to a milder full message.
    start = np.where(timeline.candidate[rows] & ~np.isnan(start), start, np.fmin(start, decided_on))

    # A message that came late, behind a newer one that was seen, is no step of the trend: it is judged on its own.
    late = rows < last_seen[series]
    risk = np.where(late, timeline.risk[rows], timeline.standing[rows])
    continues = (np.diff(series, prepend=-1) == 0) & ~np.roll(late, 1)
    previous = np.where(continues, np.roll(risk, 1), start)

    band, pc = _is_worse(start, previous, risk, decided_on, settings)
    after_burn = earlier.manoeuvred[which] & (timeline.risk[rows] >= settings.red_risk)
    hits = np.flatnonzero(band | pc | after_burn)
    hits = hits[np.lexsort((risk[hits], band[hits], settings.severity(risk[hits]), event[hits]))]
    hits = hits[np.diff(event[hits], append=-1) != 0]  # the gravest of each event

    before = np.where(band, previous, start)[hits]
    causes = np.select([band[hits], pc[hits]], [Cause.BAND.value, Cause.PC.value], Cause.RED_AFTER_BURN.value)
    series_count = np.bincount(timeline.event[timeline.newest_rows(histories.known)])
    names = own_series(histories.messages.iloc[rows[hits]]).where(series_count[event[hits]] > 1, "").tolist()
    then, now = settings.band(before), settings.band(risk[hits])
    return {
        int(event[at]): Worsening(
            Cause(causes[i]), 10 ** before[i], 10 ** risk[at], Band(then[i]), Band(now[i]), int(rows[at]), names[i]
        )
        for i, at in enumerate(hits)
    }


def _as_a_whole(ranking: Ranking, earlier: Earlier, is_news: np.ndarray) -> dict[int, Worsening]:
    """What no single series shows: a lost Pc, a higher chance, and whatever changed without a message."""
    settings = ranking.settings
    now = ranking.queue.set_index("event").loc[earlier.event, ["pc", "probability", "row"]]
    risk, chance = np.log10(now["pc"].to_numpy()), now["probability"].to_numpy()
    severity, severity_then = settings.severity(risk), settings.severity(earlier.risk)
    has_news = np.isin(earlier.event, ranking.forecast.histories.timeline.event[is_news])

    band = severity > severity_then
    _, pc = _is_worse(earlier.risk, earlier.risk, risk, earlier.risk, settings)
    causes = {
        Cause.RECALCULATED: (band | pc) & ~has_news,
        Cause.BAND: band,
        Cause.PC: pc,
        Cause.THRESHOLD: severity > earlier.severity,
        Cause.CHANCE: chance - earlier.chance >= MARKED_CHANCE_RISE,
    }
    found = {}
    for at in np.flatnonzero(np.any(list(causes.values()), axis=0)):
        cause = next(cause for cause, applies in causes.items() if applies[at])
        values = (earlier.chance[at], chance[at]) if cause is Cause.CHANCE else (10 ** earlier.risk[at], 10 ** risk[at])
        band_before = Band.of_severity(earlier.severity[at] if cause is Cause.THRESHOLD else severity_then[at])
        row = int(now["row"].iloc[at]) if has_news[at] else None
        found[int(earlier.event[at])] = Worsening(cause, *values, band_before, Band.of_severity(severity[at]), row)
    return found
