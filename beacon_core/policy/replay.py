"""Replay past events under a burn policy: burn if the Pc is at or above a threshold at the commit time.

`replay_events` finds each event's Pc at each commit time. From that, `Replay.figures` counts the burns of any policy
and the risk that they remove. The functions after those describe the figures in sentences. The method is that of NASA's
EventRate (Hall, AAS 19-631).
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, gammaincinv

from beacon_core.encounter.burn import MAX_BURN_LEAD_HOURS, shift_per_m_s
from beacon_core.encounter.geometry import Plane, project
from beacon_core.errors import BeaconError
from beacon_core.events.geometry import plane_of
from beacon_core.events.governing import GoverningTimeline, limit_risk
from beacon_core.formatting import format_count, format_limit, format_pc, format_speed, round_two_digits
from beacon_core.schema import RTN, numbers
from beacon_core.triage.assessment import Mobility, mobilities
from beacon_core.triage.satellites import with_consistent_names
from beacon_core.triage.settings import SAFE_SHARE
from beacon_core.triage.timelines import Timelines

THRESHOLDS = (1e-6, 2e-6, 5e-6, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 1e-3)
COMMIT_HOURS = (6.0, 12.0, 24.0, 36.0, 48.0, 72.0)
MAX_THRESHOLDS, MAX_COMMIT_TIMES = 100, 25
# A Pc that is older than this at the commit time is not acted on.
OLDEST_DAYS = 2.5
# An event whose messages stop sooner than this before TCA has no known ending.
_LAST_DAY = 1.0
DAYS_A_YEAR = 365.25
_LEVELS = (0.025, 0.975)
# Only the events with the highest Pcs are resampled. The others would move the risk by next to nothing.
_RESAMPLES, _MAX_RESAMPLED = 1000, 2000
MIN_YEARS = 1.0


class Policy(NamedTuple):
    """Burn if the Pc is at least `threshold`, `commit_hours` before TCA."""

    threshold: float
    commit_hours: float


class PolicyFigures(NamedTuple):
    """What a policy would have cost. These are the columns of `beacon policy`, so new ones go at the end."""

    threshold: float
    commit_hours: float
    events: int
    years: float
    burns: int
    burns_a_year: float
    risk_without: float
    risk_left: float
    needless: int
    late: int
    burns_a_year_low: float
    burns_a_year_high: float
    risk_left_low: float
    risk_left_high: float
    removed: float
    removed_low: float
    removed_high: float
    reviews_a_day: float
    dv_m_s: float
    burns_sized: int
    simulated: bool
    stale: int
    burns_unchecked: int
    ended_red: int
    ended_red_burnt: int
    cannot_burn: int


class EventResults(NamedTuple):
    """What a policy does with each event, as boolean arrays.

    A burn is `needless` if its event ended below the threshold anyway, and `unchecked` if there was no later Pc. An
    event is `late` if it reached the threshold only after the commit time. It is `stale` if it was at the threshold by
    a Pc too old to act on. `cannot_burn` marks those that were due a burn, but whose satellite cannot manoeuvre.
    """

    burnt: np.ndarray
    needless: np.ndarray
    late: np.ndarray
    stale: np.ndarray
    unchecked: np.ndarray
    cannot_burn: np.ndarray


@dataclass(frozen=True, eq=False)
class Replay:
    """Finished events, with their state at each commit time. All its tables share one index.

    `events` has the columns of columns.TIMELINE that name an event, with `final_risk`, `final_days`, `ended_red`,
    `manoeuvred` and `can_burn`.
    `at` has a table for each commit time, in hours. It holds the `governing_risk`, the same as `risk` if it is recent
    enough to act on, the `peak_risk` until then, and the `slope` and `curve` of `_burn_terms`.
    """

    events: pd.DataFrame
    at: dict[float, pd.DataFrame]

    def where(self, chosen: pd.Series) -> "Replay":
        """Return the replay of the events that a boolean column chooses."""
        return Replay(self.events[chosen], {hours: rows[chosen] for hours, rows in self.at.items()})

    @cached_property
    def years(self) -> float:
        """The years from the first TCA to the last; NaN if an event has no date, or if all have the same."""
        tca = self.events["tca"]
        if tca.isna().any() or tca.nunique() < 2:
            return np.nan
        return (tca.max() - tca.min()) / pd.Timedelta(days=DAYS_A_YEAR)

    def results(self, policy: Policy) -> EventResults:
        limit, final_risk = limit_risk(policy.threshold), self.events["final_risk"].to_numpy()
        is_due = self.at[policy.commit_hours]["risk"].to_numpy() >= limit
        burnt = is_due & self.events["can_burn"].to_numpy()
        came_later = self.events["final_days"].to_numpy() < policy.commit_hours / 24
        late = ~is_due & came_later & (final_risk >= limit)
        return EventResults(
            burnt,
            needless=burnt & (final_risk < limit) & ~self.events["manoeuvred"].to_numpy(),
            late=late,
            stale=~is_due & ~late & (self.at[policy.commit_hours]["governing_risk"].to_numpy() >= limit),
            unchecked=burnt & ~came_later,
            cannot_burn=is_due & ~burnt,
        )

    def figures(self, policy: Policy) -> PolicyFigures:
        """Return a policy's burns, risk and cost, with 95% intervals."""
        then, results = self.at[policy.commit_hours], self.results(policy)
        pc, pc_after_burn = np.nan_to_num(10 ** then["risk"].to_numpy()), SAFE_SHARE * policy.threshold
        without, left = self._risks(policy.commit_hours, pc, np.where(results.burnt, pc_after_burn, pc))
        removed = 1 - left / np.where(without > 0, without, np.nan)
        burns, dv_m_s = int(results.burnt.sum()), _burn_sizes(then[results.burnt], pc_after_burn)
        sized = int(np.isfinite(dv_m_s).sum())
        rate_low, rate_high = (count / self.years for count in count_interval(burns))
        left_low, left_high = np.quantile(left[1:], _LEVELS)
        removed_low, removed_high = pd.Series(removed[1:]).quantile(_LEVELS)
        return PolicyFigures(
            threshold=policy.threshold,
            commit_hours=policy.commit_hours,
            events=int(then["risk"].notna().sum()),
            years=self.years,
            burns=burns,
            burns_a_year=burns / self.years,
            risk_without=without[0],
            risk_left=left[0],
            needless=int(results.needless.sum()),
            late=int(results.late.sum()),
            burns_a_year_low=rate_low,
            burns_a_year_high=rate_high,
            risk_left_low=left_low,
            risk_left_high=left_high,
            removed=removed[0],
            removed_low=removed_low,
            removed_high=removed_high,
            reviews_a_day=(then["peak_risk"] >= limit_risk(policy.threshold)).sum() / (self.years * DAYS_A_YEAR),
            dv_m_s=np.nansum(dv_m_s) if sized or not burns else np.nan,
            burns_sized=sized,
            simulated=bool(self.events["simulated"].any()),
            stale=int(results.stale.sum()),
            burns_unchecked=int(results.unchecked.sum()),
            ended_red=int(self.events["ended_red"].sum()),
            ended_red_burnt=int((self.events["ended_red"] & results.burnt).sum()),
            cannot_burn=int(results.cannot_burn.sum()),
        )

    def table(self, thresholds: Sequence[float]) -> pd.DataFrame:
        """Return a row of PolicyFigures for each threshold at each commit time."""
        return pd.DataFrame([self.figures(Policy(*pair)) for pair in product(thresholds, self.at)])

    def _risks(self, commit_hours: float, *pcs: np.ndarray) -> list[np.ndarray]:
        """Return for each set of Pcs the chance of any collision: first as it is, and then in each resample."""
        highest = self._highest[commit_hours]
        hazards = [-np.log1p(-np.minimum(pc, 1 - 1e-12)) for pc in pcs]
        return [-np.expm1(-(each.sum() + self._extra_draws @ each[highest]).clip(min=0)) for each in hazards]

    @cached_property
    def _highest(self) -> dict[float, np.ndarray]:
        return {hours: np.argsort(-rows["risk"].to_numpy())[:_MAX_RESAMPLED] for hours, rows in self.at.items()}

    @cached_property
    def _extra_draws(self) -> np.ndarray:
        """How often each bootstrap resample draws each event, minus one. The first row is 0, for the record itself."""
        size = min(len(self.events), _MAX_RESAMPLED)
        return np.vstack([np.zeros(size), np.random.default_rng(0).poisson(size=(_RESAMPLES, size)) - 1])


def check_policies(thresholds: Sequence[float], commit_hours: Sequence[float]) -> None:
    """Raise if a threshold or commit time is out of range, or if there are too many."""
    if not all(0 < threshold <= 1 for threshold in thresholds):
        raise BeaconError("A threshold is a Pc above 0 and at most 1, such as 1e-4.")
    if not all(0 <= hours <= MAX_BURN_LEAD_HOURS for hours in commit_hours):
        raise BeaconError(f"A commit time is in hours before TCA, from 0 to {MAX_BURN_LEAD_HOURS:g}.")
    if len(thresholds) > MAX_THRESHOLDS or len(commit_hours) > MAX_COMMIT_TIMES:
        raise BeaconError(f"A grid has at most {MAX_THRESHOLDS} thresholds and {MAX_COMMIT_TIMES} commit times.")


def count_interval(count: int) -> tuple[float, float]:
    """Return the exact 95% Poisson interval of a count. Unlike a bootstrap interval, it works for 0 too."""
    low = float(gammaincinv(count, _LEVELS[0])) if count else 0.0
    return low, float(gammaincinv(count + 1, _LEVELS[1]))


def share_interval(count: int, total: int) -> tuple[float, float]:
    """Return the exact (Clopper-Pearson) 95% interval of a share."""
    low = float(betaincinv(count, total - count + 1, _LEVELS[0])) if count else 0.0
    return low, float(betaincinv(count + 1, total - count, _LEVELS[1])) if count < total else 1.0


def replay_events(
    at_tca: Timelines,
    commit_hours: Sequence[float],
    *,
    now: pd.Timestamp,
    outcomes: pd.DataFrame,
    manoeuvred: Collection[str],
) -> Replay:
    """Return the replay of the events that are over by `now`.

    `at_tca` has the events as they were at closest approach. A final risk in `outcomes` replaces the last governing
    one. `manoeuvred` has the ids of events with a real burn, for which a burn is never counted as needless.
    """
    events = at_tca.events[~(at_tca.events["ends"] > now)].set_index("event")
    given = (
        outcomes.dropna(subset="final_risk").set_index("event_id").reindex(events["event_id"]).set_axis(events.index)
    )
    final_days = pd.Series(at_tca.timeline.days[events["governing_row"]], events.index)
    kept = ["event_id", "satellite", "secondary", "t_id", "tca", "simulated", "only_summaries"]
    final_risk = given["final_risk"].fillna(events["governing_risk"])
    final_days = final_days.mask(given["final_risk"].notna(), given["time_to_tca"].fillna(0))
    mobility = mobilities(at_tca.messages, "t")
    events = with_consistent_names(events)[kept].assign(
        final_risk=final_risk,
        ended_red=(final_risk >= at_tca.timeline.red_risk[events["governing_row"]]) & (final_days < _LAST_DAY),
        can_burn=~events["event_id"].isin(mobility.index[mobility.isin([Mobility.CANNOT])]),
        final_days=final_days,
        manoeuvred=events["event_id"].isin(manoeuvred),
    )
    return Replay(events, {hours: _at_commit_time(at_tca, hours).reindex(events.index) for hours in commit_hours})


def policy_sentence(figures: PolicyFigures) -> str:
    """Return the headline: how often the policy burns, and how many of the events that ended red it burnt."""
    start = f"At {format_limit(figures.threshold)} and {format_count(figures.commit_hours, 'hour')} you would"
    span = _format_years(figures.years) if figures.years > 0 else f"a record of {format_count(figures.events, 'event')}"
    if figures.burns == 0:
        return f"{start} never have burnt in {span}. {format_count(figures.ended_red, 'event')} ended red."
    times = "once" if figures.burns == 1 else f"{figures.burns:,} times"
    rate = f", or {_format_rate(figures.burns_a_year)} a year" if figures.years > 0 else ""
    caught = (
        f"That covers {figures.ended_red_burnt:,} of the {format_count(figures.ended_red, 'event')} that ended red."
    )
    caught = caught if figures.ended_red else "No event is known to have ended red."
    return f"{start} have burnt {times} in {span}{rate}. {caught}"


def interval_sentence(figures: PolicyFigures) -> str:
    """Return what the policy gets wrong, and the 95% intervals of the headline's figures."""
    parts = ["{:,.0f} to {:,.0f} burns".format(*count_interval(figures.burns))]
    if figures.years > 0:
        parts = [f"{_format_rate(figures.burns_a_year_low)} to {_format_rate(figures.burns_a_year_high)} burns a year"]
    if figures.burns and figures.ended_red:
        low, high = share_interval(figures.ended_red_burnt, figures.ended_red)
        parts.append(f"{low:.0%} to {high:.0%} of the events that end red")
    wrong = f"Needless burns: {figures.needless:,}. Events that reached the threshold too late: {figures.late:,}."
    return f"95% intervals: {', and '.join(parts)}. {wrong}"


def risk_sentence(figures: PolicyFigures) -> str:
    """Return the share of the risk that the burns remove, and why it cannot be compared between commit times."""
    if figures.burns == 0:
        return ""
    shares = " to ".join(dict.fromkeys(map(_format_share, (figures.removed_low, figures.removed_high))))
    left = f"{format_pc(figures.risk_left)} ({format_pc(figures.risk_left_low)} to {format_pc(figures.risk_left_high)})"
    return (
        f"The burns remove {_format_share(figures.removed)} ({shares}) of the risk known at the commit time, and leave "
        f"{left}. Less is known at an earlier time, so do not compare that share between commit times."
    )


def cost_sentence(figures: PolicyFigures) -> str:
    """Return the policy's cost in reviews a day and in delta-v; empty if there is nothing to say."""
    words = f"The policy takes {_format_rate(figures.reviews_a_day)} reviews a day." if figures.years > 0 else ""
    if figures.burns == 0:
        return words
    if figures.burns_sized == 0:
        return f"{words} The messages have no geometry to size the burns with."
    which = "The burns" if figures.burns_sized == figures.burns else f"The {figures.burns_sized:,} that can be sized"
    return f"{words} {which} take about {format_speed(round_two_digits(figures.dv_m_s, up=True))} in all."


def policy_cautions(replay: Replay, figures: PolicyFigures) -> list[str]:
    """Return what the record cannot tell, or what would make these figures mislead."""
    found = []
    if replay.events["tca"].isna().any():
        found.append("Some or all of these events have no date, so there are no yearly rates.")
    elif not replay.years >= MIN_YEARS:
        span = _format_years(np.nan_to_num(replay.years))
        found.append(f"This record of {span} is too short to defend a policy with. Its yearly rates are rough.")
    elif _has_gaps(replay):
        found.append(
            "The satellites' records cover different years, which lowers the yearly rates. Take one at a time."
        )
    if figures.cannot_burn:
        found.append(
            f"No burn is counted for {format_count(figures.cannot_burn, 'event')} whose satellite cannot manoeuvre."
        )
    if figures.stale:
        found.append(
            f"No burn or risk is counted for {format_count(figures.stale, 'event')} whose Pc stood at the threshold, "
            f"but was over {OLDEST_DAYS:g} days old."
        )
    if figures.burns_unchecked:
        found.append(
            f"{figures.burns_unchecked:,} of the burns had no later Pc, so more may have been needless. Where a "
            "record stops before TCA, late events are missed too."
        )
    if replay.events["only_summaries"].any():
        found.append(
            "Public summaries stop when the Pc falls. So they overstate the burns, and hide the needless ones."
        )
    return found


def _at_commit_time(at_tca: Timelines, hours: float) -> pd.DataFrame:
    """Return one table of `Replay.at`, indexed by event number."""
    known = at_tca.known & (at_tca.timeline.days >= hours / 24)
    timeline: GoverningTimeline = at_tca.timeline.limited_to(known)
    governing, flown = timeline.governing_pc(known), timeline.without_candidates(known)
    event, is_fresh = timeline.event[governing.rows], timeline.days[governing.source] - hours / 24 <= OLDEST_DAYS
    found = pd.DataFrame(_burn_terms(at_tca.messages, governing.source, hours), index=event)
    return found.assign(
        governing_risk=governing.risk,
        risk=np.where(is_fresh, governing.risk, np.nan),
        peak_risk=pd.Series(timeline.governing_risk[flown]).groupby(timeline.event[flown]).max(),
    )


def _burn_terms(messages: pd.DataFrame, rows: np.ndarray, hours: float) -> dict[str, np.ndarray]:
    """Return by how much a burn of v m/s raises the squared miss in sigmas: by 2 v `slope` + v² `curve`."""
    plane = Plane(*(part[rows] for part in plane_of(messages)))
    velocity = np.column_stack([numbers(messages, f"relative_velocity_{axis}")[rows] for axis in RTN])
    with np.errstate(all="ignore"):  # most tables have no geometry, and a damaged one may hold any number
        shift = project(shift_per_m_s(1000 * numbers(messages, "t_j2k_sma")[rows], 3600 * hours), velocity, np.eye(3))
        sigmas = np.array([plane.sigma_major, plane.sigma_minor])
        miss = np.array(plane.miss_on_axes()) / sigmas
        moved = np.array(plane._replace(miss_x=shift.miss_x, miss_y=shift.miss_y).miss_on_axes()) / sigmas
        return {"slope": np.abs((miss * moved).sum(axis=0)), "curve": (moved**2).sum(axis=0)}


def _burn_sizes(burnt: pd.DataFrame, pc_after: float) -> np.ndarray:
    """Return the m/s that bring each Pc down to that one, for a radius well below the sigmas. NaN without geometry."""
    slope, curve = burnt["slope"].to_numpy(), burnt["curve"].where(burnt["curve"] > 0).to_numpy()
    rise = 2 * np.log(10 ** burnt["risk"].to_numpy() / pc_after)
    return (np.sqrt(slope**2 + curve * rise) - slope) / curve


def _has_gaps(replay: Replay) -> bool:
    """Tell whether most events are of satellites whose own record spans under three quarters of the whole."""
    tca = replay.events.groupby("satellite")["tca"]
    years = (tca.transform("max") - tca.transform("min")).dt.days / DAYS_A_YEAR
    return bool(years.median() < 0.75 * replay.years)


def _format_years(years: float) -> str:
    return f"{years:.1f} years" if years >= MIN_YEARS else format_count(max(round(years * DAYS_A_YEAR), 1), "day")


def _format_rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _format_share(value: float) -> str:
    """Return a share as a percentage of at most 99%, since a burn never removes all of a risk."""
    return f"{min(max(0.0, value), 0.99):.0%}"
