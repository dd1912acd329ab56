"""One new red, from the inbox to a webhook: with 10,000 open events against 1,000, and against the last release."""

import os
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.scale import open_fields
from benchmarks.timing import BEACON, report

MESSAGES, DECIDED = 50, 150
IDLE_ROUNDS, ROUND_SECONDS = 5, 10  # so one message comes each minute
RELEASE = "ebef9fa"
# The release's own copy of this benchmark fills and watches its workspace.
_IN_THE_RELEASE = """
import pathlib, sys
from benchmarks import live
folder = pathlib.Path(sys.argv[1])
live.in_a_new_process(live.fill_workspace, folder, int(sys.argv[2]))
print(live.in_a_new_process(live.watch, folder).seconds)
"""


class Watched(NamedTuple):
    """What one watcher cost, and the memory in use after each message and at most.

    `seconds` is the median time of a round with a message. `cpu_seconds` is the mean for one with its idle rounds.
    """

    seconds: float
    cpu_seconds: float
    gigabytes: list[float]
    peak_gigabytes: float


class Webhook(BaseHTTPRequestHandler):
    posts: list[bytes] = []  # noqa: RUF012

    def do_POST(self) -> None:
        self.posts.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def in_a_new_process(work: Any, *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def fill_workspace(folder: Path, events: int) -> None:
    """Import open events and decide on some. Write, as files, a red update for each of some green ones."""
    from dataclasses import replace

    import pandas as pd

    from beacon_core.service import decisions
    from beacon_core.service.context import open_workspace
    from beacon_core.simulation.demo import to_kvn
    from beacon_core.triage.decisions import Status
    from beacon_core.watch.alerts import watched_queue

    fields = open_fields(events)
    with (folder / "all.kvn").open("w") as file:
        file.writelines(to_kvn(fields))
    subprocess.run([*BEACON, "import", folder / "all.kvn"], check=True, stderr=subprocess.DEVNULL)
    queue = watched_queue(replace(open_workspace(), user="A"))
    table = queue.table()
    decisions.decide(queue, decisions.on_screen(queue, table[:DECIDED]), Status.WATCH, "")

    calm = table["event_id"][(table["band"] == "green") & (table["time_to_tca"] > 2)][-MESSAGES:]
    updates = fields[fields["CONJUNCTION_ID"].isin(calm)].drop_duplicates("CONJUNCTION_ID", keep="last")
    updates = updates.assign(CREATION_DATE=pd.Timestamp.now("UTC").floor("s"))
    for event_id, text in zip(updates["CONJUNCTION_ID"], to_kvn(updates), strict=True):
        (folder / f"{event_id}.update").write_text(
            text.replace("OBJECT =", "COLLISION_PROBABILITY = 3e-3\nOBJECT =", 1)
        )


def watch(folder: Path) -> Watched:
    import pandas as pd

    from beacon_core.model.ensemble import import_lightgbm_alone
    from beacon_core.service.clock import Clock
    from beacon_core.watch.delivery import Notifier
    from beacon_core.watch.watcher import Watcher

    import_lightgbm_alone()
    server, inbox = HTTPServer(("127.0.0.1", 0), Webhook), folder / "inbox"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    inbox.mkdir()
    notifier = Notifier.from_environment({"BEACON_NOTIFY": f"json://127.0.0.1:{server.server_port}/"})
    skipped = pd.Timedelta(0)  # the waits between rounds
    watcher = Watcher(notifier, inbox, clock=Clock(real=lambda: pd.Timestamp.now("UTC") + skipped))
    watcher.run_once()
    spans, memory, cpu_start = [], [], time.process_time()
    for update in sorted(folder.glob("*.update")):
        Webhook.posts.clear()
        update.rename(inbox / f"{update.stem}.kvn")
        for number in range(1 + IDLE_ROUNDS):
            skipped += pd.Timedelta(seconds=ROUND_SECONDS)
            start = time.perf_counter()
            watcher.run_once()
            if number == 0:
                spans.append(time.perf_counter() - start)
        if not any(update.stem.encode() in post for post in Webhook.posts):
            sys.exit(f"No alert came for {update.stem}.")
        memory.append(gigabytes("VmRSS"))
    cpu_seconds = (time.process_time() - cpu_start) / len(spans)
    return Watched(statistics.median(spans), cpu_seconds, memory, gigabytes("VmHWM"))


def seconds_in_the_release(folder: Path, events: int) -> float:
    """Return the median time from a message to its alert, in a copy of the last release."""
    copy = folder / "release"
    copy.mkdir()
    archive = subprocess.run(
        ["git", "archive", RELEASE], cwd=Path(__file__).parents[1], check=True, capture_output=True
    )
    subprocess.run(["tar", "-x"], cwd=copy, input=archive.stdout, check=True)
    os.environ["BEACON_HOME"] = str(copy / "home")
    return float(subprocess.check_output([sys.executable, "-c", _IN_THE_RELEASE, copy, str(events)], cwd=copy))


def gigabytes(measure: str) -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[measure].split()[0]) * 1024 / 1e9


def run(folder: Path) -> None:
    found = []
    for events in (10_000, 1_000):
        own = folder / str(events)
        own.mkdir()
        os.environ["BEACON_HOME"] = str(own / "home")
        in_a_new_process(fill_workspace, own, events)
        found.append(in_a_new_process(watch, own))
    large, small = found
    report(
        "CPU for a message with its idle rounds, 10,000 open events against 1,000", large.cpu_seconds, small.cpu_seconds
    )
    report(f"One message to its alert, against {RELEASE}", large.seconds, seconds_in_the_release(folder, 10_000))
    report(f"Memory after {len(large.gigabytes)} messages, against 10", large.gigabytes[-1], large.gigabytes[9], "GB")
    print(f"Its peak, with the first scoring: {large.peak_gigabytes:.2f} GB")
