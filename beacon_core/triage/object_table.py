"""An event's two objects, side by side, in words."""

import numpy as np
import pandas as pd

from beacon_core.events.own_pc import object_radius
from beacon_core.schema import RTN, has_placeholder, numbers
from beacon_core.triage.advice import Mobility, contacts_of, mobility_of, newest_text

_MOBILITY_WORDS = {Mobility.CAN: "yes", Mobility.CANNOT: "no", Mobility.UNKNOWN: ""}
_LAST_SEEN_WORDS = {0: "under a day before", 1: "1 to 2 days before", 2: "2 days before, or more"}


def object_table(messages: pd.DataFrame, standing: pd.DataFrame) -> pd.DataFrame:
    """What an object is comes from any message, and its figures from the one that stands. Empty rows are left out."""
    table = pd.DataFrame({"Primary": _facts(messages, standing, "t"), "Secondary": _facts(messages, standing, "c")})
    return table[(table != "").any(axis=1)].replace("", "not given")


def _facts(messages: pd.DataFrame, standing: pd.DataFrame, side: str) -> dict[str, str]:
    def text(name: str) -> str:
        return newest_text(messages, f"{side}_{name}")

    def number(name: str, form: str) -> str:
        value = numbers(standing, f"{side}_{name}")[0]
        return "" if np.isnan(value) else form.format(value)

    def joined(*parts: str) -> str:
        return ", ".join(filter(None, parts))

    (radius,), (source,) = object_radius(standing, side)
    sigmas = joined(*(number(f"sigma_{axis}", f"{axis.upper()} {{:,.0f}} m") for axis in RTN))
    return {
        "Name": text("name"),
        "Catalogue number": text("id"),
        "Type": joined(text("object_type"), text("size_class")).lower(),
        "Operator": text("operator"),
        "Contact": contacts_of(messages, side),
        "Can manoeuvre": _MOBILITY_WORDS[mobility_of(messages, side)],
        "Orbit used": newest_text(standing, f"{side}_ephemeris"),
        "Orbit fit": joined(
            number("weighted_rms", "weighted RMS {:.2f}"),
            number("residuals_accepted", "{:.0f}% of residuals accepted"),
            number("obs_used", "{:,.0f} observations"),
        ),
        "Last observed": _LAST_SEEN_WORDS.get(numbers(standing, f"{side}_time_lastob_end")[0], ""),
        "Position sigmas": sigmas + (" (a placeholder is in use)" if sigmas and has_placeholder(standing)[0] else ""),
        "Radius": f"{radius:.3g} m, from {source}" if source else "",
    }
