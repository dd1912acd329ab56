import io
import re
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest

from beacon_core import paths
from beacon_core.evaluation.evidence import read_evidence
from beacon_core.model.bundle import read_bundle
from beacon_core.reports import handover as report_module
from tests.support import LOW_THRESHOLD, beacon, cdm, esa_archive, queue_of, soon, summary

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("red.kvn").write_text(cdm(3e-4))


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype={"event_id": str})


def test_score_writes_the_public_columns_and_nothing_else(capsys):
    Path("bad.kvn").write_text(cdm(tca="\x1b[2J"))
    code, out, err = beacon(capsys, "score", ".")
    assert code == 0
    assert list(frame(out))[:7] == ["rank", "event_id", "time_to_tca", "risk", "probability", "uncertainty", "flags"]
    assert "Skipped: bad.kvn: message 1: TCA '?[2J'" in err
    assert beacon(capsys, "score", ".", "--output", "q.csv")[1] == ""
    assert Path("q.csv").read_text() == out


def test_the_model_follows_the_data(capsys):
    assert "by model simulated" in beacon(capsys, "score", paths.EXAMPLE_MESSAGES)[2]
    assert "by model esa" in beacon(capsys, "score", "red.kvn", paths.EXAMPLE_MESSAGES)[2]
    assert "mean nothing on real data" in beacon(capsys, "score", "red.kvn", "--model", "simulated")[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("score", "Give a PATH"),
        ("score nowhere.csv", "no such file"),
        ("score red.kvn --model nothing", "There is no model"),
        ("score red.kvn --model .", "damaged"),
        ("score red.kvn --base-rate 2.1", "between 0 and 1"),
        ("score red.kvn --radius 0", "radius must be"),
        ("score red.kvn --as-of 01/02/2025", "could be two"),
        ("score red.kvn --horizon 7", "is not one of"),
        ("score red.kvn --output red.kvn/x.csv", "red.kvn"),
        ("score --workspace", "no messages yet"),
        ("train red.kvn --output m", "0 high-risk events"),
        ("train red.kvn --output m --threshold 1e-6", "log10"),
        ("train red.kvn --output .", "more than a model bundle"),
        ("train red.kvn --output m --outcomes red.kvn", "needs the column event_id"),
        ("evaluate red.kvn", "No event is finished"),
        ("report --output r.html", "no messages yet"),
        ("report --demo --output r.pdf", ".html, .csv or .json"),
        ("report --demo --since 2030-01-01 --output r.csv", "after its end"),
        ("audit red.kvn --label a --group b", "no column"),
        ("app nowhere.csv", "no such file"),
        ("import", "no files"),
        ("import nowhere.kvn", "no such file"),
        ("import red.kvn --list", "just one of"),
        ("import red.kvn --radius 0", "radius must be"),
        ("import --undo 1", "no workspace yet"),
        ("backup --output b.sqlite", "no workspace yet"),
    ],
)
def test_bad_input_exits_2_with_a_message(capsys, arguments, cause):
    code, out, err = beacon(capsys, *arguments.split())
    assert (code, out) == (2, "")
    assert cause in err


def test_convert_round_trips_and_takes_a_radius(capsys):
    Path("own.kvn").write_text(cdm(None))
    beacon(capsys, "convert", "own.kvn", "--output", "own.parquet")
    small, large = (frame(beacon(capsys, "convert", "own.parquet", "--radius", r)[1]) for r in (1, 2))
    assert {"message_id", "event_id", "risk", "computed_pc"} <= set(small)
    assert large["computed_pc"][0] / small["computed_pc"][0] == pytest.approx(4, rel=1e-3)
    assert 10 ** large["risk"][0] == pytest.approx(large["computed_pc"][0])
    assert beacon(capsys, "score", "own.parquet")[1] == beacon(capsys, "score", "own.kvn")[1]


def test_training_on_simulated_traffic_in_the_archives_layout_gives_five_horizons(capsys, traffic):
    Path("archive.zip").write_bytes(esa_archive(traffic.messages))
    options = ("--threshold", LOW_THRESHOLD, "--splits", 1, "--jobs", 1, "--keep-stale")
    assert beacon(capsys, "train", "archive.zip", "--output", "m", *options)[0] == 0
    assert read_evidence(read_bundle(Path("m"))).supported() == ["0.25", "1", "2", "3", "early"]
    printed = beacon(capsys, "evaluate", "--model", "m")[1]
    assert all(words in printed for words in ("LEAKY", "simulated", "Always no", "Stale labels"))


def test_a_manoeuvred_event_gives_no_label(capsys, traffic, analyst):
    analyst.receive(traffic.messages.to_parquet())
    finished = (
        queue_of(traffic.messages, analyst.model).query("time_to_tca < 1 and simulated")["event_id"][-3:].tolist()
    )
    events = []
    for _ in range(2):
        ran = beacon(capsys, "train", "--workspace", "--output", "m", "--threshold", LOW_THRESHOLD, "--splits", 0)
        assert ran[0] == 0
        events.append(read_bundle(Path("m")).card.events)
        analyst.decide("manoeuvred", f"event_id in {finished}")
    assert events[0] - events[1] == 3


def test_the_alarm_and_the_last_handover(capsys, analyst):
    def report(as_of, *more):
        return beacon(capsys, "report", "--as-of", as_of, "--output", "r.html", *more)

    assert "Added 1 message, 1 new event" in beacon(capsys, "import", "red.kvn")[2]
    assert report("2025-03-01T06:00")[0] == 0
    assert report("2025-03-01T06:00", "--alarm", "--mark")[::2] == (1, "Alarm: No decision yet on 1 red event.\n")
    analyst.time = "2025-03-01 07:00"
    analyst.decide("escalate")
    assert report("2025-03-01T08:00", "--alarm")[0] == 0
    assert "2025-03-01 06:00 to 2025-03-01 08:00" in Path("r.html").read_text()
    code, _, err = report("2025-03-01T13:00", "--alarm")
    assert code == 1
    assert "No message has arrived" in err
    assert report("2026-01-01")[0] == 0
    assert "No red needs a decision" in Path("r.html").read_text()


def test_real_files(capsys, reference):
    code, out, err = beacon(capsys, "score", reference / "esa" / "train_part.csv.gz", "--horizon", 1)
    queue = frame(out)
    assert (code, len(queue), queue["probability"].count()) == (0, 2712, 2712)
    assert "no horizon of 1 day" in err
    both = frame(
        beacon(capsys, "score", *(reference / "esa" / f"{name}.csv.gz" for name in ("train_part", "test_data")))[1]
    )
    assert len(both) == 2712 + 2167


def test_the_commands_in_the_docs_run(capsys):
    """In order, in one folder. Blocks marked `sh` are run; those marked `text` need a network or another process."""
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs" / "commands.md").read_text(), re.S)
    assert sum(block.count("\n") for _, block in blocks) > 12
    for language, block in blocks:
        if language == "python":
            exec(block, {})
            continue
        for line in block.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "beacon"
            code, _, err = beacon(capsys, *arguments)
            assert code == 0, f"{line}\n{err}"


def test_every_command_in_any_doc_has_real_options(capsys):
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for command, rest in re.findall(r"\bbeacon ([a-z]+)([^`;\n]*)", page.read_text().replace("\\\n", "")):
            code, usage, _ = beacon(capsys, command, "--help")
            assert code == 0, f"{page.name}: {command}"
            assert all(option in usage for option in re.findall(r"--[a-z-]+", rest)), f"{page.name}: {command}{rest}"


def alarm(capsys, *more):
    return beacon(capsys, "report", "--alarm", "--output", "r.csv", *more)[::2]


def test_a_red_that_is_dated_ahead_alarms_unless_a_time_hides_it(capsys):
    Path("ahead.kvn").write_text(cdm(1e-2, soon(hours=2), soon(days=2)))
    beacon(capsys, "import", "ahead.kvn")
    code, err = alarm(capsys)
    assert code == 1
    assert "No decision yet on 1 red event" in err
    assert "dated in the future" in err
    assert alarm(capsys, "--as-of", soon(minutes=1))[0] == 0


def test_a_reopened_red_alarms(capsys, analyst):
    analyst.time, tca = soon(minutes=-5), soon(days=3)
    analyst.receive(cdm(3e-4, soon(hours=-2), tca))
    analyst.decide("manoeuvred")
    assert alarm(capsys)[0] == 0
    analyst.receive(cdm(4e-4, soon(hours=-1), tca))
    assert alarm(capsys) == (1, "Alarm: Worse since the last decision: 1 red event.\n")


@pytest.mark.parametrize(
    ("error", "code"), [(ZeroDivisionError(), 3), (BrokenPipeError(32, "closed"), 2), (EOFError(), 2)]
)
def test_no_failure_exits_like_an_alarm(capsys, monkeypatch, error, code):
    def fail(_):
        raise error

    monkeypatch.setattr(report_module, "to_html", fail)
    for stream in ("stdout", "stderr"):  # a closed pipe makes Typer wrap these
        monkeypatch.setattr(sys, stream, getattr(sys, stream))
    assert beacon(capsys, "report", "--demo", "--alarm", "--output", "r.html")[0] == code


def test_a_skipped_file_is_listed_and_alarms_once(capsys):
    Path("inbox").mkdir()
    Path("inbox/good.kvn").write_text(cdm(1e-9, soon(hours=-1), soon(days=3)))
    Path("inbox/bad\x1b[2J.kvn").write_text(cdm(tca=None))
    assert beacon(capsys, "import", "inbox")[0] == 0
    code, err = alarm(capsys)
    assert code == 1
    assert "Import 1 failed or skipped" in err
    listed = beacon(capsys, "import", "--list")[1]
    assert "added 1 message, 1 new event and 0 outcomes. Skipped 1. Not yet acknowledged." in listed
    assert "Skipped: inbox/bad?[2J.kvn: message 1: TCA is missing." in listed
    assert "Acknowledged 1 import." in beacon(capsys, "import", "--acknowledge")[2]
    for again in (["inbox"], ["inbox", "--again"], sorted(Path("inbox").iterdir())):
        assert (beacon(capsys, "import", *again)[0], alarm(capsys)[0]) == (0, 0)


def test_a_missing_path_fails_and_alarms_but_keeps_nothing_else_out(capsys):
    code, _, err = beacon(capsys, "import", "gone", "red.kvn")
    assert code == 2
    assert "Added 1 message" in err
    assert "gone: no such file" in err
    assert "Import 1 failed or skipped" in alarm(capsys)[1]


def test_an_import_that_reads_nothing_alarms_in_an_empty_workspace(capsys):
    Path("bad.kvn").write_text(cdm(tca=None))
    assert (beacon(capsys, "import", "bad.kvn")[0], alarm(capsys)[0]) == (2, 1)


def test_tables_whose_ids_clash_are_offered_a_prefix(capsys):
    for name, risk in (("a.csv", -3), ("b.csv", -20)):
        Path(name).write_text(f"event_id,time_to_tca,risk\n0,3,{risk}\n")
    beacon(capsys, "import", "a.csv")
    code, _, err = beacon(capsys, "import", "b.csv")
    assert code == 2
    assert "--prefix" in err
    assert beacon(capsys, "import", "b.csv", "--prefix", "b-")[0] == 0
    assert frame(beacon(capsys, "score", "--workspace")[1])["event_id"].tolist() == ["0", "b-0"]


def test_the_default_radius_reaches_files_and_a_damaged_workspace_does_not_stop_them(capsys, analyst):
    Path("bare.kvn").write_text(cdm(None, **{"COMMENT HBR": None}))
    assert frame(beacon(capsys, "score", "bare.kvn")[1])["band"][0] == "unknown"
    analyst.change_settings(default_radius_m=10.0)
    assert frame(beacon(capsys, "score", "bare.kvn")[1])["band"][0] == "red"
    assert frame(beacon(capsys, "convert", "bare.kvn")[1])["radius"][0] == 10
    paths.workspace_file().write_text("nonsense" * 100)
    code, _, err = beacon(capsys, "score", "bare.kvn")
    assert code == 0
    assert "The team's limits and fleet could not be read, so the defaults are used" in err


def test_a_name_stays_one_cell_and_never_steers_the_terminal(capsys):
    names = ("a\r=1+1", "b\x1b[2J\x9b", "c\ud83d")
    Path("s.json").write_text(
        "\n".join(summary(1e-2, pair=(1, 2 + n), SAT_2_NAME=name) for n, name in enumerate(names))
    )
    assert beacon(capsys, "import", "s.json")[0] == 0
    for command in ("score s.json", "score --workspace", "convert s.json"):
        out = beacon(capsys, *command.split())[1]
        assert sorted(frame(out)["c_name"]) == ["a =1+1", "b [2J", "c?"]
        assert out.replace("\n", "").isprintable()
