"""Five people on a queue of 5,000 events, against one alone: while one long import runs, then while many land."""

import os
import random
import shutil
import statistics
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.app import TIME_ONE_RUN
from benchmarks.driving import BROWSER_FLAGS, server_process, settled
from benchmarks.timing import BEACON, report, seconds

EVENTS, PEOPLE, MOVES, DECISIONS = 5400, 5, 20, 3  # about 5,000 of the events have begun
# Each person pauses this long between two uses of a control, and a new file is imported this often.
PAUSE_SECONDS, IMPORT_EVERY_SECONDS = (1.0, 4.0), 10


def write_traffic(folder: Path) -> list[Path]:
    """All the events are open. Their newest messages are held back, to be imported a part at a time."""
    import pandas as pd

    from beacon_core.simulation.traffic import simulate_messages

    messages, now = simulate_messages(EVENTS, seed=4), pd.Timestamp.now("UTC")
    messages = messages[messages["time_to_tca"] >= 3]
    messages = messages.assign(
        tca=now.floor("s") + pd.to_timedelta(2.9 - messages["event_id"].factorize()[0] / 1e4, "D")
    )
    messages["created"] = messages["tca"] - pd.to_timedelta(messages["time_to_tca"], "D")
    is_newest = ~messages.duplicated("event_id", keep="last") & messages.duplicated("event_id")
    parts = [messages[~is_newest], *(messages[is_newest][start::20] for start in range(20))]
    for number, part in enumerate(parts):
        part.to_parquet(folder / f"{number}.parquet")
    return [folder / f"{number}.parquet" for number in range(len(parts))]


class Shift(NamedTuple):
    """The seconds that each move of the budget slider took, by its start, and those of each opening and decision."""

    moves: dict[float, float]
    decisions: list[float]


class Meeting:
    """Where people wait for each other: before the moves, before the decisions and after them.

    `cpu_seconds` has the server's CPU time at each of those.
    """

    def __init__(self, people: int, server_id: int) -> None:
        self.cpu_seconds: list[float] = []
        self.has_begun = threading.Event()
        self._server = psutil.Process(server_id)
        self.wait = threading.Barrier(people, self._note).wait

    def _note(self) -> None:
        self.cpu_seconds.append(sum(self._server.cpu_times()[:2]))
        self.has_begun.set()

    def cpu_for_each(self, people: int) -> tuple[float, float]:
        """Return the server's CPU seconds for one move, and for one opening and decision."""
        start, moved, decided = self.cpu_seconds
        return (moved - start) / (people * MOVES), (decided - moved) / (people * DECISIONS)


def work(url: str, person: int, events: list[str], together: Meeting) -> Shift:
    """Move the budget slider now and then, and afterwards decide on some events."""
    with sync_playwright() as playwright:
        chromium = shutil.which(os.environ.get("BEACON_CHROMIUM", "chromium"))
        page = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS).new_page()
        page.set_default_timeout(180_000)
        page.goto(url)
        settled(page).get_by_test_id("data-grid-canvas").first.wait_for()
        together.wait()
        spans, pauses = {}, random.Random(person)
        for move in range(MOVES):
            time.sleep(pauses.uniform(*PAUSE_SECONDS))
            page.evaluate(TIME_ONE_RUN.replace("5000", "60000"))
            started = time.monotonic()
            page.get_by_role("slider").first.press("ArrowLeft" if move % 2 else "ArrowRight")
            spans[started] = page.evaluate("window.timed")
        together.wait()
        decisions = []
        for event in events[person * DECISIONS : (person + 1) * DECISIONS]:
            time.sleep(pauses.uniform(*PAUSE_SECONDS))
            decisions.append(seconds(partial(decide, page, f"{url}/event?event={event}", f"Person {person}"), 1))
        together.wait()
    return Shift({started: span / 1000 for started, span in spans.items() if span and span > 0}, decisions)


def decide(page: Page, link: str, name: str) -> None:
    """If the event got worse meanwhile, the page asks again, and the person answers again."""
    page.goto(link)
    settled(page).get_by_placeholder("Your name").fill(name)
    recorded = page.get_by_text("Status: watch").or_(page.get_by_text("Status: reopened"))
    while not recorded.count():
        page.get_by_role("button", name="Watch").click()
        recorded.or_(page.get_by_text("Not recorded")).first.wait_for()


def run(folder: Path) -> None:
    from beacon_core.service.context import open_workspace

    first, *later = write_traffic(folder)
    subprocess.run([*BEACON, "import", str(first)], check=True)
    done, events = threading.Event(), open_workspace().dataset().messages["event_id"].unique().tolist()
    past = folder / "past.kvn"
    subprocess.run([*BEACON, "simulate", "--events", "2000", "--start", "2025-01-01", "--output", past], check=True)

    def keep_importing(together: Meeting) -> float:
        """Returns when the long import ended."""
        together.has_begun.wait()
        subprocess.run([*BEACON, "import", past], check=True, stderr=subprocess.DEVNULL)
        ended = time.monotonic()
        for part in later:
            subprocess.run([*BEACON, "import", part], check=True, stderr=subprocess.DEVNULL)
            if done.wait(IMPORT_EVERY_SECONDS):
                break
        return ended

    with server_process([*BEACON, "app", "--port"], folder) as (url, server), ThreadPoolExecutor(PEOPLE + 1) as pool:
        by_oneself, together = Meeting(1, server), Meeting(PEOPLE, server)
        alone = work(url, PEOPLE, events, by_oneself)
        importing = pool.submit(keep_importing, together)
        shifts = list(pool.map(lambda person: work(url, person, events, together), range(PEOPLE)))
        done.set()
        ended = importing.result()

    moves = {started: span for shift in shifts for started, span in shift.moves.items()}
    during = [span for started, span in moves.items() if started < ended]
    after = [span for started, span in moves.items() if started >= ended]
    one_move, decisions = statistics.median(alone.moves.values()), [span for each in shifts for span in each.decisions]
    report(f"The budget slider while one import runs ({len(during)} moves)", statistics.median(during), one_move)
    report(f"The same while an import lands every few seconds ({len(after)} moves)", statistics.median(after), one_move)
    report("Opening an event and deciding", statistics.median(decisions), statistics.median(alone.decisions))
    for what, ours, baseline in zip(
        ("a move", "a decision"), together.cpu_for_each(PEOPLE), by_oneself.cpu_for_each(1), strict=True
    ):
        report(f"The server's CPU time for {what}, with its redraws", ours, baseline)
    context = open_workspace()
    counts = context.store.counts(context.now())
    print(
        f"Decisions made: {(PEOPLE + 1) * DECISIONS}; kept: {len(context.store.decisions.read())}. "
        f"Imports: {len(context.store.imports.records())}. Open events: {counts.events - counts.past_events:,}."
    )
