import io
import itertools
import json
import re
import subprocess

import pandas as pd
import pytest
from playwright.sync_api import expect

from beacon_core.service.context import open_workspace
from benchmarks.driving import serving, settled
from tests.browser.driving import (
    FIRST_ROW_Y,
    HEADER_Y,
    OBJECTS_X,
    OPEN_X,
    TICK_X,
    click_grid,
    downloaded,
    expect_budget,
    expect_words,
    go,
    metric,
    upload,
)
from tests.support import HOSTILE, cdm, soon, zipped


def test_real_events_and_the_budget(app, page, command, reference):
    path = reference / "esa" / "test_data.csv.gz"
    page.goto(app(path))
    expect_words(page, "Of 2,167 open events")
    before = pd.read_csv(io.StringIO(downloaded(page)))
    page.get_by_role("slider").first.press("ArrowRight")
    expect_words(page, f"{239 - (before['rule'] == 'red').sum()} more to review")
    after = pd.read_csv(io.StringIO(downloaded(page)))
    assert (before["review"].sum(), after["review"].sum()) == (217, 239)
    scored = subprocess.run([*command, "score", path], capture_output=True, check=True).stdout
    assert pd.read_csv(io.BytesIO(scored))["event_id"].equals(after["event_id"])


def test_upload_sort_and_click_lands_on_that_event(app, page):
    messages = {f"{n}.kvn": cdm(pc, pair=(n, 900)) for n, pc in ((3, 3e-4), (2, 2e-5), (1, 1e-12))} | {
        "junk.txt": "hello"
    }
    page.goto(f"{app()}/data")
    upload(page, {"day.zip": zipped(messages)})
    expect(metric(page, "Skipped")).to_have_text("1")
    page.get_by_role("link", name="Go to the queue").click()
    expect(page.get_by_text("Every event in these files is past")).to_be_visible()
    click_grid(page, OBJECTS_X, HEADER_Y)
    click_grid(page, OPEN_X, FIRST_ROW_Y)
    expect(page.locator("h1")).to_have_text("SAT 1 / SAT 900")
    expect(page).to_have_url(re.compile("event=1-900-20250304T120000"))
    expect(page.get_by_text("Encounter plane")).to_be_visible()


def test_a_decision_survives_a_restart_and_an_import_shows_by_itself(page, command, tmp_path):
    def add(text):
        (tmp_path / "new.kvn").write_text(text)
        subprocess.run([*command, "import", tmp_path / "new.kvn"], check=True)

    tca = soon(days=3)
    add(cdm(3e-4, soon(hours=-1), tca, SAT1_OBJECT_NAME=HOSTILE))
    with serving([*command, "app", "--port"], tmp_path) as url:
        page.goto(url)
        click_grid(page, TICK_X, FIRST_ROW_Y)
        expect(page.get_by_role("button", name="Open the event")).to_be_visible()
        add(cdm(9e-3, soon(minutes=-30), tca, SAT1_OBJECT_NAME=HOSTILE))
        expect(page.get_by_text("Tick events to decide")).to_be_visible()  # a new message takes the tick off
        expect(page.get_by_text(re.compile("Changed since you ticked.* SAT 222"))).to_be_visible()
        click_grid(page, TICK_X, FIRST_ROW_Y)
        page.get_by_placeholder("Your name").fill(HOSTILE)
        page.get_by_placeholder("Note").fill(HOSTILE)
        page.get_by_role("button", name="Escalate").click()
        expect_words(page, "1 used today")
        add(cdm(1e-9, soon(hours=-1), soon(days=4), pair=(5, 6)))
        expect_words(page, "Of 2 open events")
        page.goto("about:blank")
    with serving([*command, "app", "--port"], tmp_path) as url:
        page.goto(f"{url}/event")
        expect(page.get_by_text("Status: escalate")).to_be_visible()
        main = settled(page).get_by_test_id("stMain")
        assert main.inner_text().count(HOSTILE) >= 2
        assert main.locator("img, a[href*=example]").count() == 0
        page.goto(f"{url}/handover")
        assert "&lt;img src=x&gt;" in downloaded(page, "Draft as HTML")


def test_auditing_an_uploaded_table(app, page):
    rows = "".join(f"p{i // 6},{'ab'[i // 6 % 2]},{(i // 6 * 37) % 23}\n" for i in range(120))
    page.goto(f"{app()}/leakage?subject=Your+table")
    upload(page, {"t.csv": f"patient,kind,x\n{rows}"})
    for box, column in (("Label", "kind"), ("Group", "patient")):
        page.get_by_role("combobox", name=box).click()
        page.get_by_role("option", name=column).click()
    page.get_by_role("button", name="Compare the splits").click()
    expect(page.get_by_text("20 groups in 120 rows")).to_be_visible()


def test_a_view_survives_a_click_and_a_reload(app, page):
    page.goto(f"{app()}/?base_rate=5&budget=7&clock=2025-06-13T08:00")
    expect_budget(page, 7)
    click_grid(page, OPEN_X, FIRST_ROW_Y)
    expect(page.get_by_text("Wait or act")).to_be_visible()
    settled(page).go_back()  # one press, and the view is as it was
    expect_budget(page, 7)
    click_grid(page, OPEN_X, FIRST_ROW_Y)
    expect(page).to_have_url(re.compile(r"/event\?.*event=SIM"))
    title = settled(page).locator("h1").inner_text()
    expect(page).to_have_url(re.compile("base_rate=.*simulated(:|%3A)5"))
    page.reload()
    expect(page.locator("h1")).to_have_text(title)
    expect(page.get_by_text("2025-06-13 08:00 UTC")).to_be_visible()
    page.get_by_role("link", name="Queue").click()
    expect(page.get_by_text("a base rate of 5.00%")).to_be_visible()


def test_a_budget_applied_from_the_evidence_lasts(app, page):
    page.goto(f"{app()}/budget?part=At+one+horizon&k=25&daily=1000")
    settled(page).get_by_role("button", name="Apply 250 a day").click()
    expect_budget(page, 250)
    page.reload()
    expect_budget(page, 250)


@pytest.fixture
def arrives(command, tmp_path):
    """Imports a message from another process, as cron would. Each is a minute newer than the one before."""
    minutes, tca = itertools.count(-60), soon(days=3)

    def arrive(pc, **changes):
        (tmp_path / "new.kvn").write_text(cdm(pc, soon(minutes=next(minutes)), tca, **changes))
        subprocess.run([*command, "import", tmp_path / "new.kvn"], check=True)

    return arrive


def decisions():
    return open_workspace().store.decisions.read()[["status", "note", "band"]].to_numpy().tolist()


@pytest.mark.parametrize("redrawn", [False, True], ids=["on the old screen", "after the page redrew itself"])
def test_an_import_that_lands_during_a_decision(app, page, arrives, redrawn):
    arrives(2e-7)
    if not redrawn:
        page.add_init_script("window.setInterval = () => 0")  # so the page never asks whether something has landed
    page.goto(f"{app()}/event")
    settled(page).get_by_placeholder("Your name").fill("A")
    page.get_by_placeholder("Note").press_sequentially("barely yellow")
    arrives(7e-3)
    expect(metric(page, "Pc")).to_have_text("7.0e-03" if redrawn else "2.0e-07")
    page.get_by_role("button", name="Dismiss").dblclick()
    expect(page.get_by_text("Not recorded")).to_contain_text("band went from yellow to red")
    expect(metric(page, "Pc")).to_have_text("7.0e-03")
    expect(settled(page).get_by_placeholder("Note")).to_have_value("barely yellow")
    assert decisions() == []

    page.get_by_placeholder("Note").fill("burn planned")
    for _ in range(2):
        page.get_by_role("button", name="Escalate").click()
        page.wait_for_timeout(700)
    expect(settled(page).get_by_text("Status: escalate")).to_be_visible()
    assert decisions() == [["escalate", "burn planned", "red"]]


def test_a_click_on_a_satellite_opens_its_plan(app, page):
    page.goto(app())
    settled(page).get_by_role("tab", name="Satellites").click()
    expect(page.get_by_text("Click a satellite")).to_be_visible()
    click_grid(page, 100, FIRST_ROW_Y)
    expect(page).to_have_url(re.compile("manoeuvre.*satellite=900006"))
    expect_words(page, "SIM-ROWAN has 2 reds")


def test_back_keeps_the_horizon_and_the_search(app, page):
    page.goto(f"{app()}/?horizon=3+days&search=CEDAR")
    click_grid(page, OPEN_X, FIRST_ROW_Y)
    expect_words(page, "Wait or act")
    assert page.get_by_role("button", name="Clear value").count() == 0
    settled(page).go_back()
    expect_words(page, "Looking back at 3 days")
    expect(settled(page).get_by_placeholder("Id, name or flag")).to_have_value("CEDAR")


def test_a_burn_is_picked_on_the_chart_and_goes_into_the_brief(app, page):
    page.goto(f"{app()}/manoeuvre?satellite=900002")
    size = settled(page).get_by_role("spinbutton", name="Size, cm/s")
    suggested, chart = size.input_value(), page.locator(".js-plotly-plot", has_text="Burn time")
    chart.hover(position={"x": 200, "y": 60})
    page.wait_for_timeout(400)
    chart.click(position={"x": 200, "y": 60})
    expect(page.get_by_role("button", name="Undo my pick")).to_be_visible()
    expect(size).not_to_have_value(suggested)
    burn = json.loads(downloaded(page, "Brief as JSON"))["burn"]
    assert 100 * burn["dv_rtn_m_s"][1] == pytest.approx(float(size.input_value()))


def test_from_two_reds_to_a_flown_burn(app, page):
    url = app()
    page.goto(f"{url}/settings")
    settled(page).get_by_role("textbox", name="Originator").fill("ACME")
    page.get_by_role("button", name="Save settings").click()
    expect(page.get_by_text("Settings saved")).to_be_visible()
    go(page, "Event").get_by_role("button", name="Manoeuvre and brief").click()
    expect_words(page, "SIM-ROWAN has 2 reds")
    settled(page).get_by_placeholder("Your name").fill("Kim")
    page.get_by_role("button", name="Record the burn").click()
    expect_words(page, "Burn planned: SIM-ROWAN, 11 cm/s forward")
    settled(page).get_by_role("button", name="SIM-ROWAN_special").click()
    expect(page.get_by_text("Until one is")).to_have_count(0)
    settled(page).get_by_role("button", name="Mark screened").click()
    expect_words(page, "Burn screened: SIM-ROWAN")
    expect_words(page, "submit it again as Operational")
    assert "MAN_DV_2 = 0.00011" in downloaded(page, "Notification (OPM)")

    page.goto(f"{url}/manoeuvre?satellite=900006&clock=2025-06-13T12:00")
    expect_words(page, "is not marked flown")
    settled(page).get_by_placeholder("Your name").fill("Kim")
    page.get_by_role("button", name="Mark flown").click()
    expect_words(page, "Burn flown: SIM-ROWAN")
    expect_words(go(page, "Handover"), "11 cm/s forwardflown")


def test_a_table_with_only_a_header_is_not_audited(app, page):
    page.goto(f"{app()}/leakage?subject=Your+table")
    upload(page, {"t.csv": "patient,kind,x\n"})
    expect_words(page, "a header and no rows")


def test_a_tick_stays_on_its_event_while_the_budget_moves_and_opens_by_keyboard(app, page):
    page.goto(f"{app()}/?budget=12")
    click_grid(page, TICK_X, FIRST_ROW_Y + 6 * 28)
    sentence = page.get_by_test_id("stBottom").get_by_text("to the deadline")
    ticked = sentence.inner_text()
    page.get_by_role("slider").first.focus()
    for _ in range(4):
        page.keyboard.press("ArrowLeft")
        page.wait_for_timeout(100)
    expect_words(page, "5 more to review")
    settled(page).wait_for_timeout(1000)
    assert sentence.inner_text() == ticked
    page.get_by_role("button", name="Open the event").press("Enter")
    expect_words(page, "Wait or act")
    assert page.locator("h1").inner_text() in ticked


def test_the_longest_advice_is_not_cut_off_on_a_small_screen(app, page):
    page.set_viewport_size({"width": 1024, "height": 800})
    page.goto(f"{app()}/manoeuvre")
    settled(page).get_by_placeholder("Your name").fill("A")
    page.get_by_role("button", name="Record the burn").click()
    expect_words(page, "Burn planned")
    advice = metric(go(page, "Event"), "Wait or act")
    expect(advice).to_have_text("Have the burn screened")
    assert advice.evaluate("box => [box, ...box.querySelectorAll('*')].every(e => e.scrollWidth <= e.clientWidth + 1)")
