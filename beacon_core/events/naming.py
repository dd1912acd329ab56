"""Give each cluster of messages its event id. In a workspace an id lasts."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from beacon_core.events.copies import whole_copies
from beacon_core.events.identity import catalogue_numbers
from beacon_core.schema import texts, times
from beacon_core.words import counted


@dataclass(frozen=True)
class KnownIds:
    """What a workspace has given out: each event's id with its age (the lower the older), and each alias's event."""

    ages: Mapping[str, int] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Naming:
    """Each message's event id; other names of those events; and the providers' ids that needed a suffix."""

    ids: pd.Series
    aliases: dict[str, str]
    reused: list[str]

    def warnings(self) -> list[str]:
        if not self.reused:
            return []
        return [
            f"Told apart by a suffix: {counted(len(self.reused), 'event')} under an id that another pair or TCA has, "
            f"such as {self.reused[0]}."
        ]


def name_events(
    messages: pd.DataFrame, clusters: np.ndarray, earlier_ids: pd.Series | None = None, known: KnownIds | None = None
) -> Naming:
    """Name each cluster. `messages` have their provider's label as `event_id`, and had the `earlier_ids` here.

    A cluster keeps the oldest id whose earliest message it holds, and the others become aliases. Failing that it
    takes its earliest label, or one made of its objects and TCA, with a suffix if that is taken.
    """
    known = known or KnownIds()
    rows = _earliest_first(messages, clusters, earlier_ids)
    wanted = _wanted_ids(messages, rows)
    # When a join is undone, the part whose id became an alias takes that back rather than the other's.
    rows["has_alias"] = rows["cluster"].map(wanted).map(known.aliases).astype("str") == rows["earlier"]
    names, aliases = _inherited(rows, known)

    taken, reclaimable = {*known.ages, *known.aliases}, set(known.aliases)
    with_alias, crowded = set(rows["cluster"][rows["has_alias"]].tolist()), []
    for cluster, name in wanted.items():
        if cluster in names:
            continue
        if name not in taken or (cluster in with_alias and name in reclaimable):
            names[cluster] = name
            taken.add(name)
            reclaimable.discard(name)
        else:
            crowded.append(cluster)
    copies: Counter[str] = Counter()
    for cluster in crowded:
        name = wanted[cluster]
        while name in taken:
            copies[wanted[cluster]] += 1
            name = f"{wanted[cluster]}-{copies[wanted[cluster]] + 1}"
        names[cluster] = name
        taken.add(name)

    for label, cluster in _pairs(rows.dropna(subset="label").drop_duplicates("label"), "label", "cluster"):
        if label not in taken:
            aliases[label] = names[cluster]
    ids = pd.array([names[cluster] for cluster in range(len(names))], dtype="str").take(clusters)
    return Naming(pd.Series(ids, index=messages.index), aliases, [wanted[cluster] for cluster in crowded])


def _inherited(rows: pd.DataFrame, known: KnownIds) -> tuple[dict[int, str], dict[str, str]]:
    """The id of each cluster that keeps one, and the ids that become aliases."""
    heirs = rows.dropna(subset="earlier").sort_values("has_alias", kind="stable").drop_duplicates("earlier")
    names: dict[int, str] = {}
    aliases = {}
    for earlier, cluster in sorted(_pairs(heirs, "earlier", "cluster"), key=lambda heir: known.ages[heir[0]]):
        if names.setdefault(cluster, earlier) != earlier:
            aliases[earlier] = names[cluster]
    return names, aliases


def _earliest_first(messages: pd.DataFrame, clusters: np.ndarray, earlier_ids: pd.Series | None) -> pd.DataFrame:
    """Order the rows: undated ones first, which have nothing but their id, and cut copies last, whose id may be cut."""
    rows = pd.DataFrame(
        {
            "cut": whole_copies(messages) != np.arange(len(messages)),
            "dated": times(messages, "tca").notna().to_numpy(),
            "created": times(messages, "created").array,
            "tca": times(messages, "tca").array,
            "cluster": clusters,
            "label": messages["event_id"].astype("str").array,
            "earlier": pd.array([None] * len(messages), dtype="str") if earlier_ids is None else earlier_ids.array,
        }
    )
    rows = rows.sort_values(["cut", "dated", "created", "tca"]).drop_duplicates(["cluster", "label", "earlier"])
    return rows.sort_values(["cut", "dated", "created", "tca", "label"])


def _wanted_ids(messages: pd.DataFrame, rows: pd.DataFrame) -> dict[int, str]:
    """The id that each cluster would like, the earliest cluster first."""
    firsts = rows.drop_duplicates("cluster")
    labels = firsts["cluster"].map(rows.groupby("cluster")["label"].first()).astype("str")
    if labels.isna().any():
        unlabelled = labels.index[labels.isna()]
        labels[unlabelled] = _made_up_ids(messages.iloc[unlabelled]).array
    return dict(zip(firsts["cluster"].tolist(), labels.tolist(), strict=True))


def _made_up_ids(messages: pd.DataFrame) -> pd.Series:
    first, second = (catalogue_numbers(texts(messages, f"{side}_id")) for side in "tc")
    pair = (first + "-" + second).where(first <= second, second + "-" + first)
    return pair + "-" + messages["tca"].dt.strftime("%Y%m%dT%H%M%S").astype("str")


def _pairs(rows: pd.DataFrame, first: str, second: str) -> list[tuple[str, int]]:
    return list(zip(rows[first].tolist(), rows[second].tolist(), strict=True))
