import io
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from beacon_core import paths
from beacon_core.evaluation.evidence import read_evidence
from beacon_core.model.bundle import read_bundle
from beacon_core.triage.workspace import WORKSPACE_SCOPE, Workspace
from tests.support import LOW_THRESHOLD, beacon, cdm, esa_archive, queue_of, utc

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
        ("report --demo --output r.pdf", ".html or .csv"),
        ("report --demo --since 2030-01-01 --output r.csv", "after its end"),
        ("audit red.kvn --label a --group b", "no column"),
        ("app nowhere.csv", "no such file"),
        ("import", "no files"),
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


def test_training_on_simulated_traffic_in_the_archives_layout_gives_four_horizons(capsys, traffic):
    Path("archive.zip").write_bytes(esa_archive(traffic.messages))
    options = ("--threshold", LOW_THRESHOLD, "--splits", 1, "--jobs", 1, "--keep-stale")
    assert beacon(capsys, "train", "archive.zip", "--output", "m", *options)[0] == 0
    assert read_evidence(read_bundle(Path("m"))).supported() == ["1", "2", "3", "early"]
    printed = beacon(capsys, "evaluate", "--model", "m")[1]
    assert all(words in printed for words in ("LEAKY", "simulated", "Always no", "Stale labels"))


def test_a_manoeuvred_event_gives_no_label(capsys, traffic, esa_model):
    Workspace().add(traffic)
    finished = queue_of(traffic.messages, esa_model).query("time_to_tca < 1").head(3)
    events = []
    for _ in range(2):
        beacon(capsys, "train", "--workspace", "--output", "m", "--threshold", LOW_THRESHOLD, "--splits", 0)
        events.append(read_bundle(Path("m")).card.events)
        basis = {"at": utc("2025-01-01"), "model": "m", "base_rate": 0.02}
        Workspace().decide(WORKSPACE_SCOPE, finished, status="manoeuvred", name="A", note="", **basis)
    assert events[0] - events[1] == 3


def test_the_alarm_and_the_last_handover(capsys, esa_model):
    def report(as_of, *more):
        return beacon(capsys, "report", "--as-of", as_of, "--output", "r.html", *more)

    assert "Added 1 message, 1 new event" in beacon(capsys, "import", "red.kvn")[2]
    assert report("2025-03-01T06:00")[0] == 0
    assert report("2025-03-01T06:00", "--alarm", "--mark")[::2] == (1, "Alarm: No decision yet on 1 red event.\n")
    rows = queue_of(Workspace().load().messages, esa_model)
    Workspace().decide(
        WORKSPACE_SCOPE,
        rows,
        status="escalate",
        name="A",
        note="",
        at=utc("2025-03-01 07:00"),
        model="m",
        base_rate=0.021,
    )
    assert report("2025-03-01T08:00", "--alarm")[0] == 0
    assert "2025-03-01 06:00 to 2025-03-01 08:00" in Path("r.html").read_text()
    code, _, err = report("2025-03-01T13:00", "--alarm")
    assert (code, "No message has arrived" in err) == (1, True)
    assert report("2026-01-01")[0] == 0
    assert "Nothing needs action" in Path("r.html").read_text()


def test_real_files(capsys, reference):
    code, out, err = beacon(capsys, "score", reference / "esa" / "train_part.csv.gz", "--horizon", 1)
    queue = frame(out)
    assert (code, len(queue), queue["probability"].count()) == (0, 2712, 2712)
    assert "no 1-day horizon" in err
    both = frame(
        beacon(capsys, "score", *(reference / "esa" / f"{name}.csv.gz" for name in ("train_part", "test_data")))[1]
    )
    assert len(both) == 2712 + 2167


def test_the_commands_in_the_docs_run(capsys):
    """In order, in one folder. Blocks marked `sh` are run; those marked `text` need a network or another process."""
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs" / "commands.md").read_text(), re.S)
    assert len(blocks) > 4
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
        for command, rest in re.findall(r"\bbeacon (\w+)([^`;\n]*)", page.read_text().replace("\\\n", "")):
            code, usage, _ = beacon(capsys, command, "--help")
            assert code == 0, f"{page.name}: {command}"
            assert all(option in usage for option in re.findall(r"--[a-z-]+", rest)), f"{page.name}: {command}{rest}"
