"""The Data page's form reads each case's table, and an upload asks before it corrects another."""

import re

import pytest

from beacon_core.paths import APP_ROOT
from beacon_core.service.context import open_workspace
from tests.pages.driving import buttons, press, sound, visit, words
from tests.support import cdm, utc, zipped


@pytest.fixture
def files(reference):
    return reference.parent / "cases" / "files"


def upload(app, *named):
    return sound(app.file_uploader[0].set_value([(name, content, "text/csv") for name, content in named]).run())


def choose(app, label, value):
    return sound(next(box for box in app.selectbox if box.label == label).select(value).run())


def stored():
    return open_workspace().dataset().messages


@pytest.mark.parametrize(
    ("name", "pc", "miss", "tca"),
    [
        ("percent_comma", 3.1e-4, 250, "2027-01-02 21:45"),
        ("german", 3e-4, 250, "2027-01-02 10:00"),
        ("date_and_time_apart", 4e-4, 150, "2027-01-02 21:45:10"),
        ("two_digit_year", 3e-4, 125, "2027-01-02 21:45"),
        ("words_in_time_heading", 3e-4, 125, "2027-01-02 21:45"),
        ("cet", 5e-4, 150, "2027-01-02 20:45"),
    ],
)
def test_the_guess_of_the_form_is_right(files, name, pc, miss, tca):
    app = upload(visit("data"), ("a.csv", (files / f"{name}.csv").read_bytes()))
    if name != "percent_comma":
        press(app, "Read it this way")
    assert not press(app, "Add 1 file").error
    worst = stored().sort_values("risk").iloc[-1]
    assert (worst["stated_pc"], worst["miss_distance"]) == pytest.approx((pc, miss))
    assert worst["tca"] == utc(tca)


def test_the_spreadsheet_in_the_guide_is_guessed_right():
    table = re.search(r"```text\n(Satellite;.*?)```", (APP_ROOT / "docs" / "guide.md").read_text(), re.S)[1]
    press(press(upload(visit("data"), ("log.csv", table.encode())), "Read it this way"), "Add 1 file")
    rows = stored().sort_values("tca")
    assert rows[["t_id", "c_id"]].to_numpy().tolist() == [["900001", "910001"], ["900001", "910002"]]
    assert rows["stated_pc"].tolist() == pytest.approx([3.1e-4, 2.5e-6])


def test_a_guess_that_is_out_of_sight_gives_way_to_a_choice():
    table = b"Satellite,Other no,Issued,TCA,Prob\nLARK,22,2030-01-14 06:00,2030-01-17 11:20,3e-4\n"
    app = choose(upload(visit("data"), ("log.csv", table)), "Primary's number", "Satellite")
    press(press(app, "Read it this way"), "Add 1 file")
    assert stored()["t_id"].tolist() == ["LARK"]


def test_the_order_of_dates_is_remembered_with_the_columns(files):
    first, second = ((path.name, path.read_bytes()) for path in sorted((files / "day_first").iterdir()))
    press(upload(visit("data"), first), "Read it this way")
    app = upload(visit("data"), second)
    assert "Read it this way" not in buttons(app)
    press(app, "Add 1 file")
    assert stored()["tca"].item() == utc("2027-01-03 21:45")


def test_a_corrected_choice_of_column_replaces_the_import(files):
    for heading in ("Prob prev", "Prob now"):
        app = upload(visit("data"), ("a.csv", (files / "two_pc_columns.csv").read_bytes()))
        choose(choose(app, "Choose the columns of a table", "a.csv"), "Pc", heading)
        press(press(app, "Read it this way"), "Add 1 file")
    assert "withdrew 2 earlier rows" in words(app)
    assert stored().set_index("c_id")["stated_pc"].to_dict() == {"62001": 5e-4, "62002": 2e-9}


@pytest.mark.parametrize(("answer", "rows"), [(0, 1), (1, 2)])
def test_an_upload_asks_whether_it_is_the_same_file(files, answer, rows):
    first, second = (("log.csv", path.read_bytes()) for path in sorted((files / "corrected_log").iterdir()))
    press(upload(visit("data"), first), "Add 1 file")
    app = upload(visit("data"), second)
    assert next(button for button in app.button if button.label.startswith("Add")).disabled
    earlier = open_workspace().store.find_namesake("log.csv", ("c_id", "created", "pc", "t_id", "tca"))
    press(sound(app.radio[0].set_value((earlier.path, "")[answer]).run()), "Add 1 file")
    assert len(stored()) == rows


def test_a_zip_stays_open_until_its_table_is_described_and_the_page_says_what_was_added(files):
    archive = zipped({"a.kvn": cdm(), "b.csv": (files / "german.csv").read_bytes()})
    app = press(upload(visit("data"), ("day.zip", archive), ("note.txt", b"hello")), "Add 2 files")
    assert not app.error
    assert "Added 1 message" in words(app)
    press(press(app, "Read it this way"), "Add")
    assert len(stored()) == 4
    assert not app.error
