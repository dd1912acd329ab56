"""A workspace reads its messages again only when READER_VERSION rises, so it must rise with every change."""

import gzip
import hashlib
import json
from pathlib import Path

import pandas as pd

from beacon_core.events.identity import find_clusters, pair_keys
from beacon_core.readers.reader import READER_VERSION, Reader
from tests.support import as_files

# Invented files in every format: sound, damaged and oddly spelt. It is fixed, so that only the reader moves the result.
CORPUS = Path(__file__).parents[1] / "stored" / "reader_corpus.json.gz"
# When the test fails, raise READER_VERSION and add a line. Never change one, once it has been released.
FINGERPRINTS = {2: "84b2ea41b0cf457c", 3: "e4d1daafb6549905"}


def test_the_readers_output_changes_only_with_its_version():
    reader = Reader()
    batches = [
        batch for source in as_files(*json.loads(gzip.decompress(CORPUS.read_bytes()))) for batch in reader.read(source)
    ] + list(reader.finish())
    rows = pd.concat([batch.messages for batch in batches]).sort_values(["file", "position"], ignore_index=True)
    rows = rows.assign(pair=pair_keys(rows), cluster=pd.factorize(find_clusters(rows))[0]).sort_index(axis=1)
    numbers = rows.select_dtypes("float")
    # The last digits of a sum differ from one machine to another.
    rows[numbers.columns] = numbers.mask(numbers.abs() < 1e-13, 0)
    printed = rows.to_csv(float_format="%.4g", lineterminator="\n")
    assert hashlib.sha256(printed.encode()).hexdigest()[:16] == FINGERPRINTS[READER_VERSION]
