"""A message's row of the table as two values: its numbers in one blob, and its texts joined.

SQLite hands Python one object a value, so a column each is several times as slow to read. And a layout names its own
columns, so a new column in the message table needs no migration.
"""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from beacon_core.schema import texts
from beacon_core.store.rows import as_doubles, as_times

_SEPARATOR = "\x1f"
_DOUBLE = np.dtype("<f8")


@dataclass(frozen=True)
class Layout:
    numbers: list[str]
    times: list[str]
    texts: list[str]

    @classmethod
    def of(cls, messages: pd.DataFrame) -> "Layout":
        kinds = {name: dtype.kind for name, dtype in sorted(messages.dtypes.items())}
        return cls(*([name for name, own in kinds.items() if own == kind] for kind in "fMO"))

    @classmethod
    def from_json(cls, text: str) -> "Layout":
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @property
    def id(self) -> int:
        return int.from_bytes(hashlib.blake2b(self.to_json().encode(), digest_size=6).digest())

    def pack(self, messages: pd.DataFrame) -> tuple[list[bytes], list[str]]:
        moments = [as_doubles(messages[name]) for name in self.times]
        doubles = np.column_stack([messages[self.numbers].to_numpy(dtype=_DOUBLE), *moments])
        doubles[np.isnan(doubles)] = np.nan  # one bit pattern, so that equal rows have equal digests
        words = [texts(messages, name).str.replace(_SEPARATOR, " ").tolist() for name in self.texts]
        return [row.tobytes() for row in doubles], list(map(_SEPARATOR.join, zip(*words, strict=True)))

    def unpack(self, blobs: Sequence[bytes], joined: Sequence[str], wanted: Collection[str]) -> dict[str, object]:
        """The wanted columns that have any value."""
        doubles = np.frombuffer(b"".join(blobs), _DOUBLE).reshape(len(blobs), -1)
        places = {name: at for at, name in enumerate((*self.numbers, *self.times)) if name in wanted}
        columns = {}
        for name, values in zip(places, np.ascontiguousarray(doubles[:, list(places.values())].T), strict=True):
            if not np.isnan(values).all():
                columns[name] = as_times(values) if name in self.times else values.copy()
        words = pc.split_pattern(pa.array(joined, pa.large_string()), _SEPARATOR)
        for at, name in enumerate(self.texts):
            if name in wanted:
                values = pc.list_element(words, at)
                values = pc.if_else(pc.equal(values, ""), None, values)
                if values.null_count < len(values):
                    columns[name] = pd.array(values, dtype="str")
        return columns
