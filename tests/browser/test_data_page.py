import re

from playwright.sync_api import expect

from beacon_core.service.context import open_workspace
from benchmarks.driving import settled
from tests.browser.driving import expect_words, go, metric, upload
from tests.support import as_files, cdm, zipped

EXPORT = """Issued;Closest approach;Primary NORAD;Secondary NORAD;Probability
2025-03-01 08:00;2025-03-04 12:00;1;2;0,0003
"""


def test_an_unknown_table_opens_a_form_and_the_choice_is_remembered(app, page):
    page.goto(f"{app()}/data")
    upload(page, {"monday.csv": EXPORT})
    expect(page.get_by_role("combobox", name="Pc", exact=True)).to_have_value("Probability")
    settled(page).get_by_role("button", name="Read it this way").click()
    expect(metric(page, "Events")).to_have_text("1")
    assert ("pc", "Probability") in open_workspace().settings.headings[0].columns

    page.reload()
    upload(page, {"tuesday.csv": EXPORT.replace(";2;", ";3;")})
    expect(metric(page, "Events")).to_have_text("1")
    go(page, "Queue")
    expect(page.get_by_text("1 red, among")).to_be_visible()


def test_uploads_outlast_a_change_of_page_and_a_removed_one_is_gone(app, page):
    page.goto(f"{app()}/data")
    upload(page, {"messages.csv": "event_id,time_to_tca,risk\n1,3,-5\n2,3,-8\n"})
    expect(metric(page, "Events")).to_have_text("2")
    go(page, "Queue")
    go(page, "Data")
    upload(page, {"outcomes.csv": "event_id,true_risk\n1,-4\n2,-30\n"})
    expect(metric(page, "Outcomes")).to_have_text("2")
    expect(page.get_by_role("button", name="Add 2 files to the workspace")).to_be_enabled()
    settled(page).get_by_role("button", name=re.compile("Remove outcomes.csv")).click()
    expect(metric(page, "Outcomes")).to_have_text("0")
    expect(page.get_by_role("button", name="Add 1 file to the workspace")).to_be_enabled()


def test_files_of_a_folder_keep_their_paths_and_every_bad_one_is_named(app, page, tmp_path):
    folder = tmp_path / "inbox"
    files = {f"{day}/cdm.kvn": cdm(pair=(day, 9)) for day in (1, 2)} | {f"bad{n}.txt": f"hello {n}" for n in range(12)}
    for name, text in (files | {".DS_Store": "\0\0\0\1Bud1"}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "more.zip").write_bytes(zipped({"3/cdm.kvn": cdm(pair=(3, 9))}))
    page.goto(f"{app()}/data")
    settled(page).get_by_text("Choose a whole folder").click()
    page.locator("input[webkitdirectory]").set_input_files(folder)
    expect(metric(page, "Events")).to_have_text("3")
    expect(metric(page, "Skipped")).to_have_text("12")
    with page.expect_download() as download:
        settled(page).get_by_role("button", name="Download CSV").click()
    report = download.value.path().read_text()
    assert all(name in report for name in [*files, "more.zip/3/cdm.kvn"])
    assert "DS_Store" not in report


def test_the_look_back_of_a_preview_does_not_follow_it_into_the_workspace(app, page):
    open_workspace().import_files(as_files("event_id,time_to_tca,risk\nLIVE,3,-7\nLIVE,1.5,-3\n"))
    rows = "".join(f"{number},{days},-12\n" for number in range(30) for days in (4, 2.5, 0.5))
    outcomes = "".join(f"{number},-12\n" for number in range(30))
    page.goto(f"{app()}/data")
    upload(page, {"past.csv": f"event_id,time_to_tca,risk\n{rows}", "outcomes.csv": f"event_id,true_risk\n{outcomes}"})
    expect(metric(page, "Outcomes")).to_have_text("30")
    expect_words(go(page, "Queue"), "Looking back at 2 days")
    settled(page).get_by_role("button", name="Add to the workspace").click()
    expect_words(page, "Added 90 messages")
    for title in ("Queue", "Settings", "Queue"):
        go(page, title)
    expect_words(page, "1 red needs a decision")
    assert "horizon" not in page.url


def test_what_is_typed_for_the_demo_is_not_saved_for_the_team(app, page):
    page.goto(f"{app()}/settings")
    settled(page).get_by_label("Red from a Pc of").fill("1e-3")
    page.get_by_role("radio", name="Workspace").click()
    expect_words(page, "These are the team's")
    expect(settled(page).get_by_label("Red from a Pc of")).to_have_value("1e-04")
