"""What a burn does to the Pc of its own event and of the satellite's other events.

Providers use other radii and shapes than BEACON. So `burn_radius` first finds a radius at which BEACON's Pc agrees with
the governing one. `OtherEventsEffect` then propagates the burn to each event, and `BurnEffect` sums that up.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.encounter import burn
from beacon_core.encounter.burn import MAX_BURN_LEAD_HOURS
from beacon_core.encounter.geometry import Plane
from beacon_core.encounter.probability_2d import collision_probability
from beacon_core.encounter.probability_3d import plane_at_peak
from beacon_core.events.geometry import plane_of, swap_objects
from beacon_core.events.pc_3d import GOVERNING_3D_RATIO, checked_risk, pairs_of, pc_3d_ratio
from beacon_core.formatting import format_count, format_pc, round_two_digits
from beacon_core.manoeuvres.search import Burn, can_be_sized
from beacon_core.schema import has_placeholder, numbers, risk_from_pc, texts, times
from beacon_core.triage.settings import Band, Settings

# A radius is fitted to the governing Pc only if they are within this factor. Beyond it, the geometry says little.
MAX_MISMATCH = 10.0
_NEGLIGIBLE_PC = 1e-12
# Another event has risen if its Pc grows by this factor, and ends within a decade of yellow.
MARKED_RISE = 1.2
_MAX_NAMED = 3


@dataclass(frozen=True, eq=False)
class BurnEffect:
    """The miss, Pc and band of an event after a burn, and the satellite's total Pc before and after.

    `others` are the satellite's other open events, with those that rise first. Their `pc_after` is NaN if it is
    unknown.
    """

    miss_m: float
    pc: float
    band: str
    total_before: float
    total_after: float
    others: pd.DataFrame

    @classmethod
    def of(cls, rows: pd.DataFrame, event_id: str, burn_at: pd.Timestamp, settings: Settings) -> "BurnEffect":
        """Return the effect of a burn for one event, from the rows of all the satellite's open events.

        The rows have the governing `pc`, and BEACON's `own_pc` and `pc_after` where those are known. An event before
        the burn keeps its Pc. In the total, so does one on which the effect is unknown.
        """
        after = rows["pc_after"].map(lambda pc: round_two_digits(pc, up=True)).mask(rows["tca"] <= burn_at, rows["pc"])
        band = settings.band(risk_from_pc(after.to_numpy()), rows["red_risk"].to_numpy())
        rises = (rows["pc_after"] > MARKED_RISE * rows["own_pc"]) & (after >= settings.yellow_pc / 10)
        rises |= (band == Band.RED) & (rows["band"] != Band.RED)
        total_after = round_two_digits(min(rows["pc_after"].fillna(rows["pc"]).sum(), 1), up=True)
        rows = rows.assign(pc_after=after, miss_after=np.floor(rows["miss_after"]), band_after=band, rises=rises)
        is_own = rows["event_id"] == event_id
        own, others = rows[is_own].iloc[0], rows.assign(worst_pc=after.fillna(rows["pc"]))[~is_own]
        others = others.sort_values(["rises", "worst_pc"], ascending=False)
        shown = ["event_id", "objects", "tca", "pc", "pc_after", "band_after", "miss_distance", "miss_after", "rises"]
        total_before = min(rows["pc"].sum(), 1)
        return cls(own["miss_after"], own["pc_after"], own["band_after"], total_before, total_after, others[shown])

    @property
    def leaves_a_red(self) -> bool:
        """Tell whether the event is still red, or another has risen and is."""
        return self.band == Band.RED or bool((self.others["rises"] & (self.others["band_after"] == Band.RED)).any())

    def own_sentence(self) -> str:
        return f"After it the miss is {self.miss_m:,.0f} m and the Pc {format_pc(self.pc)}, which is {self.band}."

    def others_sentences(self) -> list[str]:
        if self.others.empty:
            return ["The satellite has no other open event."]
        change = f"from {format_pc(self.total_before)} to {format_pc(self.total_after)}"
        words = [f"Over its {len(self.others) + 1:,} open events, the satellite's total Pc goes {change}."]
        risen = self.others[self.others["rises"]]
        words += [
            f"{event.objects} rises from {format_pc(event.pc)} to {format_pc(event.pc_after)} ({event.band_after})."
            for event in risen[:_MAX_NAMED].itertuples()
        ]
        if len(risen) > _MAX_NAMED:
            words.append(f"The Pc also rises in {format_count(len(risen) - _MAX_NAMED, 'more event')}.")
        if unknown := int(self.others["pc_after"].isna().sum()):
            words.append(f"Its effect on {format_count(unknown, 'event')} cannot be worked out, and is taken as none.")
        return words


class OtherEventsEffect:
    """What burns at some hours before one message's TCA do to any messages of its satellite."""

    def __init__(self, message: pd.DataFrame, hours: tuple[float, ...], others: pd.DataFrame) -> None:
        others = swap_objects(others, (texts(others, "t_id") != message["t_id"].iloc[0]).to_numpy())
        seen_s = (times(others, "tca") - message["tca"].iloc[0]).dt.total_seconds().to_numpy()
        usable = (
            can_be_sized(others)
            & np.isfinite(numbers(others, "radius"))
            & (np.abs(seen_s) <= 3600 * MAX_BURN_LEAD_HOURS)
        )
        self._pairs, self._radius_m = pairs_of(others[usable]), numbers(others, "radius")[usable]
        effects = burn.burn_effects(pairs_of(message).first[0], -3600 * np.array(hours), seen_s[usable])
        self._effects = dict(zip(hours, effects, strict=True))
        before = {
            "own_pc": burn.conservative_pc(self._pairs, self._radius_m),
            "miss_distance": burn.miss_m(self._pairs),
        }
        self._before = pd.DataFrame(before, index=others["event_id"][usable])

    def after(self, chosen: Burn) -> pd.DataFrame:
        """Return by event id the miss and BEACON's own Pc, before and after. It leaves out any that lacks a state."""
        burned = burn.apply_state_change(self._pairs, chosen.dv_m_s * self._effects[chosen.hours_before])
        return self._before.assign(
            pc_after=burn.conservative_pc(burned, self._radius_m), miss_after=burn.miss_m(burned)
        )


def governing_radius(messages: pd.DataFrame) -> np.ndarray:
    """Return for each message the radius in metres at which its geometry gives its Pc, or NaN if none does."""
    plane, radius = np.array(plane_of(messages)), numbers(messages, "radius")
    curved = pc_3d_ratio(messages) > GOVERNING_3D_RATIO
    if curved.any():
        plane[:, curved] = plane_at_peak(pairs_of(messages[curved]), radius[curved])
    matched = _matching_radius(Plane(*plane), radius, 10 ** checked_risk(messages))
    return np.where(has_placeholder(messages), np.nan, matched)


def burn_radius(messages: pd.DataFrame, is_own_pc: np.ndarray) -> np.ndarray:
    """Return the radius in metres with which to size a burn from each message.

    That is the message's radius where the Pc is BEACON's own. Elsewhere it is the larger of that and
    `governing_radius`, or NaN if there is no such radius.
    """
    own, matched = numbers(messages, "radius"), governing_radius(messages)
    return np.where(is_own_pc, own, np.where(np.isnan(matched), np.nan, np.fmax(matched, own)))


def _matching_radius(plane: Plane, radius_m: np.ndarray, pc: np.ndarray) -> np.ndarray:
    """Return the radius at which the encounter plane gives that Pc, or NaN if no plausible one does.

    A Pc that is negligible, or far below ours, keeps the message's own radius.
    """
    own = collision_probability(plane, radius_m)
    keeps_own = (pc < _NEGLIGIBLE_PC) | (pc < own / MAX_MISMATCH)
    fitted = np.where(np.isnan(radius_m), 10.0, radius_m)
    with np.errstate(all="ignore"):
        for _ in range(8):
            fitted = np.clip(fitted * np.sqrt(pc / collision_probability(plane, fitted)), 0.01, 1000)
        fits = np.isclose(collision_probability(plane, fitted), pc, rtol=0.2, atol=0) & ~(pc > own * MAX_MISMATCH)
    return np.where(keeps_own & np.isfinite(radius_m), radius_m, np.where(fits, fitted, np.nan))
