"""Any mix of files, folders and archives into one message table. Formats are recognised by content."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from beacon_core.errors import BeaconError
from beacon_core.readers import ccsds, esa, events, spacetrack
from beacon_core.readers.cdm import messages_from_fields
from beacon_core.readers.fields import check_fields
from beacon_core.readers.geometry import with_own_pc
from beacon_core.readers.sources import Source, Unpacker, decode, one_file
from beacon_core.readers.tables import MAX_ROWS, Table, read_table
from beacon_core.readers.values import clean_text, heading
from beacon_core.schema import COLUMNS, ESSENTIAL, RISK_FLOOR, sort_messages
from beacon_core.words import counted

_LANDMARKS = frozenset({*ESSENTIAL, "true_risk", "high_risk"}) | spacetrack.LANDMARKS
_BINARY_TABLES = (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Without new tracking a final risk can equal an earlier one, but not for this share of events.
_CHANCE_REPEATS = 0.25
_KVN_CHARACTERS_A_BATCH = 2**26


@dataclass(frozen=True)
class Loaded:
    """`outcomes` has esa.OUTCOME_COLUMNS. `files` has file, status (read, flagged, skipped) and detail."""

    messages: pd.DataFrame
    outcomes: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=esa.OUTCOME_COLUMNS))
    files: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["file", "status", "detail"]))
    warnings: tuple[str, ...] = ()


def load(
    items: Iterable[Path | Source],
    *,
    outcomes: Path | Source | None = None,
    radius_m: float | None = None,
    columns: Collection[str] = COLUMNS,
    name_parts: bool = False,
    messages_required: bool = True,
) -> Loaded:
    """Read everything that can be read, and report the rest.

    `columns` limits what is parsed from tables. ESA's ids get the prefix `train-` or `test-` when both parts are
    there, or always with `name_parts`.
    """
    reader, unpacker = _Reader(columns), Unpacker()
    for source in unpacker.walk(items):
        try:
            reader.read(source)
        except BeaconError as error:
            reader.notes.append((source.name, "skipped", str(error)))
    reader.parse_pending()
    if outcomes is not None:
        reader.read_outcomes(outcomes)
    reader.notes += [(name, "skipped", reason) for name, reason in unpacker.skipped]

    parts = {esa.part_of_archive(name) for name, _ in reader.tables + reader.outcomes} - {None}
    name_parts |= any(table["event_id"].str.fullmatch(r"(train|test)-\d+").any() for _, table in reader.tables)
    tables, outcome_tables = (
        [_with_part(name, table) if name_parts or len(parts) > 1 else table for name, table in named]
        for named in (reader.tables, reader.outcomes)
    )
    warnings = events.interleaved([table for table in tables if "created" not in table])
    if reader.cdms:
        known = events.known_events(pd.concat(tables) if tables else pd.DataFrame())
        tables.append(events.group_events(pd.concat(reader.cdms, ignore_index=True), known))
    files = pd.DataFrame(reader.notes, columns=["file", "status", "detail"])
    if not tables and (messages_required or not outcome_tables):
        raise BeaconError(_nothing_read(files))
    if sum(map(len, tables)) > MAX_ROWS:
        raise BeaconError(f"These files hold more than the limit of {MAX_ROWS:,} messages. Load fewer at a time.")

    every = pd.concat(tables, ignore_index=True) if tables else no_messages()
    messages = sort_messages(with_own_pc(events.without_repeats(every), radius_m=radius_m))
    if len(messages) < len(every):
        warnings.append(f"Dropped {counted(len(every) - len(messages), 'repeat')} of other messages.")
    matched, outcome_warnings = _matched_outcomes(outcome_tables, messages)
    return Loaded(messages, matched, files, (*warnings, *outcome_warnings, *events.contradictions(messages)))


def no_messages() -> pd.DataFrame:
    return pd.DataFrame(columns=ESSENTIAL, dtype=float).astype({"event_id": "str"})


@dataclass
class _Reader:
    """What one load has gathered so far."""

    columns: Collection[str]
    tables: list[tuple[str, pd.DataFrame]] = field(default_factory=list)
    outcomes: list[tuple[str, pd.DataFrame]] = field(default_factory=list)
    cdms: list[pd.DataFrame] = field(default_factory=list)
    notes: list[tuple[str, str, str]] = field(default_factory=list)
    _kvn: list[tuple[str, str]] = field(default_factory=list)
    _kvn_characters: int = 0
    _records: list[pd.DataFrame] = field(default_factory=list)

    def read(self, source: Source) -> None:
        text = "" if source.read(4) in _BINARY_TABLES else str(decode(source.head()))
        opening = text.lstrip()[:1]
        if opening not in ("{", "[", "<") and not ccsds.is_kvn(text):
            self._add_table(source.name, read_table(source, self._treatment, _LANDMARKS))
            return
        if len(source.head()) < source.size:
            text = str(decode(source.read()))
        if opening in ("{", "["):
            self._records.append(spacetrack.raw_fields(spacetrack.records_from_json(text), source.name))
            return
        self._kvn.append((source.name, ccsds.xml_as_kvn(text) if opening == "<" else text))
        self._kvn_characters += len(text)
        if self._kvn_characters > _KVN_CHARACTERS_A_BATCH:
            self.parse_pending()

    def read_outcomes(self, item: Path | Source) -> None:
        source = one_file(item)
        try:
            self._add_outcomes(source.name, read_table(source, self._treatment, _LANDMARKS))
        except BeaconError as error:
            raise BeaconError(f"{source.name}: {error}.") from error

    def parse_pending(self) -> None:
        """Messages are small and many, so they are checked in batches."""
        if self._kvn:
            names, texts = map(list, zip(*self._kvn, strict=True))
            raw = ccsds.parse_kvn(texts, names)
            self.notes += [(name, "skipped", "it holds no message") for name in sorted(set(names) - set(raw["file"]))]
            self._add_cdms(raw)
        if self._records:
            self._add_cdms(pd.concat(self._records, ignore_index=True))
        self._kvn, self._kvn_characters, self._records = [], 0, []

    def _treatment(self, name: str) -> str | None:
        column = esa.SCHEMA_NAMES.get(name, "")
        if column in self.columns:
            return "number" if COLUMNS[column].kind == "number" else "text"
        return "text" if name in esa.OUTCOME_HEADINGS or spacetrack.field_for(name) else None

    def _add_table(self, name: str, table: Table) -> None:
        headings = set(map(heading, table.headings))
        if headings & spacetrack.LANDMARKS and "risk" not in headings:
            records = table.cells[table.cells.apply(clean_text).notna().any(axis=1)]
            if records.empty:
                raise BeaconError("it has a header but no rows")
            self._add_cdms(spacetrack.raw_fields(records, name), table.decimal)
        elif headings & {"true_risk", "high_risk"} and "risk" not in headings:
            self._add_outcomes(name, table)
        elif headings & _LANDMARKS:
            messages = esa.messages_from(table)
            self.tables.append((name, messages))
            unknown = sorted(headings - set(esa.SCHEMA_NAMES) - {""})
            ignored = f"; ignored: {', '.join(unknown[:10])}" if unknown else ""
            self.notes.append((name, "read", f"{counted(len(messages), 'message')}{ignored}"))
        else:
            raise BeaconError("it is not a conjunction message, or a table with event_id, time_to_tca and risk")

    def _add_outcomes(self, name: str, table: Table) -> None:
        self.outcomes.append((name, esa.outcomes_from(table)))
        self.notes.append((name, "read", f"{counted(len(self.outcomes[-1][1]), 'outcome')}"))

    def _add_cdms(self, raw: pd.DataFrame, decimal: str = ".") -> None:
        fields, refused = check_fields(raw, decimal)
        self.notes += [(name, "skipped", cause) for name, cause in refused]
        if fields.empty:
            return
        messages = messages_from_fields(fields)
        self.cdms.append(messages)
        counts = fields["file"].value_counts(sort=False)
        self.notes += [(str(name), "read", f"{counted(count, 'message')}") for name, count in counts.items()]
        flagged = pd.concat([fields["file"], messages["faults"]], axis=1).dropna().drop_duplicates()
        self.notes += [(name, "flagged", faults) for name, faults in flagged.itertuples(index=False)]


def _with_part(name: str, table: pd.DataFrame) -> pd.DataFrame:
    part = esa.part_of_archive(name)
    if part is None:
        return table
    ids = table["event_id"]
    return table.assign(event_id=ids.where(~ids.str.isdigit(), f"{part}-" + ids))


def _matched_outcomes(tables: list[pd.DataFrame], messages: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The outcomes under the messages' ids, and warnings about them."""
    if not tables:
        return pd.DataFrame(columns=esa.OUTCOME_COLUMNS), []
    outcomes = pd.concat(tables, ignore_index=True)
    ids = pd.Series(messages["event_id"].unique(), dtype="str")
    # A spreadsheet may have dropped the leading zeros from one of the two files.
    bare = ids.set_axis(ids.str.lstrip("0"))
    bare = bare[~bare.index.duplicated(keep=False)]
    given = outcomes["event_id"]
    outcomes["event_id"] = given.where(given.isin(ids), given.str.lstrip("0").map(bare).fillna(given)).astype("str")
    outcomes = outcomes.drop_duplicates()
    if (twice := outcomes["event_id"].duplicated()).any():
        raise BeaconError(f"Event {outcomes['event_id'][twice].iloc[0]} has two different outcomes. Keep one.")
    warnings = []
    if len(messages) and (strays := (~outcomes["event_id"].isin(ids)).sum()):
        example = f"such as {outcomes['event_id'][~outcomes['event_id'].isin(ids)].iloc[0]}; ids look like {ids[0]}"
        warnings.append(f"{strays:,} of {len(outcomes):,} outcomes belong to no loaded event, {example}.")
    return outcomes, warnings + _stale_warnings(outcomes, messages)


def _stale_warnings(outcomes: pd.DataFrame, messages: pd.DataFrame) -> list[str]:
    undated = outcomes.loc[outcomes["time_to_tca"].isna() & (outcomes["final_risk"] > RISK_FLOOR)]
    last = messages[list(ESSENTIAL)].drop_duplicates("event_id", keep="last")
    last = last.merge(undated[["event_id", "final_risk"]], on="event_id")
    copied = ((last["risk"] - last["final_risk"]).abs() < 1e-6) & (last["time_to_tca"] >= 1)
    if copied.sum() <= _CHANCE_REPEATS * len(last):
        return []
    return [
        f"{copied.sum():,} outcomes just repeat a message from a day or more before TCA. Such stale labels flatter "
        "every result. Add the last message's time_to_tca to the outcomes, so that they are left out."
    ]


def _nothing_read(files: pd.DataFrame) -> str:
    if files.empty:
        return "No messages were read: there are no files there."
    causes = [
        f"{file}: {detail if status == 'skipped' else 'it holds outcomes only; give the messages as well'}."
        for file, status, detail in files.head(10).itertuples(index=False)
    ]
    more = [f"And {len(files) - 10:,} more."] if len(files) > 10 else []
    return "\n".join(["No messages were read.", *causes, *more])
