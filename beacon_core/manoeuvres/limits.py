"""What a satellite can fly, and the check that a burn must pass before it is recorded."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.encounter.burn import MAX_BURN_LEAD_HOURS, MAX_BURN_M_S
from beacon_core.errors import BeaconError
from beacon_core.formatting import format_speed, format_time
from beacon_core.manoeuvres.plan import Burn
from beacon_core.manoeuvres.search import is_too_small
from beacon_core.triage.decisions import Stage
from beacon_core.triage.settings import Settings

# Each burn that a message may or may not include doubles its readings.
MAX_BURNS_AHEAD = 6
MAX_EPHEMERIDES, MAX_EPHEMERIS_NAME = 20, 200


@dataclass(frozen=True)
class BurnLimits:
    """`lead_hours` is the time that a satellite needs from a decision to a burn."""

    can_manoeuvre: bool = True
    lead_hours: float = 0.0
    least_m_s: float = 0.0

    @classmethod
    def of(cls, satellite: str, settings: Settings, *, can_manoeuvre: bool) -> "BurnLimits":
        own = settings.own_limits(pd.DataFrame({"t_id": [satellite], "c_id": [""]}, dtype="str")).iloc[0]
        return cls(can_manoeuvre, float(own["lead_hours"]), float(own["min_dv_m_s"]))

    @property
    def lead(self) -> pd.Timedelta:
        return pd.Timedelta(hours=self.lead_hours)

    def why_not_flyable(self, at: pd.Timestamp | None, dv_m_s: float | None, decided_at: pd.Timestamp) -> str:
        """Return which limit a burn breaks, if it is decided at that time; empty if it breaks none."""
        if not self.can_manoeuvre:
            return "the satellite cannot manoeuvre"
        if at is not None and at < decided_at + self.lead:
            earliest = format_time((decided_at + self.lead).ceil("min"))
            return (
                f"the satellite needs {self.lead_hours:g} h from a decision to a burn, so the earliest is at {earliest}"
            )
        if dv_m_s and is_too_small(np.array(dv_m_s), self.least_m_s):
            return f"the satellite's least burn is {format_speed(self.least_m_s)}"
        return "its size is 0" if dv_m_s == 0 else ""


def check_burn(burn: Burn, meant_for: pd.DataFrame, limits: BurnLimits, now: pd.Timestamp) -> None:
    """Raise if a burn cannot be recorded at its stage. `meant_for` are the queue's rows of the events it is new to."""
    if burn.dv_m_s is not None and not 0 < abs(burn.dv_m_s) <= MAX_BURN_M_S:
        raise BeaconError(f"A burn's size is above 0, and at most {MAX_BURN_M_S:g} m/s either way.")
    if burn.at is not None:
        for tca in meant_for["tca"]:
            if pd.isna(tca):
                raise BeaconError("This event has no dates, so leave the burn's time empty.")
            if not pd.Timedelta(0) < tca - burn.at <= pd.Timedelta(hours=MAX_BURN_LEAD_HOURS):
                raise BeaconError(
                    f"A burn comes within {MAX_BURN_LEAD_HOURS:g} h before TCA, which is at {format_time(tca)}."
                )
        if burn.stage is Stage.FLOWN and burn.at > now:
            raise BeaconError("That burn's time is still ahead. If it was flown sooner, change its time first.")
        if burn.stage is Stage.SCREENED and burn.at <= now:
            raise BeaconError("That burn's time has passed. Mark it flown, change it or drop it.")
    # A burn that has been flown has shown what the satellite can do.
    at, dv_m_s = (burn.at, burn.dv_m_s) if burn.is_ahead else (None, None)
    if problem := limits.why_not_flyable(at, dv_m_s, burn.recorded_at):
        raise BeaconError(f"Not recorded: {problem}.")


def check_ephemerides(burn: Burn) -> None:
    names = [each.name for each in burn.ephemerides]
    if len(names) > MAX_EPHEMERIDES or not all(0 < len(name) <= MAX_EPHEMERIS_NAME for name in names):
        raise BeaconError(
            f"A burn names at most {MAX_EPHEMERIDES} ephemerides, each of 1 to {MAX_EPHEMERIS_NAME} characters."
        )
