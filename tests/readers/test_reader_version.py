"""A workspace reads its messages again only when READER_VERSION rises, so it must rise with every change."""

import hashlib
import json

import pandas as pd

from beacon_core.events.identity import find_clusters, pair_keys
from beacon_core.readers.reader import READER_VERSION, Reader
from tests.cases import CASES
from tests.events.test_calm import CALM
from tests.events.test_proof import damages
from tests.readers.test_dialects import nested
from tests.support import as_files, as_record, cdm

# When the test fails, raise READER_VERSION and add a line. Never change one, once it has been released.
FINGERPRINTS = {2: "17cc5b1958118082"}
SPELLINGS = {
    "SAT1_CR_R": ["9e-4 [km**2]", "9e-4 [sq km]", "9e-4 [km squared]", "900 [m]", "9,0"],
    "MISS_DISTANCE": ["0.1 [km]", "0.1 km", "328 [ft]", "1,000"],
    "SAT2_REF_FRAME": ["ITRF", "GCRF", "GCRS", "TEME", "J2000", "TOD"],
    "TCA": ["2025-063T12:00:00", "4 March 2025 12:00", "2025-03-04T21:00:00+09:00", "04/03/2025 12:00"],
    "COLLISION_PROBABILITY": ["0.03%", "<1e-10", "1e-9 3e-4", "0"],
    "SAT2_ORBIT_CENTER": ["MOON"],
    "SAT2_AREA_PC": ["2 [m**2]"],
}


def corpus():
    yield from (text for files in CASES.values() for text in files)
    yield from (text for files, _, _ in CALM.values() for text in files)
    yield from (text for text, _ in list(damages(cdm(), "2025-02-01T00:00:00"))[::3])
    for kvn in (cdm(**{key: value}) for key, values in SPELLINGS.items() for value in values):
        yield from (kvn, json.dumps(nested(kvn)))
    yield json.dumps(as_record(cdm()))


def test_the_readers_output_changes_only_with_its_version():
    reader = Reader()
    batches = [batch for source in as_files(*corpus()) for batch in reader.read(source)] + list(reader.finish())
    rows = pd.concat([batch.messages for batch in batches]).sort_values(["file", "position"], ignore_index=True)
    rows = rows.assign(pair=pair_keys(rows), cluster=pd.factorize(find_clusters(rows))[0]).sort_index(axis=1)
    numbers = rows.select_dtypes("float")
    # The last digits of a sum differ from one machine to another.
    rows[numbers.columns] = numbers.mask(numbers.abs() < 1e-13, 0)
    printed = rows.to_csv(float_format="%.4g", lineterminator="\n")
    assert hashlib.sha256(printed.encode()).hexdigest()[:16] == FINGERPRINTS[READER_VERSION]
