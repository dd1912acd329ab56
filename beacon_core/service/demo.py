"""The demo: a second workspace, whose messages are the simulated traffic that ships with BEACON.

Its file holds its own settings, decisions and handovers. Its messages are read from the shipped table and never
imported, so that it opens at once.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import pandas as pd

from beacon_core import paths
from beacon_core.events.fleet import Fleet, apply_fleet
from beacon_core.formatting import format_count
from beacon_core.readers.notes import FileNote, FileStatus
from beacon_core.schema import sort_messages
from beacon_core.service.jobs import shared_cache
from beacon_core.service.loading import LoadedFiles, find_text
from beacon_core.service.sources import Dataset, MessageSource
from beacon_core.simulation.demo import demo_source, demo_traffic, is_before_the_demo, traffic_before_the_demo
from beacon_core.store.decisions import DEMO_SCOPE
from beacon_core.store.messages import Original
from beacon_core.store.workspace import Workspace


def demo_store() -> Workspace:
    return Workspace(paths.demo_file(), DEMO_SCOPE)


@dataclass(frozen=True, eq=False)
class DemoMessages(Dataset):
    """The demo's messages. The six months before it are simulated only when a page asks for its past."""

    fleet: Fleet = ()

    def original(self, message: pd.DataFrame) -> Original | None:
        return find_text([demo_source(message["event_id"].iloc[0])], message)

    def past(self, until: pd.Timestamp, columns: Collection[str]) -> Dataset:
        return _with_past(self.fleet)

    def describe_past(self) -> str:
        return "the demo and the six months of simulated traffic before it"

    def including(self, event_id: str) -> MessageSource:
        return _with_past_event(self.fleet, event_id) if is_before_the_demo(event_id) else self


@shared_cache(2)
def demo_messages(fleet: Fleet = ()) -> Dataset:
    """Return the demo's messages, as they are with the demo's own fleet list."""
    data = DemoMessages(_shipped_table(), "demo traffic", fleet=fleet)
    return data.with_messages(apply_fleet(data.messages, fleet)).with_3d_checks() if fleet else data


@cache
def _shipped_table() -> LoadedFiles:
    messages = demo_traffic()
    note = FileNote(paths.DEMO_TRAFFIC.name, FileStatus.READ, format_count(len(messages), "message"))
    return LoadedFiles(messages, notes=(note,))


@shared_cache(1)
def _with_past(fleet: Fleet) -> Dataset:
    earlier = traffic_before_the_demo()
    return _with_more(demo_messages(fleet), apply_fleet(earlier, fleet) if fleet else earlier)


@shared_cache(2)
def _with_past_event(fleet: Fleet, event_id: str) -> Dataset:
    return _with_more(demo_messages(fleet), _with_past(fleet).of_events([event_id]).with_3d_checks().messages)


def _with_more(data: Dataset, messages: pd.DataFrame) -> Dataset:
    return data.with_messages(sort_messages(pd.concat([messages, data.messages], ignore_index=True)))
