"""Short ways to use a page in the browser."""

from playwright.sync_api import expect

from benchmarks.driving import settled

# The grid is a canvas, so it is clicked by position.
TICK_X, OPEN_X, OBJECTS_X, HEADER_Y, FIRST_ROW_Y = 18, 98, 200, 17, 50


def click_grid(page, x, y):
    settled(page).get_by_test_id("data-grid-canvas").first.wait_for()
    page.wait_for_timeout(700)
    box = page.get_by_test_id("stDataFrame").first.bounding_box()
    page.mouse.move(box["x"] + x, box["y"] + y, steps=3)
    page.mouse.click(box["x"] + x, box["y"] + y, delay=60)


def metric(page, label):
    return page.get_by_test_id("stMetric").filter(has_text=label).get_by_test_id("stMetricValue").first


def expect_words(page, words):
    expect(page.get_by_test_id("stMain")).to_contain_text(words)


def expect_budget(page, reviews):
    expect(page.get_by_test_id("stSliderThumbValue").first).to_have_text(str(reviews))


def downloaded(page, label="Download CSV"):
    with page.expect_download() as download:
        settled(page).get_by_role("button", name=label).first.click()
    return download.value.path().read_text()


def go(page, title):
    settled(page).get_by_test_id("stSidebarNav").get_by_role("link", name=title, exact=True).click()
    expect(page).to_have_title(f"{title} · BEACON")
    return settled(page)


def upload(page, contents):
    files = [
        {"name": name, "mimeType": "text/plain", "buffer": content.encode() if isinstance(content, str) else content}
        for name, content in contents.items()
    ]
    settled(page).locator("input[type=file]").set_input_files(files)
