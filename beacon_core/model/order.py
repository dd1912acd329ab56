"""The served order: a model must never calm an analyst about a message that is alarming on its face."""

import numpy as np
import pandas as pd

RED, GO_BY_PC, UNSCORED = "red", "go by Pc", "unscored"


def must_see_rules(facts: pd.DataFrame, scored: np.ndarray, *, red_risk: float, threshold: float) -> np.ndarray:
    """The rule that puts each event under review whatever the budget; empty for the others."""
    standing, usable = facts["standing"].to_numpy(), facts["usable"].to_numpy()
    conditions = [standing >= red_risk, ~usable, ~scored & (standing >= threshold)]
    return np.select(conditions, [RED, UNSCORED, GO_BY_PC], "").astype(object)


def served_places(must_see: np.ndarray, soonest: np.ndarray, score: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """Each event's place from 0, shared by ties.

    First those that must be seen, soonest first; then by score, ties by risk; last those with no score, by risk.
    """
    tier = np.where(must_see, 0, np.where(np.isnan(score), 2, 1))
    keys = np.nan_to_num([-risk, np.where(must_see, soonest, -score), tier], nan=np.inf)
    order = np.lexsort(keys)
    ordered, places = keys[:, order], np.zeros(len(order), dtype=int)
    places[order[1:]] = np.cumsum((ordered[:, 1:] != ordered[:, :-1]).any(axis=0))
    return places
