"""An import's alarm is known by its bad row or file, and ends when that has gone."""

import pytest

from tests.support import cdm
from tests.watch.driving import watch

HEADER = "t_id,c_id,created,tca,pc\n"


def row(number, tca="2025-03-04T12:00:00"):
    return f"1,{number},2025-03-01T01:00:00,{tca},1e-9\n"


def message(number, tca="2025-03-04T12:00:00"):
    return cdm(1e-9, tca=tca, pair=(1, number))


# How a log begins, a good entry and a bad one.
LOGS = {
    "a bad cell": (HEADER, row, lambda number: row(number, "TBD")),
    "a ragged row": (HEADER, row, lambda number: f"1,{number}\n"),
    "a bad message": ("", message, lambda number: message(number, "TBD")),
}


@pytest.mark.parametrize("kind", LOGS)
def test_a_bad_row_in_a_growing_log_alerts_once_and_another_alerts_too(analyst, hook, inbox, kind):
    header, good, bad = LOGS[kind]
    entries, counts = [bad(5), good(6), good(7)], []
    for step, entry in enumerate((good(8), good(9), good(10), bad(11))):
        entries.insert(0, entry)  # the newest comes first, so the bad one moves
        (inbox / "log").write_text(header + "".join(entries))
        watch(analyst, hook, inbox=inbox)
        counts.append((len(hook.posts), len(analyst.alarms())))
        if step == 1:
            analyst.context.acknowledge_imports()
    assert counts == [(1, 1), (1, 1), (1, 0), (2, 1)]


@pytest.mark.parametrize(("later", "alarms"), [(row(5) + row(6), []), (row(7), ["IMPORT"])])
def test_a_corrected_file_ends_the_alarm_and_another_of_its_name_does_not(analyst, later, alarms):
    analyst.receive(("latest.csv", HEADER + row(5, "TBD") + row(6)))
    analyst.receive(("latest.csv", HEADER + later))
    assert analyst.alarms() == alarms


def test_a_file_of_the_same_name_in_another_folder_ends_nothing(analyst, inbox):
    for folder, text in (("a", "hello"), ("b", message(2))):
        (inbox / folder).mkdir()
        (inbox / folder / "cdm.kvn").write_text(text)
        watch(analyst, inbox=inbox)
    assert analyst.alarms() == ["IMPORT"]


def test_an_unreadable_file_alarms_again_if_it_changes_after_it_was_acknowledged(analyst):
    analyst.receive(("latest.csv", "hello"), message(2))
    analyst.context.acknowledge_imports()
    analyst.receive(("latest.csv", "hello"), message(3))
    assert analyst.alarms() == []
    analyst.receive(("latest.csv", "goodbye"), message(4))
    assert analyst.alarms() == ["IMPORT"]


def test_a_good_message_under_the_name_of_a_skipped_one_ends_nothing(analyst):
    analyst.receive(("latest.kvn", message(2, "TBD")))
    analyst.receive(("latest.kvn", message(3)))
    assert analyst.alarms() == ["IMPORT"]


def test_a_part_that_is_renamed_when_it_is_whole_ends_its_alarm(analyst):
    whole = message(2)
    analyst.receive(("day.kvn.1", whole[:60]))
    assert analyst.alarms() == ["IMPORT"]
    analyst.receive(("day.kvn", whole))
    assert analyst.alarms() == []


def test_an_alert_names_the_new_cause(analyst, hook, inbox):
    log = message(5, "TBD") + message(6)
    for text in (log, log + message(7, "soon")):
        (inbox / "log").write_text(text)
        watch(analyst, hook, inbox=inbox)
    assert ["soon" in post["message"] for post in hook.posts] == [False, True]


def test_a_bad_row_is_the_same_when_a_later_cell_changes_its_column_to_text(analyst, hook, inbox):
    log = "t_id,c_id,created,tca,pc,miss_distance\n" + (row(5, "TBD") + row(6)).replace("\n", ",100\n")
    for text in (log, log + row(7).replace("\n", ",far\n")):
        (inbox / "log").write_text(text)
        watch(analyst, hook, inbox=inbox)
    assert len(hook.posts) == 1
