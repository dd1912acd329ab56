"""Short ways to run a watcher on an analyst's clock."""

import pandas as pd

from beacon_core.service.clock import Clock
from beacon_core.watch.delivery import Notifier
from beacon_core.watch.watcher import Watcher
from tests.support import as_record, cdm, utc


def watcher(analyst, *destinations, **options):
    addresses = " ".join(getattr(each, "url", each) for each in destinations)
    notifier = Notifier.from_environment({"BEACON_NOTIFY": addresses, "BEACON_URL": "https://b.example/"})
    return Watcher(notifier, clock=Clock(real=lambda: utc(analyst.time)), **options)


def watch(analyst, *destinations, **options):
    """One round of a new watcher, as after a restart."""
    return watcher(analyst, *destinations, **options).run_once()


def rounds(analyst, running, count, seconds=10):
    """Whether each of some rounds went well."""
    went_well = []
    for _ in range(count):
        went_well.append(running.run_once())
        later(analyst, seconds=seconds)
    return went_well


def later(analyst, **offset):
    analyst.time = str(pd.Timestamp(analyst.time) + pd.Timedelta(**offset))


def titles(hook):
    return [post["title"].removeprefix("BEACON: ") for post in hook.posts]


def said(hook):
    return "\n".join(post["message"] for post in hook.posts)


def full(number, pc=1e-12, **changes):
    return as_record(cdm(pc, **{"pair": (number, 900)} | changes)) | {"CDM_ID": str(1000 + number)}
