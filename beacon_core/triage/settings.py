"""A team's settings, such as its Pc limits, deadline and budget, and the bands that those limits define."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np
import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.events.fleet import Fleet, primary_limit, strictest_limit
from beacon_core.events.geometry import check_radius
from beacon_core.events.governing import Bands, limit_risk
from beacon_core.events.identity import object_keys
from beacon_core.formatting import format_limit, format_pc
from beacon_core.model.bundle import Bundle, Model
from beacon_core.model.calibration import check_base_rate
from beacon_core.model.order import Limits
from beacon_core.model.target import PredictionTarget
from beacon_core.readers.tables.description import Description
from beacon_core.schema import RED_PC, YELLOW_PC

MAX_REVIEWS = 5000
# A burn must come about half an orbit before TCA to change the miss.
BURN_TAKES_HOURS = 1.0
# The time for one screening of the burn by the provider.
USUAL_LEAD_HOURS = 8.0
# Unless the team sets a safe Pc, a burn must reach this share of the red limit, as NASA asks.
SAFE_SHARE = 0.03
MODEL_FIELDS = {PredictionTarget.FINAL_RISK: "model", PredictionTarget.STILL_RED: "public_model"}


# What each limit is called, and how its value is written.
_LIMITS: dict[str, tuple[str, Callable[[float], str]]] = {
    "red_pc": ("red from", format_limit),
    "yellow_pc": ("yellow from", format_limit),
    "deadline_hours": ("deadline", "{:g} h".format),
    "alarm_hours": ("alarm window", "{:g} h".format),
    "safe_pc": ("safe Pc", format_limit),
    "lead_hours": ("lead", "{:g} h".format),
    "min_dv_m_s": ("least burn", "{:g} m/s".format),
    "default_radius_m": ("default radius", "{:g} m".format),
}


class Band(StrEnum):
    """The colour of a Pc, from the mildest to the worst. A Pc that is not known is never green."""

    GREEN = "green"
    UNKNOWN = "unknown"
    YELLOW = "yellow"
    RED = "red"

    @property
    def severity(self) -> int:
        """Its place in that order, from 0 for green to 3 for red."""
        return list(Band).index(self)

    @classmethod
    def of_severity(cls, severity: int) -> "Band":
        return list(cls)[severity]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All that a team can set.

    A red event that is watched or escalated alarms from `alarm_hours` before its deadline. `base_rates` has
    pairs of a model's name and the rate to assume with it. Any other model assumes its own.

    A burn is sized to reach `safe_pc`, comes `lead_hours` or more after its decision, and is at least `min_dv_m_s`. A
    satellite of the `fleet` may have its own red limit, deadline and burn limits. `headings` describe the user's own
    tables, newest first. `model` and `public_model` name the team's bundles, and `originator` its account at
    Space-Track. `acknowledged_silences` has the keys of those that no longer warn.

    The budget and those names are left out of comparisons, so that changing them does not empty the caches that are
    keyed by the settings.
    """

    red_pc: float = RED_PC
    yellow_pc: float = YELLOW_PC
    reviews_a_day: int = field(default=20, compare=False)
    base_rates: tuple[tuple[str, float], ...] = ()
    default_radius_m: float | None = None
    deadline_hours: float = 24.0
    day_starts_hour: int = 0
    alarm_hours: float = 6.0
    safe_pc: float | None = None
    lead_hours: float | None = None
    min_dv_m_s: float = 0.005
    fleet: Fleet = ()
    headings: tuple[Description, ...] = ()
    review_percent: int = field(default=10, compare=False)
    budget_unit: str | None = field(default=None, compare=False)
    model: str | None = field(default=None, compare=False)
    public_model: str | None = field(default=None, compare=False)
    originator: str = field(default="", compare=False)
    acknowledged_silences: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        if not 0 < self.yellow_pc < self.red_pc <= 1:
            raise BeaconError("The yellow Pc must be above 0 and below the red one, and the red one at most 1.")
        for _, rate in self.base_rates:
            check_base_rate(rate)
        check_radius(self.default_radius_m)
        for satellite in self.fleet:
            if satellite.red_pc is not None and satellite.red_pc <= self.yellow_pc:
                raise BeaconError(f"The red Pc of {satellite.label} must be above the yellow one, {self.yellow_pc:g}.")

    @property
    def red_risk(self) -> float:
        return float(limit_risk(self.red_pc))

    @property
    def yellow_risk(self) -> float:
        return float(limit_risk(self.yellow_pc))

    @property
    def limits(self) -> Limits:
        return Limits(self.red_risk, self.yellow_risk, self.deadline_hours / 24)

    @property
    def bands(self) -> Bands:
        return Bands(self.red_pc, self.yellow_pc, self.fleet)

    def own_limits(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return each event's own limits, as columns.RANKED has them.

        If both objects are in the fleet, the stricter counts.
        """
        listed = [satellite.number for satellite in self.fleet]
        first, second = (object_keys(rows, side).isin(listed) if listed else False for side in "tc")
        # A burn must still be possible at the deadline. So a lead time that the user has set can make the deadline
        # earlier, while the default lead time is shortened to fit it.
        lead = primary_limit(self.fleet, rows, "lead_hours", np.nan if self.lead_hours is None else self.lead_hours)
        deadline = strictest_limit(self.fleet, rows, "deadline_hours", self.deadline_hours, np.fmax)
        deadline = np.fmax(deadline, lead + BURN_TAKES_HOURS)
        return pd.DataFrame(
            {
                "in_fleet": first | second,
                "red_risk": self.bands.red_risk(rows),
                "deadline_hours": deadline,
                "lead_hours": np.where(np.isnan(lead), (deadline - BURN_TAKES_HOURS).clip(0, USUAL_LEAD_HOURS), lead),
                "min_dv_m_s": primary_limit(self.fleet, rows, "min_dv_m_s", self.min_dv_m_s),
            },
            index=rows.index,
        )

    def for_event(self, event: pd.Series) -> "Settings":
        """Return the settings with one event's own red limit and deadline."""
        red_pc = float(f"{10 ** event['red_risk']:.9g}")
        return replace(self, red_pc=red_pc, deadline_hours=float(event["deadline_hours"]), fleet=())

    def safe_pcs(self, red_risk: np.ndarray) -> np.ndarray:
        """Return the Pc that a burn must reach, for each red limit (log10 Pc). A set one counts if it is below that."""
        red_pc, chosen = 10**red_risk, self.safe_pc or np.nan
        return np.where(chosen < red_pc, chosen, SAFE_SHARE * red_pc)

    def changed_limits(self) -> list[str]:
        """Return a phrase for each limit that is not the default, such as "red from 1e-05 (default 1e-04)"."""
        defaults, found = Settings(), []
        for name, (label, write) in _LIMITS.items():
            value, default = getattr(self, name), getattr(defaults, name)
            if value != default:
                found.append(f"{label} {write(value)}" + ("" if default is None else f" (default {write(default)})"))
        for satellite in self.fleet:
            own = {name: value for name, value in vars(satellite).items() if name in _LIMITS and value is not None}
            if phrases := [f"{_LIMITS[name][0]} {_LIMITS[name][1](value)}" for name, value in own.items()]:
                found.append(f"for {satellite.label}, {', '.join(phrases)}")
        return found

    def check_safe_pc(self) -> None:
        if self.safe_pc is not None and self.safe_pc >= self.red_pc:
            raise BeaconError(f"The safe Pc must be below the red limit, {format_pc(self.red_pc)}.")

    def base_rate_for(self, model: Model | Bundle) -> float:
        """Return the base rate to assume with a model: the one that was set for it, or else its own."""
        return dict(self.base_rates).get(model.name, model.card.base_rate)

    def with_base_rate(self, model_name: str, rate: float | None) -> "Settings":
        """Return the settings with a rate for one model. None returns that model to its own."""
        rates = dict(self.base_rates) | {model_name: rate}
        return replace(self, base_rates=tuple((name, each) for name, each in sorted(rates.items()) if each is not None))

    def severity(self, risk: np.ndarray, red_risk: np.ndarray | None = None) -> np.ndarray:
        """Return the Band.severity of each risk (log10 Pc). `red_risk` gives each its own red limit."""
        is_red = risk >= (self.red_risk if red_risk is None else red_risk)
        severities = [Band.RED.severity, Band.YELLOW.severity, Band.GREEN.severity]
        return np.select([is_red, risk >= self.yellow_risk, ~np.isnan(risk)], severities, Band.UNKNOWN.severity)

    def band(self, risk: np.ndarray, red_risk: np.ndarray | None = None) -> np.ndarray:
        """Return the Band value of each risk (log10 Pc). `red_risk` gives each its own red limit."""
        return np.array([band.value for band in Band], dtype=object)[self.severity(risk, red_risk)]


def deadlines(events: pd.DataFrame) -> pd.Series:
    """Return when each event's decision is due, which is `deadline_hours` before its `tca`."""
    return events["tca"] - pd.to_timedelta(events["deadline_hours"], unit="h")
