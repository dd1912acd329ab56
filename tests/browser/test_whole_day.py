"""A whole day on a busy workspace: decide until nothing is left, see one event reopen, and hand over."""

import random
import re

from playwright.sync_api import expect

from beacon_core.service.context import open_workspace
from benchmarks.driving import settled
from tests.browser.driving import FIRST_ROW_Y, HEADER_Y, TICK_X, click_grid, expect_words, go
from tests.browser.test_timing import button, signed
from tests.support import as_files, cdm, soon

REDS, OTHERS = 35, 300


def scrolls_sideways(page):
    boxes = page.locator(".dvn-scroller, [data-testid=stMain], [data-testid=stAppScrollToBottomContainer]")
    return boxes.evaluate_all("boxes => boxes.some(box => box.scrollWidth > box.clientWidth + 1)")


def test_a_whole_day(app, page, browser):
    draw = random.Random(0)
    tcas = [soon(hours=draw.uniform(60, 120)) for _ in range(REDS + OTHERS)]
    pcs = [10 ** draw.uniform(-3.9, -3.1) for _ in range(REDS)] + [10 ** draw.uniform(-12, -6) for _ in range(OTHERS)]

    def message(number, pc, hours):
        return cdm(pc, soon(hours=hours), tcas[number], (100 + number % 12, 1000 + number))

    # They are old enough for the warning of a quiet feed.
    open_workspace().import_files(as_files(*(message(number, pc, -30) for number, pc in enumerate(pcs))))
    url = app()
    page.set_viewport_size({"width": 1280, "height": 800})
    signed(page, url, "Ana")
    expect_words(page, "35 reds need a decision")
    expect(page.get_by_test_id("stAlert")).to_be_in_viewport()
    assert not scrolls_sideways(page)

    for left, status, note in ((35, "Watch", "Tracking was asked for."), (34, "Escalate", ""), (33, "Dismiss", "")):
        expect(page.get_by_role("tab", name=f"To do ({left})")).to_be_visible()
        click_grid(page, TICK_X, FIRST_ROW_Y)
        expect(page.get_by_text(re.compile("Red at .* to the deadline"))).to_be_in_viewport(ratio=1)
        expect(button(page, status)).to_be_in_viewport(ratio=1)
        expect(page.get_by_placeholder("Note")).to_have_value("")
        page.get_by_placeholder("Note").press_sequentially(note)
        button(page, status).click()

    page.set_viewport_size({"width": 1024, "height": 800})
    expect(page.get_by_role("tab", name="To do (32)")).to_be_visible()
    page.wait_for_timeout(1500)
    assert not scrolls_sideways(settled(page))
    click_grid(page, TICK_X, HEADER_Y)
    expect(page.get_by_text("Deciding on 32 events, 32 of them red")).to_be_visible()
    button(page, "Dismiss").click()
    expect_words(page, "Nothing is left to do. Next is")
    expect_words(page, "No red needs a decision. Of 335 open events: 35 red and decided.")
    expect(page.get_by_role("tab", name="Decided (35)")).to_be_visible()

    open_workspace().import_files(as_files(message(7, 2e-2, -1)))
    expect(page.get_by_role("tab", name="To do (1)")).to_be_visible()
    expect_words(page, "34 used today")

    expect_words(go(page, "Handover"), "1 red needs a decision. Of 335 open events: 34 red and decided")
    page.get_by_placeholder("A note for the next shift").fill("One has reopened.")
    button(page, "Mark as handed over").click()
    expect_words(page, "by Ana, and is not yet accepted")
    expect(page.get_by_placeholder("Your name")).to_have_value("")

    incoming = browser.new_page()
    incoming.goto(f"{url}/handover")
    expect_words(settled(incoming), "Ana: Tracking was asked for.")
    incoming.get_by_placeholder("Your name").press_sequentially("Ben")
    incoming.get_by_role("button", name="Accept").click()
    expect_words(incoming, "accepted by Ben")
    incoming.close()
