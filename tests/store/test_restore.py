"""The write-ahead log, and putting a backup in place."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from beacon_core import paths
from beacon_core.store import connection, imports
from beacon_core.store.connection import StoreError
from beacon_core.store.staging import open_staging
from beacon_core.store.workspace import Workspace
from tests.support import analyst_in, beacon, cdm, utc

STORED = Path(__file__).parents[1] / "stored"


def primaries(analyst):
    return sorted(analyst.queue()["t_id"])


@pytest.fixture(scope="module")
def prepared(esa_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    with analyst_in(folder / "home", esa_model) as analyst:
        analyst.receive(cdm(3e-4))
        analyst.context.store.back_up(folder / "backup.sqlite")
        analyst.receive(cdm(3e-4, pair=(5, 6)))
    return folder


@pytest.fixture
def backup(prepared, home, tmp_path):
    """It holds the event of 111, and the workspace has since gained that of 5."""
    shutil.copytree(prepared / "home", home)
    return Path(shutil.copy(prepared / "backup.sqlite", tmp_path))


def test_a_queue_is_read_while_an_import_holds_the_workspace(analyst, backup, monkeypatch):
    monkeypatch.setattr(connection, "WAIT_SECONDS", 0)
    with connection.connected(paths.workspace_file(), create=True) as db:
        db.execute("BEGIN EXCLUSIVE")
        db.execute("DELETE FROM events")
        assert primaries(analyst) == ["111", "5"]


def test_an_import_that_ends_while_it_is_being_listed_is_not_called_killed(analyst, backup):
    path = paths.workspace_file()
    with connection.transaction(path) as db:
        with open_staging(path) as staging:
            staging.begin("inbox", utc(analyst.time), None, "", "")
            db.execute("SELECT * FROM imports").fetchall()
            staging.withdraw()
        assert imports.list_imports(db, path, only_alarming=True) == []


def test_a_workspace_is_read_where_its_log_cannot_be_made(analyst, backup, monkeypatch):
    connect = connection._connect

    def on_a_full_disk(where):
        # This one cannot share memory through a file, and fails as SQLite does when there is no room for that file.
        return connect(f"{where.as_uri()}?vfs=unix-none" if where == paths.workspace_file() else where)

    monkeypatch.setattr(connection, "_connect", on_a_full_disk)
    assert primaries(analyst) == ["111", "5"]


def test_a_restore_keeps_what_it_replaces_and_reaches_an_open_queue(analyst, backup, capsys):
    analyst.decide("dismiss")
    content = backup.read_bytes()
    with connection.connected(paths.workspace_file()) as other_process:
        analyst.receive(cdm(pair=(7, 8)))  # it stays in the log while the other connection is open
        assert len(primaries(analyst)) == 3
        code, _, said = beacon(capsys, "restore", backup)
        assert other_process.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert code == 0
    assert analyst.event()["status"] == "undecided"
    assert "1 message in 1 event" in said
    assert (backup.read_bytes(), list(backup.parent.glob("backup.sqlite?*"))) == (content, [])

    (kept,) = paths.home().glob("workspace.before-restore-*.sqlite")
    assert beacon(capsys, "restore", kept)[0] == 0
    assert sorted(analyst.queue()["status"]) == ["dismiss", "dismiss", "undecided"]
    assert len(list(paths.home().glob("workspace.before-restore-*.sqlite"))) == 2


@pytest.mark.parametrize("file", ["damaged", "deleted", "whole"])
def test_a_stale_log_does_not_get_into_a_restored_workspace(analyst, backup, tmp_path, file):
    path = paths.workspace_file()
    with connection.connected(path):
        analyst.receive(cdm(pair=(7, 8)))
        shutil.copytree(paths.home(), tmp_path / "as killed")
    shutil.copytree(tmp_path / "as killed", paths.home(), dirs_exist_ok=True)
    assert connection.exists(Path(f"{path}-wal"))
    if file == "damaged":
        path.write_bytes(b"junk" * 20_000)
    if file == "deleted":
        path.unlink()
    kept = Workspace(path).restore(backup, utc(analyst.time))
    assert primaries(analyst) == ["111"]
    assert (kept is None) == (file == "deleted")
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("sample", ["workspace_1.sqlite", "workspace_2.sqlite"])
def test_a_backup_of_an_earlier_release_is_restored_and_upgraded(analyst, backup, capsys, sample):
    content = (STORED / sample).read_bytes()
    backup.write_bytes(content)
    with closing(sqlite3.connect(backup)) as db:
        (decisions,) = db.execute("SELECT count(*) FROM decisions WHERE scope = 'workspace'").fetchone()
    assert beacon(capsys, "restore", backup)[0] == 0
    assert (len(analyst.context.store.decisions.read()), backup.read_bytes()) == (decisions, content)
    assert decisions > 0


def test_a_bad_backup_is_refused_and_nothing_changes(analyst, backup, capsys, tmp_path):
    good = backup.read_bytes()
    with closing(sqlite3.connect(tmp_path / "foreign")) as db:
        db.execute("CREATE TABLE other (x)")
    with closing(sqlite3.connect(tmp_path / "blank")) as db:
        db.execute("VACUUM")
    with closing(sqlite3.connect(backup)) as db:
        db.execute("PRAGMA user_version = 99")
    (tmp_path / "cut").write_bytes(good[:-1])
    (tmp_path / "text").write_text(cdm())
    (tmp_path / "empty").touch()
    causes = dict.fromkeys(("foreign", "blank", "cut", "text"), "is damaged, or is not a backup")
    causes |= dict.fromkeys(("empty", "absent", "."), "missing, empty or not a file")
    for name, cause in (causes | {backup: "newer BEACON", paths.workspace_file(): "the workspace itself"}).items():
        code, _, said = beacon(capsys, "restore", tmp_path / name)
        assert code == 2, said
        assert cause in said, said
    assert (primaries(analyst), list(paths.home().glob("*restor*"))) == (["111", "5"], [])


def test_a_restore_that_takes_news_from_an_open_event_alarms_until_it_is_acknowledged(analyst, backup):
    store = analyst.context.store
    store.restore(backup, utc("2025-03-05"))
    assert analyst.alarms() == ["UNDECIDED"]
    analyst.receive(cdm(3e-4, pair=(5, 6)))
    store.restore(backup, utc(analyst.time))
    assert analyst.alarms() == ["UNDECIDED", "IMPORT"]
    analyst.context.acknowledge_imports()
    store.restore(backup, utc(analyst.time))
    assert analyst.alarms() == ["UNDECIDED"]


def test_nothing_can_be_written_between_the_kept_copy_and_the_restore(analyst, backup, monkeypatch):
    monkeypatch.setattr(connection, "WAIT_SECONDS", 0)
    write_copy, refused = connection.write_copy, []

    def then_a_colleague_writes(path, *rest):
        write_copy(path, *rest)
        if path != backup:
            with pytest.raises(StoreError, match="busy") as error:
                analyst.change_settings(reviews_a_day=1)
            refused.append(error)

    monkeypatch.setattr(connection, "write_copy", then_a_colleague_writes)
    kept = analyst.context.store.restore(backup, utc(analyst.time))
    assert (len(refused), len(Workspace(kept).load().messages), primaries(analyst)) == (1, 2, ["111"])


def test_a_restore_takes_back_no_request_to_space_track_and_no_sign_out(analyst, backup):
    path = paths.workspace_file()
    with connection.transaction(path, write=True) as db:
        db.execute("INSERT INTO requests VALUES (7)")
        db.execute("INSERT INTO sign_outs VALUES ('kim', 10)")
    Workspace(path).restore(backup, utc(analyst.time))
    with connection.transaction(path) as db:
        assert db.execute("SELECT * FROM requests").fetchall() == [(7,)]
    assert Workspace(path).settings.is_signed_out("kim", 5)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: content.replace(b"CREATE TABLE decisions", b"CREATE \xff\xfe\xfdLE decisions"),
        lambda content: content[:47] + b"\x09" + content[48:],
        lambda content: content[:-32_768] + b"\xff" * 32_768,
        lambda content: content[:-1],
    ],
)
def test_a_damaged_workspace_is_kept_and_replaced_with_an_alarm(analyst, backup, spoil):
    path = paths.workspace_file()
    path.write_bytes(spoilt := spoil(path.read_bytes()))
    assert Workspace(path).restore(backup, utc(analyst.time)).read_bytes() == spoilt
    assert (primaries(analyst), analyst.alarms()) == (["111"], ["UNDECIDED", "IMPORT"])
