"""A table that comes again corrects itself."""

import json
import random

import openpyxl
import pytest

from beacon_core.readers.tables.description import Descriptions, parse_description
from beacon_core.service.imports.importing import ImportOptions
from beacon_core.watch.inbox import import_inbox

HEADER = "t_id,c_id,created,tca,pc\n"


def row(pc, hour, other=2):
    return f"1,{other},2025-03-01T{hour:02d}:00,2025-03-04T12:00,{pc}\n"


RED, TYPO = row(3e-3, 0), row(1e-9, 4)


@pytest.fixture
def save(analyst, tmp_path):
    """Write a file, and import it by its path."""

    def write(*rows, name="log.csv", header=HEADER, columns=(), imports=True):
        (path := tmp_path / "inbox" / name).parent.mkdir(exist_ok=True)
        path.write_text(header + "".join(rows))
        options = ImportOptions(descriptions=Descriptions(parse_description(columns)))
        return analyst.context.import_files([path], options) if imports else path.parent

    return write


def stored(analyst):
    return sorted(analyst.context.dataset().messages["stated_pc"])


def test_a_deleted_row_is_withdrawn_and_undo_brings_it_back(analyst, save):
    save(RED, TYPO)
    report = save(RED)
    assert "withdrew 1 earlier row" in str(report)
    assert analyst.event()["band"] == "red"
    assert str(analyst.context.undo_import(report.number)) == "0 messages taken out, and 1 withdrawn row brought back"
    assert analyst.event()["band"] == "green"


def test_older_rows_other_events_and_other_series_are_kept(analyst, save):
    header = HEADER.replace("\n", ",provider\n")
    by = {name: lambda *facts, name=name: row(*facts).replace("\n", f",{name}\n") for name in "AB"}
    save(by["A"](1e-5, 0), by["A"](2e-5, 3), by["B"](3e-5, 4), by["A"](4e-5, 4, 3), header=header)
    assert save(by["A"](5e-5, 2), header=header).counts.withdrawn == 1
    assert stored(analyst) == [1e-5, 3e-5, 4e-5, 5e-5]


@pytest.mark.parametrize("copy", [(TYPO,), (RED, TYPO)])
def test_a_row_that_another_file_also_brought_is_kept(analyst, save, copy):
    save(RED, TYPO)
    save(*copy, name="other.csv")
    assert save(RED).counts.withdrawn == 0


def test_another_path_other_headings_or_an_upload_withdraws_nothing(analyst, save):
    save(RED, TYPO)
    save(RED, name="other.csv")
    save(RED.replace("\n", ",x\n"), header=HEADER.replace("\n", ",remark\n"))
    analyst.receive(("log.csv", HEADER + RED + "\n"))
    assert stored(analyst) == [1e-9, 3e-3]


def test_a_withdrawn_red_alarms_until_it_is_decided_or_returns(analyst, save):
    green, red = row(1e-9, 0), row(3e-3, 4)
    save(green, red)
    analyst.decide("dismiss", note="seen")
    save(green)
    assert analyst.alarms() == ["RED_WITHDRAWN"]
    assert (analyst.event()["band"], analyst.event()["recalled"]) == ("green", True)
    save(green, red)
    assert analyst.event()["band"] == "red"
    assert "RED_WITHDRAWN" not in analyst.alarms()
    save(green)
    assert analyst.alarms() == ["RED_WITHDRAWN"]
    analyst.time = "2025-03-01 07:00"
    analyst.decide("dismiss", note="it was a typo")
    assert analyst.alarms() == []


def test_a_new_description_replaces_the_whole_import(analyst, save):
    rows = (row("1e-8,5e-4", 0), row("2e-4,2e-9", 0, 3))
    header = HEADER.replace("pc", "Prob prev,Prob now")
    save(*rows, header=header, columns=["pc=Prob prev"])
    assert save(*rows, header=header, columns=["pc=Prob now"]).counts.withdrawn == 2
    assert analyst.queue()[["c_id", "band"]].to_numpy().tolist() == [["2", "red"], ["3", "green"]]
    assert save(*rows, header=header, columns=["pc=Prob now"]).number is None
    analyst.context.undo_import(2)
    assert stored(analyst) == [1e-8, 2e-4]


def test_decisions_follow_their_rows_into_another_zone(analyst, save):
    save(RED, row(1e-9, 0, 3))
    analyst.decide("dismiss", "c_id == '2'", note="seen")
    save(RED, row(1e-9, 0, 3), columns=["zone=Asia/Tokyo"])
    queue = analyst.queue()
    assert queue["tca"].dt.hour.tolist() == [3, 3]
    assert queue["status"].tolist() == ["dismiss", "undecided"]
    assert analyst.alarms() == []


def test_an_undated_table_corrects_a_cell(analyst, save):
    save("A,3,-9\n", header="event_id,time_to_tca,risk\n")
    save("A,3,-3\n", header="event_id,time_to_tca,risk\n")
    assert analyst.context.dataset().messages["risk"].tolist() == [-3]


def test_the_watcher_withdraws_only_once_the_file_has_stopped_changing(analyst, save):
    def a_round():
        import_inbox(analyst.context, inbox, ImportOptions())
        return stored(analyst)

    green, red = row(1e-9, 0), row(3e-3, 4)
    inbox = save(green, red, imports=False)
    a_round()
    save(green, imports=False)  # it is being written again
    assert a_round() == [1e-9, 3e-3]
    save(green, red, row("3e-1", 5).strip(), imports=False)
    assert a_round() == [1e-9, 3e-3, 0.3]
    save(green, red, row("3e-12", 5), imports=False)
    assert a_round() == [3e-12, 1e-9, 3e-3, 0.3]
    assert a_round() == [3e-12, 1e-9, 3e-3]
    imports = len(analyst.context.store.imports.records())
    a_round()
    assert len(analyst.context.store.imports.records()) == imports


@pytest.mark.parametrize("kind", ["growing", "rolling", "newest only"])
@pytest.mark.parametrize("seed", range(2))
def test_an_honest_export_never_loses_a_message(analyst, save, kind, seed):
    draw, log = random.Random(seed), []
    for hour in range(6):
        log += [
            (float(f"{draw.uniform(1, 9):.3f}e-{draw.randint(3, 9)}"), hour, other)
            for other in draw.sample(range(2, 7), 3)
        ]
        newest = list({each[2]: each for each in log}.values())
        exported = {"growing": log, "rolling": log[-5:], "newest only": newest}[kind]
        assert save(*(row(*each) for each in draw.sample(exported, len(exported)))).counts.withdrawn == 0
    assert stored(analyst) == sorted(pc for pc, _, _ in log)


def test_a_first_bad_cell_in_a_growing_log_withdraws_nothing(save):
    save(RED)
    assert save(RED, row("TBD", 4)).counts.withdrawn == 0


def test_a_mistyped_heading_is_refused_though_the_file_is_unchanged(save):
    save(RED)
    assert save(RED, columns=["pc=Probnow"]).failure == "No table here has the heading 'Probnow'."


def test_undo_brings_back_the_earlier_description(analyst, save):
    header = HEADER.replace("pc", "A,B")
    save(row("3e-3,1e-9", 0), header=header, columns=["pc=A"])
    analyst.context.undo_import(save(row("3e-3,1e-9", 0), header=header, columns=["pc=B"]).number)
    save(row("4e-3,1e-9", 0, 3), header=header, name="next.csv")
    assert stored(analyst) == [3e-3, 4e-3]


def test_a_new_zone_corrects_a_log_that_has_grown(analyst, save):
    save(RED)
    save(RED, row(1e-5, 4), columns=["zone=Asia/Tokyo"])
    assert analyst.context.dataset().messages["tca"].dt.hour.tolist() == [3, 3]


def test_a_remembered_decimal_mark_gives_way_to_the_cells(analyst, save):
    save(row(0.001, 0), columns=["zone=UTC"])
    save(row('"0,031%"', 0, 3), name="next.csv")
    assert stored(analyst) == pytest.approx([3.1e-4, 1e-3])


def test_json_is_the_same_file_when_a_key_goes_with_its_row(analyst, save):
    red, typo = (dict(zip(HEADER.strip().split(","), each.strip().split(","), strict=True)) for each in (RED, TYPO))
    save(header=json.dumps([red, typo | {"remark": "x"}]))
    assert save(header=json.dumps([red])).counts.withdrawn == 1


def test_a_workbook_is_the_same_file_when_it_gains_a_sheet(analyst, tmp_path):
    book = openpyxl.Workbook()
    for line in (HEADER, RED, TYPO):
        book.active.append(line.strip().split(","))
    book.save(path := tmp_path / "log.xlsx")
    analyst.context.import_files([path])
    book.active.delete_rows(3)
    book.create_sheet("Notes").append(["a typo was deleted"])
    book.save(path)
    assert analyst.context.import_files([path]).counts.withdrawn == 1


def test_a_table_that_is_due_again_and_refused_is_recorded_once(analyst, save):
    save(row(0.0001, 0))
    save(row(0.0001, 0), TYPO)
    inbox = save(row(0.0001, 0), imports=False)
    for _ in range(3):
        import_inbox(
            analyst.context, inbox, ImportOptions(descriptions=Descriptions(parse_description(["decimal=comma"])))
        )
    assert len(analyst.context.store.imports.records()) == 3
