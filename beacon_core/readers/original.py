"""Find a message's own text in the files that it was read from. They are read again, so that no load need keep it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from beacon_core.readers.reader import Batch, Reader
from beacon_core.readers.sources import Source, find_files
from beacon_core.schema import numbers, texts, times


def find_text(items: Iterable[Path | Source], message: pd.DataFrame) -> tuple[str, int, str] | None:
    """Its file's name, its position there and its text. None for a row of a table, or if the file has changed."""
    reader = Reader(keep_text=True)

    def batches() -> Iterator[Batch]:
        for found in find_files(items):
            yield from reader.read(found)
        yield from reader.finish()

    wanted = _identity(message).iloc[0]
    for batch in batches():
        if batch.table is None and len(same := batch.messages[_identity(batch.messages) == wanted]):
            fullest = same.sort_values("stated_values").iloc[-1]
            return reader.files[fullest["file"]].name, int(fullest["position"]), fullest["text"]
    return None


def _identity(messages: pd.DataFrame) -> pd.Series:
    """MESSAGE_ID is not unique, and the message may have been turned round."""
    first, second = texts(messages, "t_id"), texts(messages, "c_id")
    parts = (
        *(times(messages, name).astype("int64") for name in ("created", "tca")),
        *(numbers(messages, name).astype("float32") for name in ("stated_pc", "miss_distance")),
        texts(messages, "message_id"),
        (first + second).where(first <= second, second + first),
    )
    return pd.Series(list(map(str, zip(*(part.tolist() for part in parts), strict=True))), index=messages.index)
