"""What one burn does to its event and to the satellite's others. Figures are rounded to the safe side."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from beacon_core.schema import risk_from_pc
from beacon_core.triage.settings import Band, Settings
from beacon_core.words import counted, pc_words, two_digits

# Another event has risen if its Pc grows by this factor, and ends within a decade of yellow.
MARKED_RISE = 1.2
_MOST_NAMED = 3


@dataclass(frozen=True, eq=False)
class BurnOutcome:
    """`others` are the satellite's other open events, those that rise first. Their `pc_after` is NaN if unknown."""

    miss_m: float
    pc: float
    band: str
    total_before: float
    total_after: float
    others: pd.DataFrame

    @classmethod
    def of(cls, rows: pd.DataFrame, event_id: str, burn_at: pd.Timestamp, settings: Settings) -> "BurnOutcome":
        """`rows` are all its open events, with the `pc` that stands, and BEACON's `own_pc` and `pc_after` where known.

        An event before the burn keeps its Pc. In the total, so does one on which the effect is unknown.
        """
        after = rows["pc_after"].map(lambda pc: two_digits(pc, up=True)).mask(rows["tca"] <= burn_at, rows["pc"])
        band = settings.band(risk_from_pc(after.to_numpy()), rows["red_risk"].to_numpy())
        rises = (rows["pc_after"] > MARKED_RISE * rows["own_pc"]) & (after >= settings.yellow_pc / 10)
        rises |= (band == Band.RED) & (rows["band"] != Band.RED)
        total_after = two_digits(min(rows["pc_after"].fillna(rows["pc"]).sum(), 1), up=True)
        rows = rows.assign(pc_after=after, miss_after=np.floor(rows["miss_after"]), band_after=band, rises=rises)
        is_own = rows["event_id"] == event_id
        own, others = rows[is_own].iloc[0], rows.assign(gravest=after.fillna(rows["pc"]))[~is_own]
        others = others.sort_values(["rises", "gravest"], ascending=False)
        shown = ["event_id", "objects", "tca", "pc", "pc_after", "band_after", "miss_distance", "miss_after", "rises"]
        total_before = min(rows["pc"].sum(), 1)
        return cls(own["miss_after"], own["pc_after"], own["band_after"], total_before, total_after, others[shown])

    @property
    def leaves_a_red(self) -> bool:
        """Tell whether the event is still red, or another has risen and is."""
        return self.band == Band.RED or bool((self.others["rises"] & (self.others["band_after"] == Band.RED)).any())

    def own_sentence(self) -> str:
        return f"After it the miss is {self.miss_m:,.0f} m and the Pc {pc_words(self.pc)}, which is {self.band}."

    def others_sentences(self) -> list[str]:
        if self.others.empty:
            return ["The satellite has no other open event."]
        change = f"from {pc_words(self.total_before)} to {pc_words(self.total_after)}"
        words = [f"Over its {len(self.others) + 1:,} open events, the satellite's total Pc goes {change}."]
        risen = self.others[self.others["rises"]]
        words += [
            f"{event.objects} rises from {pc_words(event.pc)} to {pc_words(event.pc_after)} ({event.band_after})."
            for event in risen[:_MOST_NAMED].itertuples()
        ]
        if len(risen) > _MOST_NAMED:
            words.append(f"The Pc also rises in {counted(len(risen) - _MOST_NAMED, 'more event')}.")
        if unknown := int(self.others["pc_after"].isna().sum()):
            words.append(f"Its effect on {counted(unknown, 'event')} cannot be worked out, and is taken as none.")
        return words
