"""CCSDS conjunction messages, KVN and XML, into raw fields: one row a message, one text column a keyword."""

import re
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from defusedxml import DefusedXmlException, ElementTree

from beacon_core.errors import BeaconError
from beacon_core.readers.fields import FIELDS, NUMBER_FIELDS, field_name

MAX_XML_DEPTH = 32
_FIRST_KEY = "CCSDS_CDM_VERS"
_KVN_LINE = re.compile(r"^\s*(CCSDS_CDM_VERS|CREATION_DATE|TCA|OBJECT_DESIGNATOR)\s*=", re.I | re.M)
_POSITIONS = {name: position for position, name in enumerate(FIELDS)}
_IS_NUMBER = np.array([name in NUMBER_FIELDS for name in FIELDS])


def is_kvn(text: str) -> bool:
    return _KVN_LINE.search(text[:20_000]) is not None


def xml_as_kvn(text: str) -> str:
    """The messages of an XML document as KVN, so that one parser serves both."""
    try:
        root = ElementTree.fromstring(re.sub(r"^\s*<\?xml[^>]*>", "", text), forbid_dtd=True)
    except DefusedXmlException as error:
        raise BeaconError("XML with a DOCTYPE or entities is refused") from error
    except (ParseError, ValueError) as error:
        raise BeaconError(f"the XML is damaged ({error})") from error
    lines = _lines(root, 1)
    if f"{_FIRST_KEY} =" not in lines:
        raise BeaconError("the XML holds no cdm element")
    return "\n".join(lines)


def _lines(element: Element, depth: int) -> list[str]:
    if depth > MAX_XML_DEPTH:
        raise BeaconError(f"the XML is nested more than {MAX_XML_DEPTH} deep")
    tag = element.tag.rpartition("}")[2].upper()
    value = " ".join((element.text or "").split())
    if tag == "COMMENT":
        return [f"COMMENT {value}"]
    lines = [f"{_FIRST_KEY} ="] if tag == "CDM" else [f"{tag} = {value}"] if value else []
    for child in element:
        lines += _lines(child, depth + 1)
    if tag == "SEGMENT":  # its comments may come before it says which object it is
        lines.sort(key=lambda line: not line.startswith("OBJECT ="))
    return lines


def parse_kvn(texts: list[str], files: list[str]) -> pd.DataFrame:
    """The raw fields of every message in the texts, with `file`, `position` in it, and a `repeated` keyword if any.

    All lines go through Arrow at once, which is several times as fast as a loop. Printed units are dropped: they
    are often wrong, and the standard fixes them.
    """
    by_file = pc.split_pattern(pa.array([_one_line_end(text) for text in texts], pa.large_string()), "\n")
    lines, file_of_line = pc.ascii_ltrim_whitespace(by_file.flatten()), pc.list_parent_indices(by_file).to_numpy()
    comment = pc.starts_with(pc.ascii_upper(pc.utf8_slice_codeunits(lines, 0, 7)), "COMMENT")
    keyed = pc.replace_substring_regex(lines.filter(comment), r"^\w+[\s=]*([^=:]*)[=:]", r"COMMENT \1=")
    pairs = pc.split_pattern(pc.replace_with_mask(lines, comment, keyed), "=", max_splits=1)
    offsets, parts = pairs.offsets.to_numpy(), pairs.values
    paired = np.diff(offsets) == 2
    key_at, file_of_line = offsets[:-1][paired], file_of_line[paired]

    encoded = parts.take(key_at).dictionary_encode()
    codes = encoded.indices.to_numpy()
    keys = ["_".join(key.upper().split()) for key in encoded.dictionary.to_pylist()]
    opens_file = np.diff(file_of_line, prepend=-1) != 0
    opens_message = opens_file | np.array([key == _FIRST_KEY for key in keys], dtype=bool)[codes]
    message = np.cumsum(opens_message) - 1

    names_object = np.array([key == "OBJECT" for key in keys], dtype=bool)[codes]
    marks = np.zeros(len(codes), dtype=int)
    marks[names_object] = 1 + pc.match_substring(parts.take(key_at[names_object] + 1), "2").to_numpy(False)
    section = marks[np.maximum.accumulate(np.where(names_object | opens_message, np.arange(len(codes)), 0))]
    positions = [[_POSITIONS.get(field_name(key, index), -1) for index in range(3)] for key in keys]
    position = np.array(positions, dtype=int).reshape(-1, 3)[codes, section]

    known = position >= 0
    message, position, values = message[known], position[known], parts.take(key_at[known] + 1)
    without_unit = pc.list_element(pc.split_pattern(values, "[", max_splits=1), 0)
    values = pc.utf8_trim_whitespace(pc.if_else(_IS_NUMBER[position], without_unit, values))
    value_at = np.full((len(FIELDS), opens_message.sum()), -1)
    value_at[position, message] = np.arange(len(message))
    columns = {name: values.take(pa.array(at, mask=at < 0)) for name, at in zip(FIELDS, value_at, strict=True)}
    raw = pa.table(columns).to_pandas()

    overwritten = pc.not_equal(values, values.take(value_at[position, message])).to_numpy(False)
    repeated = np.full(len(raw), None, dtype=object)
    repeated[message[overwritten]] = np.array(FIELDS)[position[overwritten]]
    raw = raw.assign(file=np.array(files, dtype=object)[file_of_line[opens_message]], repeated=repeated)
    # Comments above a file's first keyword open no message of their own.
    raw = raw[(value_at >= 0).any(axis=0)]
    return raw.assign(position=raw.groupby("file").cumcount() + 1)


def _one_line_end(text: str) -> str:
    return text.replace("\r", "\n") if "\r" in text else text
