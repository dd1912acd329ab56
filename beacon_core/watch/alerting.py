"""Turn the alarms that stand into alerts. One that cannot be stored is kept here, and still goes out."""

import logging
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import pandas as pd

from beacon_core.desk.board import Board, open_board
from beacon_core.desk.desk import Desk
from beacon_core.desk.models import open_models, without_a_model
from beacon_core.errors import explain
from beacon_core.store.alerts import AlertBox
from beacon_core.store.errors import STORE_ERRORS
from beacon_core.triage.alarms import Alarm, import_alarms
from beacon_core.triage.alerts import Alert, Key, Urgency, due_alerts, other_alerts, red_alerts
from beacon_core.words import counted

log = logging.getLogger("beacon")


@dataclass
class AlertRaiser:
    unstored: dict[Key, Alert] = field(default_factory=dict)
    # As last read, so that a workspace that can no longer be read does not make every alarm new.
    _told: dict[Key, Urgency] = field(default_factory=dict)

    def raise_all(self, board: Board, unrecorded: list[Alarm]) -> None:
        """Raise the board's alarms and these others, and end the rest. A lapsed red sleeps: its return is no news."""
        desk, queue = board.desk, board.queue()
        imports = [alarm for number in desk.store.revision().imports for alarm in import_alarms([number])]
        standing = red_alerts(queue, board.now + pd.Timedelta(hours=desk.settings.alarm_hours))
        standing |= other_alerts(board.system_alarms() + imports + unrecorded)
        lapsed = set(queue["event_id"][queue["lapsed"]])
        ended = [key for key in desk.store.alerts.told() if key not in standing and key.event_id not in lapsed]
        self._raise(desk.store.alerts, standing, ended, board.now)

    def raise_only(self, box: AlertBox, alarms: list[Alarm], now: pd.Timestamp) -> None:
        """Raise these alarms and end none, for a round in which the queue could not be built."""
        with suppress(*STORE_ERRORS):
            self._raise(box, other_alerts(alarms), (), now)

    def _raise(self, box: AlertBox, standing: Mapping[Key, Alert], ended: Collection[Key], now: pd.Timestamp) -> None:
        with suppress(*STORE_ERRORS):
            self._told = box.told()
        if due := due_alerts(standing, self._told | {key: alert.urgency for key, alert in self.unstored.items()}):
            log.info("Raised %s.", counted(len(due), "alert"))
        self.unstored |= due
        box.add(self.unstored, ended, now)
        self._told |= {key: alert.urgency for key, alert in self.unstored.items()}
        self.unstored = {}


def watched_board(desk: Desk) -> Board:
    """Return the workspace's open events. If its model fails in any way, they go by Pc."""
    data = desk.stored_traffic(desk.now())
    board = open_board(desk, data, open_models(None, data, desk.settings))
    try:
        board.ranking()
    except Exception as error:
        return open_board(desk, data, without_a_model(data, explain(error)))
    return board
