import json
import re
import socket
import sys

import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

from beacon_core.paths import APP_ROOT
from beacon_core.ui.navigation import SECTIONS
from benchmarks.driving import serving, settled
from tests.browser.driving import go
from tests.test_released import ROUTES


def test_every_page_is_filled_without_any_data(app, page):
    page.goto(app())
    expect(page.get_by_text("trained on simulated data")).to_be_visible()
    for title in (title for titles in SECTIONS.values() for title in titles.values()):
        page.get_by_test_id("stSidebarNav").get_by_role("link", name=title, exact=True).click()
        expect(page).to_have_title(f"{title} · BEACON")
        expect(
            settled(page)
            .locator("[data-testid=stDataFrame], [data-testid=stTable], [data-testid=stForm], [data-testid=stMetric]")
            .locator("visible=true")
            .first
        ).to_be_visible()
        if title not in ("Queue", "Handover", "Data", "Settings"):
            expect(page.locator(".js-plotly-plot .trace").first).to_be_attached()
        expect(page.locator("[data-testid=stAlertContentError], [data-testid=stException]")).to_have_count(0)


def test_leaving_the_queue_at_once_does_not_restart_the_next_page(app, page):
    """The queue measures the window, and stays on the screen while the next page is drawn."""
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    page.goto(app())
    page.get_by_text("trained on simulated data").wait_for()
    page.get_by_test_id("stSidebarNav").get_by_role("link", name="Manoeuvre").click()
    expect(page.get_by_text("The hand-off")).to_be_visible()
    assert len([frame for frame in sent if b"content_width" in frame]) < 4


def test_streamlit_run_serves_a_deep_link_on_loopback_only(page, tmp_path):
    with serving(
        [sys.executable, "-m", "streamlit", "run", str(APP_ROOT / "app.py"), "--server.port"], tmp_path
    ) as url:
        page.goto(f"{url}/reliability?at=early")
        expect(page.get_by_text("Brier score at the first message")).to_be_visible()
        expect(page.get_by_text("not validated for operations")).to_be_visible()
        sockets = [
            c for child in psutil.Process().children() for c in child.net_connections() if c.type == socket.SOCK_STREAM
        ]
        assert {c.laddr.ip for c in sockets if c.status == "LISTEN"} == {"127.0.0.1"}


def test_dragging_the_leakage_slider_raises_the_score(app, page):
    page.goto(f"{app()}/leakage")
    reported = settled(page).get_by_test_id("stMetricValue").first
    honest = reported.inner_text()
    box = page.get_by_test_id("stSlider").bounding_box()
    thumb = page.get_by_test_id("stSliderThumbValue").bounding_box()
    page.mouse.move(thumb["x"] + thumb["width"] / 2, thumb["y"] + thumb["height"] + 6)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], thumb["y"] + thumb["height"] + 6, steps=8)
    page.mouse.up()
    expect(reported).not_to_have_text(honest)
    assert float(reported.inner_text()) - float(honest) == pytest.approx(0.48, abs=0.1)
    assert "leak=100" in page.url


@pytest.mark.parametrize("route", ["leakage", "budget", "reliability", "policy"])
def test_a_chart_that_follows_a_slider_is_the_one_that_a_reload_draws(app, page, route):
    drawn = "JSON.stringify((plot => [plot.data, plot.layout.shapes])(document.querySelector('.js-plotly-plot')))"
    has_chart = "document.querySelector('.js-plotly-plot')?.data"
    page.goto(f"{app()}/{route}")
    settled(page).wait_for_function(has_chart)
    before = page.evaluate(drawn)
    page.get_by_role("slider").first.press("ArrowRight")
    page.wait_for_function(f"before => {drawn} !== before", arg=before)
    settled(page)
    moved = page.evaluate(drawn)
    page.reload()
    settled(page).wait_for_function(has_chart)
    assert json.loads(moved) == json.loads(page.evaluate(drawn))


def test_every_released_route_opens_its_page(app, page):
    url = app()
    for route, title in ROUTES.items():
        page.goto(f"{url}/{route}")
        expect(page).to_have_title(f"{title} · BEACON")
        expect(settled(page).get_by_text("Page not found")).to_have_count(0)


def test_a_public_file_gives_real_reds_ranked_by_chance_with_the_lapsed_ones_marked(app, page, reference):
    page.goto(app(reference / "cdm" / "spacetrack" / "cdm_public.json") + "/?clock=2026-08-10T12:00")
    expect(page.get_by_text("A chance is that of still being reported red in the last day")).to_be_visible()
    expect(page.get_by_text("13 red and lapsed")).to_be_visible()
    with page.expect_download() as download:
        settled(page).get_by_role("button", name="Download CSV").click()
    queue = pd.read_csv(download.value.path())
    live, lapsed = queue[queue["rule"] == "red"], queue[queue["flags"].str.startswith("lapsed", na=False)]
    assert live["probability"].notna().sum() > 10
    assert live["probability"].dropna().is_monotonic_decreasing
    assert lapsed["rank"].min() > live["rank"].max()


def test_a_view_from_a_link_lasts_through_other_pages(app, page):
    page.set_viewport_size({"width": 1280, "height": 800})  # at this width the queue is drawn only once
    page.goto(f"{app()}/?clock=2025-06-12T16:00&horizon=2+days&budget=8")
    go(page, "Event").get_by_role("tab", name="Messages").click()
    expect(page).to_have_url(re.compile("tab=Messages"))
    go(page, "Queue").get_by_role("tab", name="Decided").click()
    expect(page).to_have_url(re.compile("view=Decided"))
    expect(settled(page).get_by_text("The demo at 2025-06-12 16:00")).to_be_visible()
    expect(page.get_by_text("This is a look-back")).to_be_visible()
    expect(page.get_by_test_id("stSliderThumbValue")).to_have_text("8")
