"""Invented inputs that once hid a red event, or kept one for good. Each is a list of files, in the order they come."""

import json

from tests.support import as_record, cdm, summary

TCA = "2025-03-04T12:00:00"


def at(hour):
    """That many hours into 1 March."""
    return f"2025-03-{1 + hour // 24:02d}T{hour % 24:02d}:00:00"


def cut(text, after):
    return text[: text.index(after) + len(after)]


def reversed_cdm(pc, created, **changes):
    return cdm(pc, created, "2025-03-04T12:00:02", (222, 111), **changes)


_OTHERS = {"tca": "2025-03-06T09:00:00", "pair": (777, 888), "CONJUNCTION_ID": "1001"}
_OWN_CATALOGUE = {"SAT1_OBJECT_DESIGNATOR": "Q11", "SAT2_OBJECT_DESIGNATOR": "Q22", "ORIGINATOR": "BETA"}
_WHOLE = cdm("1.0e-09", at(2), CONJUNCTION_ID="E1")

CASES = {
    "reused id": [cdm(1e-2, at(0), CONJUNCTION_ID="1001"), cdm(1e-9, at(1), **_OTHERS), cdm(1e-2, at(2), **_OTHERS)],
    "reused id, other provider": [
        cdm(2e-2, "2025-01-20T00:00:00", "2025-01-22T00:00:00", (777, 888), CONJUNCTION_ID="1001", ORIGINATOR="BETA"),
        cdm(1e-2, at(1), CONJUNCTION_ID="1001"),
    ],
    "one id for all": [cdm(3e-3, at(0), CONJUNCTION_ID="0") + cdm(2e-9, at(1), pair=(111, 333), CONJUNCTION_ID="0")],
    "unknown designator": [
        cdm(3e-4, at(0), SAT2_OBJECT_DESIGNATOR="UNKNOWN")
        + cdm(1e-9, at(1), "2025-03-04T12:10:00", SAT2_OBJECT_DESIGNATOR="UNKNOWN")
    ],
    "drifting TCA": [
        cdm(1e-9, at(0)),
        cdm(1e-2, at(1), "2025-03-04T12:14:00"),
        cdm(1e-9, at(0)),
        cdm(1e-9, at(2), "2025-03-04T12:20:00"),
    ],
    "both directions": [cdm(1e-5, at(0)), reversed_cdm(2e-5, at(1))],
    "ephemeris per upload": [
        "".join(cdm(pc, at(5 * n), SAT1_EPHEMERIS_NAME=f"OCM-{n}") for n, pc in enumerate((3e-4, 2e-5, 1e-7, 1e-12)))
    ],
    "public, then operator": [
        summary(3e-4, at(0)),
        "".join(cdm(pc, at(n), ORIGINATOR="CSpOC") for n, pc in enumerate((3e-4, 1e-7, 1e-12))),
    ],
    "public and full": [cdm(3e-4, at(0), ORIGINATOR="CSpOC"), summary(3e-4, at(0))],
    "two providers' ids": [
        cdm(3e-4, at(0), CONJUNCTION_ID="N-5"),
        cdm(2e-4, at(3), CONJUNCTION_ID="S-9", ORIGINATOR="BETA"),
    ],
    "two catalogues": [
        cdm(3e-4, at(0)),
        json.dumps(
            as_record(cdm(2e-4, at(3), **_OWN_CATALOGUE)) | {"SAT1_COMMENT_NORAD_ID": 111, "SAT2_COMMENT_NORAD_ID": 222}
        ),
    ],
    "cut in an object": [cut(_WHOLE, "OBJECT_NAME = SAT 111\nOBJE"), _WHOLE],
    "cut in the Pc": [cut(_WHOLE, "1.0e-0"), _WHOLE],
    "mark between messages": [cdm(1e-2, at(0)) + "\ufeff" + cdm(1e-9, at(0), pair=(111, 333))],
}
