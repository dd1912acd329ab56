"""Group messages into events, count repeats once, and notice ids that cover two encounters."""

import numpy as np
import pandas as pd

from beacon_core.readers.geometry import mirrored
from beacon_core.schema import numbers, risk_from_pc, run_starts, texts, times
from beacon_core.words import counted

WINDOW = pd.Timedelta(minutes=15)
# Formation flyers have distinct encounters three minutes apart.
SLOW_WINDOW = pd.Timedelta(seconds=90)
SLOW_SPEED_M_S = 50.0
KNOWN_COLUMNS = ["event_id", "t_id", "c_id", "tca"]


def known_events(messages: pd.DataFrame) -> pd.DataFrame:
    """The id, objects and latest TCA of each event that has them."""
    return messages.reindex(columns=KNOWN_COLUMNS).dropna().drop_duplicates("event_id", keep="last")


def generated_id(messages: pd.DataFrame) -> pd.Series:
    return _pair(messages) + "-" + messages["tca"].dt.strftime("%Y%m%dT%H%M%S").astype("str")


def has_generated_id(messages: pd.DataFrame) -> pd.Series:
    ids = messages["event_id"]
    return ids.str.replace(r"-\d{8}T\d{6}$", "", regex=True).eq(_pair(messages)) & times(messages, "tca").notna()


def group_events(messages: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """Give every message an event id, and turn it to face the same way as its event.

    A message keeps its own id. Otherwise it joins the same two objects' event with a TCA close by, a known one first.
    """
    messages = messages.sort_values(["created", "t_id", "tca"], kind="stable").reset_index(drop=True)
    own = messages["event_id"].astype("str")
    window = pd.Series(WINDOW, index=messages.index).mask(
        numbers(messages, "relative_speed") < SLOW_SPEED_M_S, SLOW_WINDOW
    )
    by_time = pd.DataFrame({"pair": _pair(messages), "tca": messages["tca"], "window": window}).sort_values("tca")

    ids = own
    if len(known):
        anchors = pd.DataFrame({"pair": _pair(known), "tca": known["tca"], "known_tca": known["tca"]})
        anchors = anchors.assign(known_id=known["event_id"], generated=has_generated_id(known)).sort_values("tca")
        near = pd.merge_asof(by_time, anchors, on="tca", by="pair", direction="nearest").set_axis(by_time.index)
        near = near[(near["tca"] - near["known_tca"]).abs() <= near["window"]].reindex(messages.index)
        # An event that we had to name keeps that name when its provider starts naming it.
        adopts = own.isna() | (near["generated"].eq(True) & ~own.isin(known["event_id"]))
        ids = near["known_id"].where(adopts).astype("str").fillna(own)

    by_pair = by_time.sort_values("pair", kind="stable")
    opens = run_starts(by_pair["pair"]) | (by_pair["tca"].diff() > by_pair["window"])
    cluster = opens.cumsum().sort_index()
    ids = ids.fillna(ids.groupby(cluster).transform("first"))
    if ids.isna().any():
        firsts = messages[~cluster.duplicated()]
        ids = ids.fillna(cluster.map(generated_id(firsts).set_axis(cluster[firsts.index])))
    messages = messages.assign(event_id=ids.astype("str"))

    targets = pd.concat([known, messages[KNOWN_COLUMNS]]).drop_duplicates("event_id").set_index("event_id")["t_id"]
    target = messages["event_id"].map(targets)
    backwards = (messages["t_id"] != target) & (messages["c_id"] == target)
    if backwards.any():
        messages = pd.concat([messages[~backwards], mirrored(messages[backwards])], ignore_index=True)
    return messages


def identity(messages: pd.DataFrame) -> pd.DataFrame:
    """What a repeat shares with its original: not its message id, nor a Pc that depends on our radius."""
    dated = times(messages, "created").notna().to_numpy()
    stated, risk = numbers(messages, "stated_pc"), numbers(messages, "risk")
    ours = np.isnan(stated) & dated & np.isfinite(numbers(messages, "plane_sigma_major"))
    return pd.DataFrame(
        {
            "event_id": messages["event_id"],
            "series": texts(messages, "series"),
            "created": times(messages, "created"),
            "time_to_tca": messages["time_to_tca"].round(8),
            "risk": np.where(ours, np.nan, np.where(np.isnan(stated), risk, risk_from_pc(stated))).round(6),
            "miss": np.where(dated, numbers(messages, "miss_distance"), np.nan).round(2),
            "sigma": np.where(ours, numbers(messages, "plane_sigma_major"), np.nan).round(2),
        }
    )


def without_repeats(messages: pd.DataFrame) -> pd.DataFrame:
    """Each message once. Copies that hold different columns complete each other."""
    keys = identity(messages)
    copies = keys.duplicated(keep=False).to_numpy()
    if not copies.any():
        return messages
    group = keys[copies].groupby(list(keys), dropna=False, sort=False).ngroup()
    merged = messages[copies].groupby(group.to_numpy()).first()
    return pd.concat([messages[~copies], merged], ignore_index=True)


def contradictions(messages: pd.DataFrame) -> list[str]:
    """Warnings about ids whose sorted messages cannot all describe one close approach."""
    same_event = ~run_starts(messages["event_id"])
    same_series = ~run_starts(messages["event_id"], texts(messages, "series"))
    risk_step = np.abs(np.diff(numbers(messages, "risk"), prepend=np.nan))
    days_step = np.abs(np.diff(numbers(messages, "time_to_tca"), prepend=np.nan))
    speed = pd.Series(numbers(messages, "relative_speed"))
    suspects = {
        "different risks at the same time": same_series & (days_step < 1e-6) & (risk_step > 0.01),
        "different relative speeds": same_event & (speed.diff().abs() > 20 + 0.1 * speed).to_numpy(),
        "TCAs hours apart": same_event & (times(messages, "tca").diff().abs() > 4 * WINDOW).to_numpy(),
    }
    for name, cause in (("mission_id", "different missions"), ("c_id", "different objects")):
        values = texts(messages, name)
        suspects[cause] = same_event & run_starts(values) & ((values != "") & (values.shift() != "")).to_numpy()
    return [warning(messages["event_id"][rows], cause) for cause, rows in suspects.items() if rows.any()]


def interleaved(tables: list[pd.DataFrame]) -> list[str]:
    """A warning about ids that two undated files both use for the same hour, with risks far apart."""
    if len(tables) < 2:
        return []
    rows = pd.concat([t[["event_id", "time_to_tca", "risk"]].assign(table=i) for i, t in enumerate(tables)])
    rows = rows.sort_values(["event_id", "time_to_tca"])
    clash = ~run_starts(rows["event_id"]) & run_starts(rows["table"])
    clash &= ((rows["time_to_tca"].diff() < 1 / 24) & (rows["risk"].diff().abs() > 3)).to_numpy()
    return (
        [warning(rows["event_id"][clash], "two files give very different risks within an hour")] if clash.any() else []
    )


def warning(ids: pd.Series, cause: str) -> str:
    distinct = ids.unique()
    return (
        f"Messages contradict each other under {counted(len(distinct), 'event id')}, "
        f"such as {', '.join(distinct[:3])}: {cause}. "
        "An id is taken as one event; if these are different events, give them different ids."
    )


def _pair(messages: pd.DataFrame) -> pd.Series:
    first, second = texts(messages, "t_id"), texts(messages, "c_id")
    return (first + "-" + second).where(first <= second, second + "-" + first)
