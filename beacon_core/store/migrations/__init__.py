"""Each format is one numbered step from the one before. A new workspace takes them all.

A step is frozen once it is released, and imports nothing from the rest of BEACON, which keeps changing.
"""

from beacon_core.store.migrations import (
    m001_first_release,
    m002_messages_as_received,
    m003_reading_again,
    m004_alarms_and_burns,
)

STEPS = (
    m001_first_release.apply,
    m002_messages_as_received.apply,
    m003_reading_again.apply,
    m004_alarms_and_burns.apply,
)
FORMAT_VERSION = len(STEPS)
