"""Short ways to visit a page and read it."""

import re
from unittest.mock import patch

from streamlit.navigation.page import StreamlitPage
from streamlit.testing.v1 import AppTest

from beacon_core import paths
from beacon_core.ui import background
from beacon_core.ui.navigation import SECTIONS, page_path

PAGES = [name for titles in SECTIONS.values() for name in titles]


def visit(name, **choices):
    """The first run only registers the pages, so that the queue is not drawn on the way to another."""
    app = AppTest.from_string("from app import main; main()", default_timeout=120)
    with patch.object(StreamlitPage, "run", lambda page: None):
        app.run()
    app.switch_page(str(page_path(name)))
    for key, value in choices.items():
        (app.query_params if key == "view" else app.session_state)[key] = value
    return sound(app.run())


def sound(app):
    assert not app.exception, app.exception[0].stack_trace
    return app


def go(app, name):
    """Change to another page in the same session."""
    return sound(app.switch_page(str(page_path(name))).run())


def words(app):
    kinds = (app.title, app.markdown, app.caption, app.info, app.warning, app.error)
    return re.sub(r"\\(.)|:gray\[\]", r"\1", " ".join(element.value for kind in kinds for element in kind))


def metric(app, label):
    return next(element.value for element in app.metric if element.label == label)


def field(app, label):
    return next(element for element in app.text_input if element.label == label)


def listed(app, column):
    """A column of the queue's grid."""
    return [list(cell) if column == "band" else cell for cell in app.dataframe[0].value[column]]


def budget_of(app):
    """The queue's slider, in whichever unit."""
    return app.slider[0].value


def open_events(app):
    return int(re.search(r"Of ([\d,]+) open event", words(app))[1].replace(",", ""))


def buttons(app):
    return [button.label for button in app.button]


def press(app, label):
    return sound(next(button for button in app.button if button.label.startswith(label)).click().run())


def finished(app):
    """The page once every background job has ended."""
    running = [job for job in background._jobs(paths.home()).values() if job.running]
    for job in running:
        job.wait()
    # A job may have ended since the page drew its progress.
    return sound(app.run()) if running or app.get("progress") else app
