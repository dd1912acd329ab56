"""Made-up inputs and short ways to run things."""

import io
import json
import os
import re
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pandas as pd

from beacon_core.cli.main import main
from beacon_core.events.assembly import group_messages
from beacon_core.events.fleet import apply_fleet
from beacon_core.manoeuvres.brief import make_brief
from beacon_core.manoeuvres.search import TrialBurn
from beacon_core.model.labels import label_for
from beacon_core.model.model_set import Models
from beacon_core.model.target import PredictionTarget
from beacon_core.readers.cdm.fields import COVARIANCE
from beacon_core.readers.reader import Reader
from beacon_core.readers.sources import Source, find_files
from beacon_core.reports.handover import as_files as report_files
from beacon_core.service import burns, decisions, loading
from beacon_core.service.clock import Clock
from beacon_core.service.context import Context, open_preview, open_workspace
from beacon_core.service.event import assess
from beacon_core.service.imports.importing import ImportOptions
from beacon_core.service.manoeuvres import open_trade_space
from beacon_core.service.queue import open_queue
from beacon_core.service.sources import Dataset
from beacon_core.service.training import TrainingOptions, train
from beacon_core.store.decisions import DecisionLog
from beacon_core.store.workspace import Workspace
from beacon_core.triage.alarms import event_alarms
from beacon_core.triage.decisions import Stage, Status
from beacon_core.triage.forecast import forecast_events
from beacon_core.triage.queue import rank_events
from beacon_core.triage.settings import Settings
from beacon_core.triage.timelines import Moment, build_timelines

LOW_THRESHOLD = -9.0
SIGN_IN = {
    "BEACON_URL": "http://127.0.0.1:9",
    "BEACON_OIDC_URL": "http://127.0.0.1:9",
    "BEACON_OIDC_CLIENT_ID": "beacon",
    "BEACON_OIDC_CLIENT_SECRET": "client secret",
    "BEACON_COOKIE_SECRET": "a cookie secret that is long enough",
    "BEACON_ANALYSTS": "kim@example.org, second@example.org",
    "BEACON_VIEWERS": "viewer@example.org",
}
# For `cdm`: the objects drift past each other at 2 m/s, where a 2D Pc is doubtful.
SLOW = {"SAT2_Y_DOT": 7.55, "SAT2_Z_DOT": 0.002, "RELATIVE_SPEED": 2}
HOSTILE = '=HYPERLINK("x") **bold** ![i](http://127.0.0.1:9/i.png) <img src=x> :red[r] www.example.com'


def cdm(pc=1e-5, created="2025-03-01T00:00:00", tca="2025-03-04T12:00:00", pair=(111, 222), **changes):
    """A KVN message of two objects that cross at right angles, 100 m apart. A change of None removes a key."""
    fields = {"CCSDS_CDM_VERS": "1.0", "CREATION_DATE": created, "ORIGINATOR": "ALPHA", "MESSAGE_ID": f"M-{created}"}
    fields |= {"TCA": tca, "MISS_DISTANCE": "100 [m]", "RELATIVE_SPEED": "10677 [m/s]", "COLLISION_PROBABILITY": pc}
    fields |= {"CONJUNCTION_ID": None, "COLLISION_PROBABILITY_METHOD": "FOSTER-1992"}
    # At 10 m the geometry itself is red, which a stated green would contradict.
    fields["COMMENT HBR"] = "0.1 [m]" if pc is not None and 0 < pd.to_numeric(pc, errors="coerce") < 1e-7 else "10 [m]"
    for side, number in zip("12", pair, strict=True):
        lower = number == min(pair)
        own = {"OBJECT": f"OBJECT{side}", "OBJECT_DESIGNATOR": number, "OBJECT_NAME": f"SAT {number}"}
        own |= {"OBJECT_TYPE": "PAYLOAD", "EPHEMERIS_NAME": "NONE", "REF_FRAME": "EME2000", "HBR": None}
        own |= dict.fromkeys(("AREA_PC", "MANEUVERABLE"))
        own |= {"COMMENT Exclusion Volume Radius": None, "WEIGHTED_RMS": 1.0, "OBS_AVAILABLE": 300 if lower else 30}
        own |= {"RESIDUALS_ACCEPTED": 99, "TIME_LASTOB_END": created, "X": 7000 if lower else 7000.1, "Y": 0, "Z": 0}
        own |= {"X_DOT": 0, "Y_DOT": 7.55 * lower, "Z_DOT": 7.55 * (not lower)}
        own |= {"CR_R": 900 if lower else 1600, "CT_R": 0, "CT_T": 1e4 if lower else 9e4, "CN_R": 0, "CN_T": 0}
        fields |= {f"SAT{side}_{key}": value for key, value in (own | {"CN_N": 400}).items()}
    fields |= changes
    lines = (f"{key.removeprefix('SAT1_').removeprefix('SAT2_')} = {v}" for key, v in fields.items() if v is not None)
    return "\n".join(lines) + "\n"


def summary(pc, created="2025-03-01T00:00:00", tca="2025-03-04T12:00:00", pair=(111, 222), **changes):
    """A row of Space-Track's cdm_public, as JSON."""
    record = {"CDM_ID": re.sub(r"\D", "", created), "CREATED": created, "TCA": tca, "MIN_RNG": 100, "PC": pc}
    for side, number in zip("12", pair, strict=True):
        record |= {f"SAT_{side}_ID": number, f"SAT_{side}_NAME": f"SAT {number}"}
    return json.dumps([record | changes])


def with_long_errors(fields):
    """Simulated CDM fields whose secondaries are so unsure along their tracks that many a 2D Pc is doubtful."""
    stretch = [1, 8, 1, 8, 1, 1]  # an error along the track comes with one of radial speed
    factors = {f"SAT2_{key}": stretch[row] * stretch[column] for key, (row, column) in COVARIANCE.items()}
    return fields.assign(**{name: fields[name] * factor for name, factor in factors.items()})


def as_record(kvn):
    record, prefix = {}, ""
    for key, value in (line.split(" = ") for line in kvn.splitlines()):
        prefix = f"SAT{value[-1]}_" if key == "OBJECT" else prefix
        record[prefix + key.replace(" ", "_")] = re.sub(r" \[.*", "", value)
    return record


def as_files(*contents):
    """Texts or bytes as if each were a file; a pair gives the file its name."""
    named = [item if isinstance(item, tuple) else (f"file{i}", item) for i, item in enumerate(contents)]
    return [Source(name, content.encode() if isinstance(content, str) else content) for name, content in named]


def load(items, **options):
    """Files as a preview without a fleet shows them."""
    loaded = loading.load(items, **options)
    return replace(loaded, messages=apply_fleet(loaded.messages))


def read(*contents, **options):
    return load(as_files(*contents), **options)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def esa_archive(messages):
    """Whole series in the layout of ESA's archive, with ids that restart in each part."""
    table = messages.select_dtypes("number").assign(event_id=pd.factorize(messages["event_id"])[0])
    table["provider"] = messages["provider"]
    last = table.groupby("event_id").tail(1)
    tested = last["event_id"][(last["time_to_tca"] < 1) & (last["event_id"] % 5 == 0)]

    def renumbered(rows):
        return rows.assign(event_id=pd.factorize(rows["event_id"])[0])

    test = renumbered(table[table["event_id"].isin(tested)])
    private = test.groupby("event_id").tail(1).rename(columns={"risk": "true_risk"})
    train = renumbered(table[~table["event_id"].isin(tested)])
    top = "Collision Avoidance Challenge - Dataset"
    return zipped(
        {
            f"{top}/kelvins_competition_data/train_data.zip": zipped({"train_data.csv": train.to_csv(index=False)}),
            f"{top}/kelvins_competition_data/test_data.csv": test[test["time_to_tca"] >= 2].to_csv(index=False),
            f"{top}/kelvins_competition_data/test_data_private.csv": private.to_csv(index=False),
            f"{top}/raw_data/raw.csv": "event_id,time_to_tca,risk\n999999,1,-3\n",
        }
    )


def preview_of(loaded, settings=None):
    return open_preview(loaded, settings or Settings())


def as_models(model):
    return model if isinstance(model, Models) else Models((model,))


def forecast_of(messages, model, **moment):
    return forecast_events(build_timelines(messages, Moment(**moment)), as_models(model))


def queue_of(messages, model, settings=None, **moment):
    settings = settings or Settings()
    return rank_events(forecast_of(messages, model, bands=settings.bands, **moment), settings).queue


def labelled(loaded, threshold=-6.0, question=PredictionTarget.FINAL_RISK):
    return label_for(question, loaded.messages, loaded.outcomes, threshold)


def train_on(loaded, folder, threshold=-6.0, **recipe):
    return train(labelled(loaded, threshold), loaded.files_read(), folder, TrainingOptions(**recipe))


def hand_over(screen, handover):
    screen.mark_handed_over(handover, report_files(handover))


class Analyst:
    """Works in the workspace as a page does. The test moves the real time by setting `time`."""

    def __init__(self, model, time="2025-03-01 06:00"):
        self.model, self.time = model, time

    @property
    def context(self):
        now = utc(self.time)
        return replace(open_workspace(Clock(real=lambda: now)), user="A")

    def receive(self, *contents, **options):
        return self.context.import_files(as_files(*contents), ImportOptions(**options))

    def change_settings(self, **changes):
        self.context.change_settings(**changes)

    def messages(self):
        return self.context.dataset().messages

    def open_queue(self):
        return open_queue(self.context, self.context.source(), as_models(self.model))

    def queue(self):
        return self.open_queue().table()

    def event(self):
        (row,) = self.queue().to_dict("records")
        return row

    def decide(self, status, where="rank > 0", note="", screen=None):
        """On the rows of the queue that match; `screen` is a queue that was opened earlier."""
        screen = screen or self.open_queue()
        seen = decisions.on_screen(screen, screen.table().query(where))
        return decisions.decide(replace(screen, context=self.context), seen, Status(status), note)

    def row(self, secondary=None, screen=None):
        """The event with that secondary, or the only one."""
        table = (screen or self.open_queue()).table()
        (row,) = (row for _, row in table.iterrows() if secondary is None or row["c_id"] == str(secondary))
        return row

    def trade_space(self, secondary=None):
        screen = self.open_queue()
        return open_trade_space(screen, self.row(secondary, screen))

    def situation(self, secondary=None):
        screen = self.open_queue()
        return assess(screen, self.row(secondary, screen)).situation

    def brief(self, secondary=None, picked=None):
        screen = self.open_queue()
        row = self.row(secondary, screen)
        return make_brief(assess(screen, row), open_trade_space(screen, row), picked)

    def burn(self, at=None, dv_m_s=None, stage=None, *, ephemeris=None, secondary=None, note="", screen=None, name="A"):
        """As `beacon decide EVENT manoeuvred` with its options."""
        screen = screen or self.open_queue()
        row = self.row(secondary, screen)
        space, trial = open_trade_space(screen, row), at and TrialBurn(utc(at), dv_m_s)
        changed = burns.changes_for_event(space, row, stage and Stage(stage), trial, [ephemeris] if ephemeris else [])
        seen, signed = (
            decisions.on_screen(screen, space.events),
            replace(screen, context=replace(self.context, user=name)),
        )
        return burns.record_burn(signed, space, seen, changed, [row["event_id"]], note)

    def handover(self, since=None, mark=False):
        screen = self.open_queue()
        handover = screen.handover(self.context.period(since and utc(since)))
        if mark:
            hand_over(screen, handover)
        return handover

    def alarms(self):
        """Those about events and imports. Few tests keep the feed alive."""
        return [alarm.kind.name for alarm in self.handover().alarms if alarm.kind.name != "QUIET_FEED"]


class AnalystInMemory(Analyst):
    """An Analyst for the tests of rules: dated messages and decisions are kept in memory, and no file is written.

    It cannot undo, join decided events, remark or hand over, and it sees no repeated click. Those are the store's.
    """

    def __init__(self, model, time="2025-03-01 06:00"):
        super().__init__(model, time)
        self.settings, self.deliveries, self.store = Settings(), (), _StoreInMemory(self)

    @property
    def context(self):
        now = utc(self.time)
        return _ContextInMemory(self.store, Clock(real=lambda: now), self.settings, "A", deliveries=self.deliveries)

    def receive(self, *contents):
        self.deliveries += ((contents, self.time),)

    def change_settings(self, **changes):
        self.settings = replace(self.settings, **changes)

    def alarms(self):
        return alarms_of(self.open_queue().all_events())


@dataclass(frozen=True)
class _ContextInMemory(Context):
    deliveries: tuple = ()

    def source(self, open_at=None):
        return _delivered(self.deliveries, self.settings.fleet)


@dataclass(frozen=True, eq=False)
class _DecisionsInMemory(DecisionLog):
    appended: list = field(default_factory=list)
    entries: list = field(default_factory=list)

    def newest(self):
        return (len(self.appended), None), (0, None), (len(self.entries), None)

    def read(self, *, open_at=None):
        return pd.concat([super().read(), *self.appended], ignore_index=True)

    def read_burns(self):
        decided = self.read()
        return pd.concat([super().read_burns()[0], *self.entries], ignore_index=True), decided.dropna(subset="burn")

    def append(self, rows, burn_entries=None):
        self.appended.append(rows)
        self.entries.extend([] if burn_entries is None else [burn_entries])
        return max(len(rows), 1)


class _StoreInMemory:
    """Holds the decisions and the settings. All else reads as an empty workspace does."""

    def __init__(self, analyst):
        self._empty = Workspace(Path(os.devnull))
        self.decisions = _DecisionsInMemory(self._empty.path, self._empty.scope)
        self.settings = SimpleNamespace(read=lambda: analyst.settings)

    def __getattr__(self, name):
        return getattr(self._empty, name)


@cache
def _parsed(contents):
    reader = Reader()
    batches = [batch for found in find_files(as_files(*contents)) for batch in reader.read(found)]
    return pd.concat([batch.messages for batch in (*batches, *reader.finish())], ignore_index=True)


@lru_cache(maxsize=32)
def _delivered(deliveries, fleet):
    """The dataset of some deliveries, each of which is some files and the time at which they arrived."""
    parts = [_parsed(contents).assign(arrived=utc(time)) for contents, time in deliveries]
    received = pd.concat(parts, ignore_index=True)
    numbers = received.index + 1.0
    messages, _ = group_messages(received.assign(stored_as=numbers, arrival=numbers, ends=received["tca"]))
    return Dataset(loading.LoadedFiles(apply_fleet(messages, fleet)), last_arrival=len(received)).with_3d_checks()


@contextmanager
def analyst_in(home, model):
    """An Analyst whose workspace is in that folder, for a fixture that outlives one test's own."""
    with patch.dict(os.environ, BEACON_HOME=str(home)):
        yield Analyst(model)


def alarms_of(rows):
    """The kinds of alarm that some rows of a queue raise."""
    return [alarm.kind.name for alarm in event_alarms(rows)]


def apart(cases):
    """The files of several cases, with objects 111 and 222 renumbered so that each case has events of its own.

    pandas costs by the call and not by the row, so one table of many cases takes little longer than one case.
    """
    return [re.sub(r"\b(111|222)\b", rf"{10 + n}\1", text) for n, texts in enumerate(cases) for text in texts]


def by_case(queue):
    """The rows of each case of `apart`, by its position."""
    cases = queue["t_id"].str[:-3].astype(int) - 10
    return {case: rows.reset_index(drop=True) for case, rows in queue.groupby(cases)}


def beacon(capsys, *arguments):
    """Exit code, standard output and standard error of a command."""
    code = 0
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as stop:
        code = stop.code
    return (code, *capsys.readouterr())


def utc(text):
    return pd.Timestamp(text, tz="UTC")


def soon(**offset):
    """A time this far from the real present, as a message would write it."""
    return (pd.Timestamp.now("UTC") + pd.Timedelta(**offset)).strftime("%Y-%m-%dT%H:%M:%S")
