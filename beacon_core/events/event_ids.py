"""Give each cluster of messages (see `identity`) its event id.

In a workspace an event keeps its id as more messages arrive. When two events merge, the newer id becomes an alias of
the older. A "label" is the event id that a provider put on a message.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from beacon_core.events.duplicates import fullest_copy_rows
from beacon_core.events.identity import catalogue_numbers
from beacon_core.formatting import format_count
from beacon_core.schema import texts, times


@dataclass(frozen=True)
class KnownIds:
    """The ids that a workspace has already assigned.

    `ages` ranks each id by when it was assigned, the oldest lowest. `aliases` maps each alias to its event's id.
    """

    ages: Mapping[str, int] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class AssignedIds:
    """Each message's event id, the new aliases of those events, and the ids that needed a suffix to be unique."""

    ids: pd.Series
    aliases: dict[str, str]
    reused: list[str]

    def warnings(self) -> list[str]:
        if not self.reused:
            return []
        return [
            f"Told apart by a suffix: {format_count(len(self.reused), 'event')} under an id that another pair or TCA "
            f"has, such as {self.reused[0]}."
        ]


def assign_event_ids(
    messages: pd.DataFrame, clusters: np.ndarray, earlier_ids: pd.Series | None = None, known: KnownIds | None = None
) -> AssignedIds:
    """Choose an id for each cluster.

    The `event_id` column of `messages` holds the providers' labels, and `earlier_ids` the ids that the workspace gave
    those messages before. An earlier id passes to the cluster that holds its earliest message. A cluster that inherits
    several keeps the oldest, and the others become aliases. Any other cluster takes its earliest label, or an id made
    of its objects and TCA. If that is taken, it gets a suffix: "-2", "-3" and so on.
    """
    known = known or KnownIds()
    rows = _earliest_first(messages, clusters, earlier_ids)
    preferred = _preferred_ids(messages, rows)
    # When a merged event splits again, the part whose id became an alias takes that id back.
    rows["has_alias"] = rows["cluster"].map(preferred).map(known.aliases).astype("str") == rows["earlier"]
    names, aliases = _inherited(rows, known)

    taken, reclaimable = {*known.ages, *known.aliases}, set(known.aliases)
    with_alias = set(rows["cluster"][rows["has_alias"]].tolist())
    needs_suffix = []
    for cluster, name in preferred.items():
        if cluster in names:
            continue
        if name not in taken or (cluster in with_alias and name in reclaimable):
            names[cluster] = name
            taken.add(name)
            reclaimable.discard(name)
        else:
            needs_suffix.append(cluster)
    suffixes_used: Counter[str] = Counter()
    for cluster in needs_suffix:
        name = preferred[cluster]
        while name in taken:
            suffixes_used[preferred[cluster]] += 1
            name = f"{preferred[cluster]}-{suffixes_used[preferred[cluster]] + 1}"
        names[cluster] = name
        taken.add(name)

    for label, cluster in _pairs(rows.dropna(subset="label").drop_duplicates("label"), "label", "cluster"):
        if label not in taken:
            aliases[label] = names[cluster]
    ids = pd.array([names[cluster] for cluster in range(len(names))], dtype="str").take(clusters)
    return AssignedIds(pd.Series(ids, index=messages.index), aliases, [preferred[cluster] for cluster in needs_suffix])


def _inherited(rows: pd.DataFrame, known: KnownIds) -> tuple[dict[int, str], dict[str, str]]:
    """Return the id of each cluster that keeps an earlier one, and the earlier ids that become aliases."""
    heirs = rows.dropna(subset="earlier").sort_values("has_alias", kind="stable").drop_duplicates("earlier")
    names: dict[int, str] = {}
    aliases = {}
    for earlier, cluster in sorted(_pairs(heirs, "earlier", "cluster"), key=lambda heir: known.ages[heir[0]]):
        if names.setdefault(cluster, earlier) != earlier:
            aliases[earlier] = names[cluster]
    return names, aliases


def _earliest_first(messages: pd.DataFrame, clusters: np.ndarray, earlier_ids: pd.Series | None) -> pd.DataFrame:
    """Return one row for each cluster, label and earlier id, in the order in which they may claim an id.

    Undated rows come first, since they have nothing but their id. Truncated copies come last, since their label may be
    truncated too.
    """
    rows = pd.DataFrame(
        {
            "cut": fullest_copy_rows(messages) != np.arange(len(messages)),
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


def _preferred_ids(messages: pd.DataFrame, rows: pd.DataFrame) -> dict[int, str]:
    """Return each cluster's preferred id, the earliest cluster first."""
    firsts = rows.drop_duplicates("cluster")
    labels = firsts["cluster"].map(rows.groupby("cluster")["label"].first()).astype("str")
    if labels.isna().any():
        unlabelled = labels.index[labels.isna()]
        labels[unlabelled] = _generated_ids(messages.iloc[unlabelled]).array
    return dict(zip(firsts["cluster"].tolist(), labels.tolist(), strict=True))


def _generated_ids(messages: pd.DataFrame) -> pd.Series:
    first, second = (catalogue_numbers(texts(messages, f"{side}_id")) for side in "tc")
    pair = (first + "-" + second).where(first <= second, second + "-" + first)
    return pair + "-" + messages["tca"].dt.strftime("%Y%m%dT%H%M%S").astype("str")


def _pairs(rows: pd.DataFrame, first: str, second: str) -> list[tuple[str, int]]:
    return list(zip(rows[first].tolist(), rows[second].tolist(), strict=True))
