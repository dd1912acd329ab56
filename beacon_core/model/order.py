"""The served order: a model must never calm an analyst about a message that is alarming on its face."""

from enum import StrEnum

import numpy as np


class Rule(StrEnum):
    """What puts an event under review."""

    RED = "red"
    GO_BY_PC = "go by Pc"
    UNSCORED = "unscored"
    BUDGET = "budget"
    UNCERTAIN = "uncertain"


MUST_SEE = (Rule.RED, Rule.GO_BY_PC, Rule.UNSCORED)


def must_see_rules(
    standing_risk: np.ndarray, usable: np.ndarray, scored: np.ndarray, *, red_risk: float, threshold: float
) -> np.ndarray:
    """The rule that puts each event under review whatever the budget; empty for the others."""
    conditions = [standing_risk >= red_risk, ~usable, ~scored & (standing_risk >= threshold)]
    return np.select(conditions, [Rule.RED.value, Rule.UNSCORED.value, Rule.GO_BY_PC.value], "").astype(object)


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
