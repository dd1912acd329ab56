"""The public interface as commit 3cc3437 released it. Add to these lists; never take from them."""

import inspect
import io
import shlex
from pathlib import Path

import pandas as pd
import pytest
from distributed import LocalCluster

from beacon_core import api
from beacon_core.triage.columns import DOWNLOAD_COLUMNS
from beacon_core.ui import launcher
from tests.support import beacon, cdm

SCORE = (
    "rank,event_id,time_to_tca,risk,probability,uncertainty,flags,pc,band,rule,mission_id,t_id,t_name,c_id,c_name,tca,"
    "created,series,miss_distance,simulated"
)
REPORT = (
    "section,event_id,t_name,c_name,change,detail,band,worst_band,pc,probability,rule,status,decided_by,note,deadline,"
    "tca,flags,simulated"
)
CONVERT = (Path(__file__).parent / "stored" / "convert_columns_1.txt").read_text().strip()
EVALUATE, AUDIT = "horizon,method,metric,mean,sd,positives", "split,metric,mean,sd"
BURN = "hours_before,dv_m_s,miss_distance,pc"
ROUTES = {
    "": "Queue",
    "event": "Event",
    "manoeuvre": "Manoeuvre",
    "handover": "Handover",
    "budget": "Review budget",
    "precision_recall": "Precision-recall",
    "reliability": "Reliability",
    "leakage": "Split leakage",
    "track_record": "Track record",
    "policy": "Policy",
    "data": "Data",
    "model": "Model",
    "settings": "Settings",
}
# In order, in one folder. Each is a command, and how the CSV that it writes as out.csv begins.
# `fetch --url` runs against a local server in tests/readers/test_archive.py, and ROUTES in tests/browser.
COMMANDS = [
    ("simulate --events 250 --seed 7 --start 2025-03-01 --output traffic.kvn", None),
    ("convert traffic.kvn --output out.csv", CONVERT),
    ("convert traffic.kvn --radius 12 --output traffic.parquet", None),
    ("score traffic.parquet --as-of 2025-03-02T08:00 --radius 10 --output out.csv", SCORE),
    ("score traffic.parquet --horizon 2 --model esa --base-rate 0.01 --output queue.csv", None),
    (
        "train traffic.parquet --outcomes outcomes.csv --threshold -12 --base-rate 0.1 --keep-stale --splits 0 "
        "--seed 1 --jobs 1 --scheduler {scheduler} --description Mine --output my-model",
        None,
    ),
    ("evaluate traffic.parquet --outcomes outcomes.csv --model my-model --base-rate 0.1", None),
    ("evaluate --output out.csv", EVALUATE),
    ("audit queue.csv --label band --group t_name --repeats 2 --seed 1 --jobs 1 --output out.csv", AUDIT),
    ("burn traffic.kvn --event SIM7-00001 --hours 6,12 --dv -0.01,0.01 --radius 9 --output out.csv", BURN),
    ("import traffic.kvn --radius 10", None),
    ("score --workspace --as-of 2025-03-02T08:00 --output out.csv", SCORE),
    ("train --workspace --threshold -12 --splits 0 --output my-model", None),
    ("evaluate --workspace --model my-model", None),
    ("report --as-of 2025-03-02T08:00 --since 2025-03-01T08:00 --model esa --mark --output out.csv", REPORT),
    ("report --demo --output handover.html", None),
]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_every_command_runs_with_its_options_and_writes_its_columns_first(capsys):
    Path("outcomes.csv").write_text("event_id,true_risk\nSIM7-00001,-9\n")
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None, "processes": False, "protocol": "tcp"}
    with LocalCluster(**options) as cluster:
        for line, columns in COMMANDS:
            code, _, err = beacon(capsys, *shlex.split(line.format(scheduler=cluster.scheduler_address)))
            assert code == 0, f"{line}\n{err}"
            if columns:
                assert list(pd.read_csv("out.csv"))[: columns.count(",") + 1] == columns.split(","), line
    assert beacon(capsys, "report", "--demo", "--alarm", "--output", "handover.html")[0] == 1


def test_the_apps_options(capsys, monkeypatch):
    served = []
    monkeypatch.setattr(launcher, "serve", lambda *arguments: served.append(arguments))
    monkeypatch.setattr(launcher, "LAUNCH", launcher.Launch())
    Path("a.kvn").write_text(cdm())
    assert beacon(capsys, "app", "a.kvn", "--model", "esa", "--port", 8600, "--radius", 7)[0] == 0
    ((model, port, _),) = served
    assert (launcher.LAUNCH.loaded.messages["radius"][0], model, port) == (7, "esa", 8600)


def test_the_forms_of_series_rule_and_band(capsys):
    both = {"SAT1_EPHEMERIS_NAME": "z.txt", "SAT2_EPHEMERIS_NAME": "a.txt"}
    texts = [cdm(3e-4), cdm(5e-5, tca="2025-03-01T03:00:00", **both), cdm(1e-9, pair=(5, 6), SAT2_EPHEMERIS_NAME="own")]
    Path("a.kvn").write_text("".join(texts) + cdm(None, pair=(7, 8), **{"COMMENT HBR": None}))
    queue = pd.read_csv(io.StringIO(beacon(capsys, "score", "a.kvn")[1]), keep_default_na=False)
    assert set(queue[["series", "rule", "band"]].itertuples(index=False, name=None)) == {
        ("ALPHA", "red", "red"),
        ("ALPHA / A.TXT / Z.TXT", "go by Pc", "yellow"),
        ("ALPHA / OWN", "", "green"),
        ("ALPHA", "unscored", "unknown"),
    }
    assert ",".join(DOWNLOAD_COLUMNS).startswith(f"{SCORE},review,status,reason,decided_by,note,deadline")


def test_the_python_interface():
    def parameters(function):
        return [str(each.replace(annotation=each.empty)) for each in inspect.signature(function).parameters.values()]

    assert parameters(api.read_messages)[:2] == ["*paths", "radius_m=None"]
    assert parameters(api.score)[:5] == ["messages", "model=None", "horizon='latest'", "as_of=None", "base_rate=None"]
    Path("a.kvn").write_text(cdm())
    messages = api.read_messages("a.kvn", radius_m=5)
    queue = api.score(messages, model="esa", horizon=3, as_of="2025-03-02T00:00", base_rate=0.01)
    assert ",".join(queue).startswith(SCORE)
    assert len(queue) == 1
    assert issubclass(api.BeaconError, Exception)
