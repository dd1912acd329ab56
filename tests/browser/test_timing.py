"""Steps in which timing once lost someone's work."""

import re

import pytest
from playwright.sync_api import expect

from beacon_core.events.fleet import Satellite
from beacon_core.service.context import open_workspace
from benchmarks.driving import settled
from tests.browser.driving import (
    FIRST_ROW_Y,
    HEADER_Y,
    OBJECTS_X,
    TICK_X,
    click_grid,
    downloaded,
    expect_words,
    go,
    metric,
    upload,
)
from tests.servers import Webhook, answering
from tests.support import as_files, cdm, soon

TCA = soon(days=3)


def message(pc, pair=(111, 222), hours=-2):
    return cdm(pc, soon(hours=hours), TCA, pair)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def signed(page, address, name):
    page.goto(address)
    settled(page).get_by_placeholder("Your name").fill(name)
    page.keyboard.press("Tab")
    return settled(page)


def double_click(page, name, pause_ms):
    """By position, since the button may be redrawn between the two."""
    button(settled(page), name).scroll_into_view_if_needed()
    box = button(page, name).bounding_box()
    for _ in range(2):
        page.mouse.click(box["x"] + 12, box["y"] + 12)
        page.wait_for_timeout(pause_ms)
    page.wait_for_timeout(1000)
    settled(page)


@pytest.fixture
def colleague(browser):
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(60_000)
    yield page
    page.close()


def test_uploads_of_one_name_a_decision_once_they_are_added_and_an_undo(app, page):
    page.goto(f"{app()}/data")
    upload(page, {"cdm.txt": message(3e-4)})
    expect(metric(page, "Events")).to_have_text("1")
    expect(button(go(page, "Event"), "Add to the workspace")).to_be_visible()
    expect(button(page, "Watch")).to_have_count(0)
    upload(go(page, "Data"), {"cdm.txt": message(1e-9, (5, 6))})
    expect(metric(page, "Events")).to_have_text("2")
    button(settled(page), "Add 2 files to the workspace").click()
    expect(page.get_by_text("This is import 1")).to_be_visible()
    go(page, "Event").get_by_placeholder("Your name").fill("A")
    button(page, "Watch").click()
    expect(page.get_by_text("Status: watch")).to_be_visible()
    assert open_workspace().store.decisions.read()[["status", "name"]].to_numpy().tolist() == [["watch", "A"]]

    go(page, "Data").get_by_role("button", name="Undo import 1").click()
    button(page, "Take it back").click()
    expect(page.get_by_text("Undid import 1")).to_be_visible()
    expect(button(page, "Take it back")).to_have_count(0)
    upload(page, {"other.txt": message(1e-9, (7, 8))})
    button(page, "Add 1 file to the workspace").click()
    expect(page.get_by_text("This is import 2")).to_be_visible()
    assert open_workspace().dataset().messages["t_id"].tolist() == ["7"]


def test_the_form_opens_for_dropped_columns_and_waits_for_a_preview_that_works(app, page):
    page.goto(f"{app()}/data")
    header = "Event ID,Created,TCA,Pc,Primary,Secondary,Miss (km)\n"
    upload(page, {"log.csv": header + "E1,01/03/2025 01:00,04/03/2025 02:00,3e-4,1,2,0.1\n"})
    expect(page.get_by_text("could be two dates")).to_be_visible()
    expect(button(page, "Read it this way")).to_be_disabled()
    page.get_by_role("combobox", name="Dates such as").click()
    page.get_by_role("option", name="day-first").click()
    expect(page.get_by_text("04 Mar 2025, 02:00:00 UTC")).to_be_attached()
    button(settled(page), "Read it this way").click()
    expect(metric(page, "Events")).to_have_text("1")
    expect(page.get_by_text("Which column is which?")).to_have_count(0)

    settled(page).get_by_role("combobox", name="Choose the columns").click()
    page.get_by_role("option", name="log.csv").click()
    expect(page.get_by_role("combobox", name="Miss distance", exact=True)).to_have_value("Miss (km)")
    button(settled(page), "Add 1 file to the workspace").click()
    expect(page.get_by_text("This is import 1")).to_be_visible()
    assert open_workspace().dataset().messages[["c_id", "miss_distance"]].to_numpy().tolist() == [["2", 100]]


def test_two_colleagues_on_one_event_and_double_clicks(app, page, colleague, monkeypatch):
    open_workspace().import_files(as_files(message(3e-4)))
    with answering(Webhook()) as hook:
        monkeypatch.setenv("BEACON_NOTIFY", f"json://127.0.0.1:{hook.port}/")
        url = app()
        page.goto(f"{url}/settings?section=Alerts")
        double_click(page, "Send a test", 150)
        expect(page.get_by_text("took the test")).to_be_visible()
        assert len(hook.posts) == 1

        signed(page, f"{url}/event", "A"), signed(colleague, f"{url}/event", "B")
        colleague.get_by_placeholder("Note").fill("Harmless.")
        button(page, "Escalate").click()
        expect(page.get_by_text("Status: escalate")).to_be_visible()
        button(colleague, "Dismiss").click()
        expect(colleague.get_by_text(re.compile("Meanwhile A decided escalate"))).to_be_visible()
        expect(colleague.get_by_placeholder("Note")).to_have_value("Harmless.")
        assert open_workspace().store.decisions.read()["status"].tolist() == ["escalate"]

        for pause_ms, claim in ((30, "Take"), (350, "Release"), (900, "Take")):
            settled(page).get_by_placeholder("Note").fill(f"After {pause_ms} ms.")
            double_click(page, "Add note", pause_ms)
            double_click(page, claim, pause_ms)
        kinds = open_workspace().store.decisions.remarks()["kind"].tolist()
        assert kinds == ["note", "take", "note", "release", "note", "take"]


def test_a_sort_a_tick_and_a_half_typed_note_survive_an_unrelated_message(app, page):
    open_workspace().import_files(as_files(message(3e-4, (3, 900)), message(2e-6, (2, 900)), message(1e-9, (5, 900))))
    page.goto(app())
    click_grid(page, OBJECTS_X, HEADER_Y)
    click_grid(page, TICK_X, FIRST_ROW_Y)
    expect(page.get_by_text("SAT 2 / SAT 900. Yellow")).to_be_visible()
    page.get_by_placeholder("Your name").fill("A")
    page.get_by_placeholder("Note").press_sequentially("Half of")

    # One comes first in the queue, one first in the sort, and one brings a line above the table.
    news = message(9e-3, (7, 900)), message(1e-9, (1, 900)), cdm(4e-5, soon(hours=-1), soon(hours=9), (8, 900))
    open_workspace().import_files(as_files(*news))
    expect_words(page, "Of 6 open events")
    expect(page.get_by_text("SAT 2 / SAT 900. Yellow")).to_be_visible()
    settled(page).keyboard.type(" a note")
    expect(page.get_by_placeholder("Note")).to_have_value("Half of a note")
    rows = page.get_by_test_id("stDataFrame").first.locator("tbody tr")
    expect(rows).to_contain_text([f"SAT {number} /" for number in (1, 2, 3, 5, 7, 8)])
    click_grid(page, TICK_X, FIRST_ROW_Y)  # the grid sends all its ticks, so this shows where it had the first
    expect(page.get_by_text("Deciding on 2 events")).to_be_visible()
    button(page, "Watch").click()
    expect_words(page, "2 used today")
    expect(page.get_by_text("Tick events to decide")).to_be_visible()
    decided = open_workspace().store.decisions.read()
    assert (sorted(decided["event_id"].str[0]), set(decided["note"])) == (["1", "2"], {"Half of a note"})

    click_grid(page, TICK_X, FIRST_ROW_Y)
    expect(page.get_by_text("SAT 7 / SAT 900. Red")).to_be_visible()
    page.get_by_placeholder("Note").press_sequentially("Not yet sent")
    open_workspace().import_files(as_files(message(8e-3, (7, 900), hours=-1)))
    expect(page.get_by_text("Changed since you ticked")).to_be_visible()
    click_grid(page, TICK_X, FIRST_ROW_Y)
    expect(button(page, "Open the event")).to_be_visible()
    expect(page.get_by_placeholder("Note")).to_have_value("Not yet sent")


def test_a_handover_keeps_its_note_and_a_double_click_skips_no_change(app, page, colleague):
    open_workspace().import_files(as_files(message(2e-6)))
    url = app()
    page.goto(f"{url}/handover")
    settled(page).get_by_placeholder("Your name").fill("A")
    page.get_by_placeholder("A note for the next shift").fill("The last wording.")
    open_workspace().import_files(as_files(message(3e-4, hours=-1)))
    double_click(page, "Mark as handed over", 900)
    expect(page.get_by_text("The last handover was given")).to_be_visible()
    assert open_workspace().store.decisions.count_handovers() == 1

    colleague.goto(f"{url}/handover")
    kept = downloaded(colleague, "Download HTML")
    assert "The last wording." in kept
    assert "3.0e-04" in kept or "1 worsened" in colleague.get_by_test_id("stMain").inner_text()


def test_a_second_save_of_the_fleet_keeps_both_edits(app, page):
    open_workspace().save_fleet((Satellite("1"),))
    page.goto(f"{app()}/settings?section=Fleet&of=Workspace")
    click_grid(page, 255, FIRST_ROW_Y)
    page.keyboard.press("Enter")
    page.locator("#portal textarea, #portal input").fill("MINE")
    page.keyboard.press("Enter")
    page.wait_for_timeout(500)
    open_workspace().save_fleet((Satellite("1"), Satellite("2", "THEIRS")))
    button(page, "Save the fleet").click()
    expect(page.get_by_text("Meanwhile a colleague added 2")).to_be_visible()
    assert open_workspace().settings.fleet[0].name == ""
    button(settled(page), "Save the fleet").click()
    expect(page.get_by_text("The fleet now has 2")).to_be_visible()
    assert [satellite.name for satellite in open_workspace().settings.fleet] == ["MINE", "THEIRS"]


def test_a_quick_tick_after_a_decision_never_brings_another_event_with_it(app, page):
    open_workspace().import_files(as_files(*(message(3e-4, (number, 900)) for number in range(1, 13))))
    signed(page, app(), "A")
    for done, pause_ms in enumerate((0, 300, 500, 600)):
        expect(page.get_by_role("tab", name=f"To do ({12 - done})")).to_be_visible()
        click_grid(page, TICK_X, FIRST_ROW_Y)
        expect(button(page, "Open the event")).to_be_visible()
        box = page.get_by_test_id("stDataFrame").first.bounding_box()
        button(page, "Dismiss").click()
        page.wait_for_timeout(pause_ms)
        page.mouse.click(box["x"] + TICK_X, box["y"] + FIRST_ROW_Y + 3 * 28, delay=40)
        settled(page).wait_for_timeout(1500)
        expect(page.get_by_text("Deciding on 2 events")).to_have_count(0, timeout=100)
        page.reload()
        settled(page).get_by_placeholder("Your name").fill("A")
    assert len(open_workspace().store.decisions.read()) == 4


def test_a_note_that_is_typed_before_the_tick_stays_for_it_and_follows_it_to_its_page(app, page):
    open_workspace().import_files(as_files(message(3e-3), message(3e-4, (5, 6))))
    click_grid(signed(page, app(), "A"), TICK_X, FIRST_ROW_Y)
    button(page, "Dismiss").click()
    expect(page.get_by_role("tab", name="To do (1)")).to_be_visible()
    settled(page).get_by_placeholder("Note").fill("For the second.")
    page.keyboard.press("Enter")
    click_grid(page, TICK_X, FIRST_ROW_Y)
    button(page, "Open the event").click()
    expect(page.locator("h1")).to_have_text("SAT 5 / SAT 6")
    expect(settled(page).get_by_placeholder("Note")).to_have_value("For the second.")
