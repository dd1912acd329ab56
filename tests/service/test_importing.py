import cProfile
import gzip
import io
import json
import os
import pstats

import numpy as np
import openpyxl
import pandas as pd
import pytest

from beacon_core.errors import BeaconError
from beacon_core.readers import reader, sources
from beacon_core.readers.notes import FileStatus, with_status
from beacon_core.readers.tables import formats, table_reader
from beacon_core.service.imports.importing import ImportOptions
from tests.cases import at
from tests.readers.test_cdm import as_xml
from tests.support import as_record, cdm, load, read, utc, zipped


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox" / "red.kvn").write_text(cdm(3e-4))
    return tmp_path / "inbox"


def test_each_message_is_kept_as_received_with_its_arrival_and_import(analyst):
    kvn = [cdm(created=at(hour), NOVELTY="kept").replace("\n", "\r\n") for hour in (0, 1)]
    xml, record = as_xml(cdm(created=at(2))), as_record(cdm(created=at(3), NOVELTY="kept"))
    table = pd.DataFrame([as_record(cdm(created=at(4), NOVELTY="kept"))]).to_csv(index=False)
    analyst.receive(("day.kvn", "".join(kvn)))
    analyst.time = "2025-03-01 07:00"
    analyst.receive(xml, json.dumps([record]), table)
    originals = [analyst.context.store.original(number) for number in analyst.messages()["stored_as"]]
    assert [original.text for original in originals[:3]] == [*kvn, xml]
    assert json.loads(originals[3].text) == record
    assert json.loads(originals[4].text)["SAT2_NOVELTY"] == "kept"
    assert (originals[1].file, originals[1].position) == ("day.kvn", 2)
    assert [(original.import_number, original.arrived) for original in originals[1:3]] == [
        (1, utc("2025-03-01 06:00")),
        (2, utc("2025-03-01 07:00")),
    ]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes and file names of any bytes")
def test_no_bad_file_keeps_the_others_out(analyst, inbox):
    (inbox / "a.gz").write_bytes(gzip.compress(bytes(2**25)))
    (inbox / "b.zip").write_bytes(zipped({"1": zipped({"2": zipped({"3": zipped({"4": zipped({"5": ""})})})})}))
    (inbox / "c.xlsx").write_bytes(zipped({"xl/workbook.xml": "<", "[Content_Types].xml": "<Types/>"}))
    (inbox / os.fsdecode(b"caf\xe9.kvn")).write_text(cdm(pair=(5, 6)))
    (inbox / "link").symlink_to(inbox / "nowhere")
    (inbox / "mon.csv").write_text("event_id,true_risk\n7,-8\n")
    (inbox / "tue.csv").write_text("event_id,true_risk\n7,-7\n")
    os.mkfifo(inbox / "pipe")
    (inbox / "raw_data").mkdir()
    (inbox / "raw_data" / "a.kvn").write_text(cdm(pair=(7, 8)))
    report = analyst.context.import_files([inbox])
    skipped = [note.file.removeprefix(f"{inbox}/")[:5] for note in with_status(report.notes, FileStatus.SKIPPED)]
    assert (report.counts.new_events, report.failure, skipped) == (3, None, ["a.gz", "b.zip", "c.xls", "link", "pipe"])
    assert all(name in with_status(report.notes, FileStatus.FLAGGED)[0].detail for name in ("mon.csv", "tue.csv"))
    assert len(load([inbox, inbox / "pipe"]).messages) == 3
    assert analyst.alarms() == ["UNDECIDED", "IMPORT"]


def test_a_stray_cell_in_a_far_corner_of_a_workbook_costs_nothing():
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in (["event_id", "time_to_tca", "risk"], [1, 2, -3]):
        book.active.append(row)
    book.active["XFD1048576"] = "x"
    book.save(content)
    assert read(content.getvalue()).messages.to_numpy().tolist() == [["1", 2, -3]]


def test_the_row_limit_stops_the_reading_and_goes_on_record(analyst, monkeypatch):
    monkeypatch.setattr(formats, "MAX_ROWS", 3)
    parsed, read_tables = [], table_reader.read_tables
    monkeypatch.setattr(
        table_reader, "read_tables", lambda source, *rest: parsed.append(source) or read_tables(source, *rest)
    )
    files = [f"event_id,time_to_tca,risk\n{n},3,-9\n{n},2,-9\n" for n in range(5)]
    for action in (read, analyst.receive):
        with pytest.raises(BeaconError, match="limit of 3 messages"):
            action(*files)
    assert len(parsed) == 4
    assert not analyst.context.store.has_messages()
    assert analyst.alarms() == ["IMPORT"]


def test_a_large_file_of_messages_is_read_part_by_part(tmp_path, monkeypatch):
    text = "".join(cdm(created=at(hour), SAT1_OBJECT_NAME="ÉCHO") for hour in range(7))
    expected = read(text).messages
    monkeypatch.setattr(sources, "SMALL_FILE_BYTES", 2000)
    monkeypatch.setattr(reader, "_KVN_CHARACTERS_A_BATCH", 2 * len(text) // 7 + 5)  # it ends inside a first keyword
    for encoding in ("utf-8", "utf-16"):
        (tmp_path / "big.kvn").write_text(text + cdm(tca=None), encoding)
        loaded = load([tmp_path / "big.kvn"])
        pd.testing.assert_frame_equal(loaded.messages, expected)
        assert loaded.notes[0].detail == "message 8: TCA is missing"


def test_an_unchanged_inbox_is_not_parsed_again(analyst, inbox, monkeypatch):
    (inbox / "bad.kvn").write_text(cdm(tca=None))
    analyst.context.import_files([inbox])
    (inbox / "red.kvn").rename(inbox / "renamed.kvn")
    with monkeypatch.context() as patch:
        patch.setattr(reader.Reader, "read", None)
        again = analyst.context.import_files([inbox])
    assert (again.number, again.unchanged_files, again.counts.already_there) == (None, 2, 1)
    (inbox / "renamed.kvn").write_text(cdm(3e-4) + cdm(3e-4, at(1)))
    grown = analyst.context.import_files([inbox]).counts
    assert (grown.new_messages, grown.already_there, len(analyst.context.store.imports.records())) == (1, 1, 2)


def test_undo_takes_back_only_what_no_other_import_brought(analyst):
    first = analyst.receive(cdm() + cdm(pair=(5, 6)), "event_id,true_risk\n111-222-20250304T120000,-9\n")
    analyst.receive(cdm() + cdm(pair=(7, 8)))
    analyst.decide("dismiss")
    assert analyst.context.undo_import(first.number).taken_out == 1
    assert sorted(analyst.messages()["t_id"]) == ["111", "7"]
    assert analyst.context.dataset().loaded.outcomes.empty
    assert len(analyst.open_queue().decisions) == 3
    for number, cause in ((first.number, "already undone"), (10**30, "no import")):
        with pytest.raises(BeaconError, match=cause):
            analyst.context.undo_import(number)


def test_an_undone_import_does_not_come_back_unasked(analyst, inbox):
    analyst.context.import_files([inbox])
    analyst.decide("dismiss")
    analyst.context.undo_import(1)
    assert analyst.context.import_files([inbox]).kept_out == 1
    assert not analyst.context.store.has_messages()
    (inbox / "red.kvn").write_text(cdm(3e-4) + cdm(pair=(5, 6)))
    assert (analyst.context.import_files([inbox]).kept_out, analyst.event()["t_id"]) == (1, "5")
    for asked in (([inbox / "red.kvn"],), ([inbox], ImportOptions(again=True))):
        number = analyst.context.import_files(*asked).number
        assert analyst.queue()[["t_id", "status"]].to_numpy().tolist() == [["111", "dismiss"], ["5", "undecided"]]
        analyst.context.undo_import(number)


def test_no_other_event_inherits_the_decisions_of_an_undone_one(analyst):
    analyst.receive(cdm(3e-4, CONJUNCTION_ID="A"), cdm(3e-4, pair=(5, 6), CONJUNCTION_ID="B"))
    analyst.decide("dismiss", "event_id == 'A'")
    analyst.context.undo_import(1)
    analyst.receive(cdm(3e-4, pair=(7, 8), CONJUNCTION_ID="A"), cdm(3e-4, pair=(9, 10), CONJUNCTION_ID="B"))
    assert analyst.queue().set_index("event_id")["status"].to_dict() == {"A-2": "undecided", "B": "undecided"}


def test_importing_again_with_a_radius_changes_it_until_that_is_undone(analyst):
    def radius_after(radius_m, text=cdm(None)):  # noqa: B008
        assert analyst.receive(text, radius_m=radius_m).counts.new_messages == 0
        (radius,) = analyst.messages()["radius"]
        return radius

    analyst.receive(cdm(None))
    assert [radius_after(radius) for radius in (5, None, 1, 5)] == [5, 5, 1, 5]
    assert radius_after(2, json.dumps(as_record(cdm(None)))) == 2
    assert analyst.event()["pc"] == pytest.approx(read(cdm(None), radius_m=2).messages["computed_pc"][0])
    for number in (5, 4):
        analyst.context.undo_import(number)
    assert analyst.messages()["radius"][0] == 1


def undated(seed, events=400):
    """Messages every eight hours or so under ids from 0, and their outcomes."""
    random = np.random.default_rng(seed)
    days = (6.9 - np.arange(12) / 3 - random.random((events, 1)) / 3).ravel()
    level = random.uniform(-30, -4, events)
    messages = pd.DataFrame(
        {"event_id": np.repeat(range(events), 12), "time_to_tca": days, "risk": np.repeat(level, 12)}
    )
    return messages, pd.DataFrame({"event_id": range(events), "true_risk": level - 0.5})


def as_csv(*frames):
    return [table.to_csv(index=False) for table in frames]


@pytest.mark.parametrize("second", [slice(None), slice(0, 1), slice(1, 2)], ids=["both", "messages", "outcomes"])
def test_nothing_is_written_of_a_table_whose_ids_are_other_events(analyst, second):
    analyst.receive(*as_csv(*undated(1)))
    before = analyst.context.dataset().loaded
    report = analyst.receive(*as_csv(*undated(2))[second])
    assert report.id_clash
    assert report.counts.new_messages == 0
    assert report.counts.outcomes == 0
    assert "import it with a prefix" in report.failure
    after = analyst.context.dataset().loaded
    pd.testing.assert_frame_equal(after.messages, before.messages)
    pd.testing.assert_frame_equal(after.outcomes, before.outcomes)

    report = analyst.receive(*as_csv(*undated(2)), prefix="b-")
    assert (report.counts.new_events, report.counts.outcomes, report.stray_outcomes) == (400, 400, 0)
    assert analyst.alarms() == []


def test_a_clash_within_one_import_or_with_a_dated_event_keeps_only_that_table_out(analyst):
    report = analyst.receive(*as_csv(undated(1)[0], undated(2)[0]), cdm(CONJUNCTION_ID="X"))
    assert report.id_clash
    assert report.failure is None
    assert report.counts.new_messages == 4801
    assert analyst.receive("event_id,time_to_tca,risk\nX,3,-20\n").id_clash


@pytest.mark.slow
def test_real_events_in_any_two_parts_do_not_clash_and_other_events_do(analyst, extract, reference):
    table = extract.messages[:6000]
    half = table.sample(frac=0.5, random_state=0)
    reports = [analyst.receive(part.to_parquet()) for part in (half, table.drop(half.index), table.round(9))]
    assert not any(report.id_clash for report in reports)
    assert analyst.receive(load([reference / "esa" / "train_part.csv.gz"]).messages[:4000].to_parquet()).id_clash


@pytest.mark.parametrize("batches", [[(0, 1)], [(0,), (1,)], [(1,), (0,)]])
def test_outcomes_find_the_messages_that_got_esas_prefix(analyst, batches):
    files = list(zip(("test_data.csv", "outcomes.csv"), as_csv(*undated(1, 3)), strict=True))
    for batch in batches:
        report = analyst.receive(*(files[place] for place in batch))
    outcomes = analyst.context.dataset().loaded.outcomes
    assert (outcomes["event_id"].tolist(), report.stray_outcomes) == (["test-0", "test-1", "test-2"], 0)


def test_esas_parts_stay_apart_over_two_imports(analyst):
    for name in ("train_data.csv", "test_data.csv"):
        analyst.receive((name, "event_id,time_to_tca,risk\n0,3,-9\n"))
    assert analyst.messages()["event_id"].tolist() == ["test-0", "train-0"]


def test_outcomes_that_match_nothing_are_counted(analyst):
    assert "match no event there: 1" in str(analyst.receive(cdm(), "event_id,true_risk\n5,-9\n"))


def test_a_message_that_breaks_its_batch_is_skipped_alone(monkeypatch):
    assert len(read(cdm(3e-4), '[{"SAT_1_ID": null}]').messages) == 1
    convert = reader.messages_from_fields
    monkeypatch.setattr(
        reader, "messages_from_fields", lambda rows: None if "BAD" in set(rows["ORIGINATOR"]) else convert(rows)
    )
    loaded = read(cdm(), cdm(ORIGINATOR="BAD"), cdm(pair=(5, 6)))
    assert (len(loaded.messages), [note.file for note in with_status(loaded.notes, FileStatus.SKIPPED)]) == (
        2,
        ["file1"],
    )


def test_another_bad_file_alarms_even_if_it_is_just_like_the_last(analyst, inbox):
    for name in ("mon.kvn", "fri.kvn"):
        (inbox / name).touch()
        analyst.context.import_files([inbox])
        assert analyst.context.acknowledge_imports() == 1


def test_an_id_that_starts_again_after_its_event_is_over_is_a_clash(analyst):
    analyst.receive("event_id,time_to_tca,risk\n1,2,-9\n1,0.5,-9\n")
    analyst.time = "2025-03-20 06:00"
    assert analyst.receive("event_id,time_to_tca,risk\n1,4,-2.5\n1,3,-2.5\n").id_clash
    assert not analyst.receive("event_id,time_to_tca,risk\n1,0.2,-9\n").id_clash


@pytest.mark.parametrize("remedy", ["prefix", "undo"])
def test_both_remedies_for_a_clash_work_on_a_folder(analyst, tmp_path, remedy):
    (tmp_path / "tables").mkdir()
    for name, risk in (("a", -9), ("b", -3)):
        (tmp_path / "tables" / f"{name}.csv").write_text(f"event_id,time_to_tca,risk\n1,3,{risk}\n")
        (tmp_path / "tables" / f"{name}_outcomes.csv").write_text(f"event_id,true_risk\n1,{risk}\n")
        analyst.context.import_files([tmp_path / "tables"])
    analyst.decide("dismiss")
    if remedy == "undo":
        analyst.context.undo_import(1)
    report = analyst.context.import_files(
        [tmp_path / "tables"], ImportOptions(prefix="b-" if remedy == "prefix" else "")
    )
    expected = [["b-1", "undecided"], ["1", "dismiss"]] if remedy == "prefix" else [["1", "reopened"]]
    assert (analyst.queue()[["event_id", "status"]].to_numpy().tolist(), report.stray_outcomes) == (expected, 0)


def test_outcomes_that_come_alone_and_fit_two_tables_say_so(analyst):
    analyst.receive(*as_csv(undated(1, 3)[0]))
    analyst.receive(*as_csv(undated(2, 3)[0]), prefix="b-")
    assert "would also fit those under b-" in analyst.receive(*as_csv(undated(2, 3)[1])).warnings[0]


def test_a_message_goes_through_each_step_once(analyst):
    analyst.receive(cdm())
    profile = cProfile.Profile()
    profile.runcall(lambda: (analyst.receive(cdm(created="2025-03-01T01:00:00")), analyst.queue()))
    calls = {name: count for (_, _, name), (count, *_) in pstats.Stats(profile).stats.items()}
    steps = (
        "parse_kvn",
        "messages_from_fields",
        "find_clusters",
        "assemble",
        "with_own_pc",
        "collisions_3d",
        "governing_pc",
    )
    assert {name: calls[name] for name in steps} == dict.fromkeys(steps, 1)
