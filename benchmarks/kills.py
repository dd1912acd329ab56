"""Kill an import, a backup and a restore at random moments, and check after each that nothing is lost."""

import os
import random
import shutil
import signal
import sqlite3
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

KILLS_EACH = 100
_HELD = ("messages", "contents", "originals", "deliveries", "events", "decisions")


def run_apart(work: Callable[[], object], kill_after_s: float | None = None) -> float:
    """Do some work in a copy of this process, so that no kill is spent on starting Python. Return how long it ran."""
    start, child = time.perf_counter(), os.fork()
    if child == 0:
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    if kill_after_s is not None:
        time.sleep(kill_after_s)
        os.kill(child, signal.SIGKILL)
    if os.waitpid(child, 0)[1] not in (0, signal.SIGKILL):
        sys.exit("The work failed by itself.")
    return time.perf_counter() - start


def state_of(file: Path) -> tuple:
    """Return how many rows each table holds, once SQLite finds the file intact."""
    with closing(sqlite3.connect(file)) as db:
        if db.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
            sys.exit(f"{file} is damaged.")
        return tuple(db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in _HELD)


def run(folder: Path) -> None:
    from dataclasses import replace

    from beacon_core import paths
    from beacon_core.real_time import real_time
    from beacon_core.service import decisions
    from beacon_core.service.context import open_workspace, team_store
    from beacon_core.simulation.demo import to_kvn
    from beacon_core.triage.decisions import Status
    from beacon_core.watch.alerts import watched_queue
    from benchmarks.scale import open_fields

    texts, store, older = list(to_kvn(open_fields(300))), team_store(), folder / "older.sqlite"
    for number in range(3):
        (folder / f"{number}.kvn").write_text("".join(texts[number::3]))

    def prepare() -> None:
        open_workspace().import_files([folder / "0.kvn"])
        store.back_up(older)
        open_workspace().import_files([folder / "1.kvn"])
        queue = watched_queue(replace(open_workspace(), user="A"))
        decisions.decide(queue, decisions.on_screen(queue, queue.table()[:20]), Status.WATCH, "")
        shutil.copy(older, paths.home() / "backup.sqlite")

    def start_over() -> None:
        shutil.rmtree(paths.home())
        shutil.copytree(folder / "start", paths.home())

    run_apart(prepare)
    shutil.copytree(paths.home(), folder / "start")
    backup, chance, at_start = paths.home() / "backup.sqlite", random.Random(0), state_of(store.path)
    works: dict[str, tuple[Callable[[], object], Path]] = {
        "import": (lambda: open_workspace().import_files([folder / "2.kvn"]), store.path),
        "backup": (lambda: store.back_up(backup), backup),
        "restore": (lambda: store.restore(older, real_time()), store.path),
    }
    for name, (work, written) in works.items():
        start_over()
        before, span = state_of(written), run_apart(work)
        after, outcomes = state_of(written), Counter[str]()
        for _ in range(KILLS_EACH):
            start_over()
            run_apart(work, chance.uniform(0, 1.1 * span))
            outcomes[{before: "as before", after: "done"}.get(state_of(written), "in between")] += 1
            kept = [state_of(file) for file in (store.path, *paths.home().glob("workspace.before-restore-*.sqlite"))]
            outcomes["lost"] += name != "import" and at_start not in kept
            run_apart(work)
            outcomes["not mended by a second run"] += state_of(written) != after
        print(f"{KILLS_EACH} kills during a {span:.2f} s {name}: {dict(+outcomes)}", flush=True)
        if set(+outcomes) - {"as before", "done"}:
            sys.exit("Something was lost.")
