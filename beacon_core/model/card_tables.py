"""A model's card, as tables to show."""

import pandas as pd

from beacon_core.model.bundle import Bundle, Card
from beacon_core.model.ensemble import MEMBERS
from beacon_core.model.features import FEATURES, by_source


def card_table(bundle: Bundle) -> pd.DataFrame:
    card, domain = bundle.card, bundle.card.domain
    kind = "simulated" if card.simulated else "real"
    positives = f"{card.high_risk_events:,} {card.question.positive}"
    floored = [str(day) for day, floor in enumerate(card.floors) if floor is not None]
    rows = {
        "Data": f"{', '.join(card.sources) or 'the workspace'} ({kind})",
        "Trained on": f"{card.events:,} events, {positives} ({card.high_risk_events / card.events:.2%})",
        **{
            f"From {name}": f"{events:,} events, {high:,} {card.question.positive}"
            for name, events, high in card.data_sets
        },
        "Left out": f"{card.events_left_out:,} events, unresolved or without a snapshot",
        "Gives the chance of": card.chance_of,
        "Chance of ending red": "given" if card.steps else "not given",
        "Floor": f"on days {', '.join(floored)} before TCA" if floored else "none",
        "For": card.question.data,
        "Base rate assumed": f"{card.base_rate:.2%}",
        "Lead times": f"{domain.nearest_days:g} to {domain.furthest_days:g} days before TCA",
        "Slowest encounter": "not known" if domain.slowest_m_s is None else f"{domain.slowest_m_s:,.0f} m/s",
        "Highest perigee": "not known" if domain.highest_km is None else f"{domain.highest_km:,.0f} km",
        "Ensemble": f"{MEMBERS} LightGBM members on {len(card.importance)} features, seed {card.seed}",
        "Stale labels": "kept in: leaky" if card.leaky else "left out",
        "Version": bundle.version,
    }
    return pd.DataFrame(rows.items(), columns=["Item", "Value"])


def importance_by_meaning(card: Card) -> pd.Series:
    shares = by_source(pd.Series(card.importance, name="share")).sort_values(ascending=False)
    return shares.rename(lambda name: FEATURES[name].meaning).rename_axis("feature")
