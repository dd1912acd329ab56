"""Against an OpenID provider on loopback."""

import pytest
import requests
from oidc_provider_mock import run_server_in_thread
from playwright.sync_api import expect

from beacon_core.service.context import open_workspace
from benchmarks.driving import free_port, serving, settled
from tests.support import SIGN_IN, as_files, cdm, soon

LINK = "/event?event=SECRET-1&data=Workspace"


@pytest.fixture
def team(command, tmp_path, monkeypatch):
    open_workspace().import_files(as_files(cdm(3e-6, soon(hours=-1), soon(days=3), CONJUNCTION_ID="SECRET-1")))
    open_workspace().import_files(as_files(cdm(3e-4, soon(hours=-1), soon(days=3), (5, 6))))
    port = free_port()
    with run_server_in_thread() as provider:
        addresses = {
            "BEACON_URL": f"http://127.0.0.1:{port}",
            "BEACON_OIDC_URL": f"http://127.0.0.1:{provider.server_port}",
        }
        for person in ("kim", "viewer", "other"):
            claims = {"email": f"{person}@example.org", "email_verified": True}
            requests.put(f"{addresses['BEACON_OIDC_URL']}/users/{claims['email']}", json=claims, timeout=9)
        for name, value in (SIGN_IN | addresses).items():
            monkeypatch.setenv(name, value)
        with serving([*command, "app", "--host", "127.0.0.1", "--port"], tmp_path, port) as url:
            yield url


@pytest.fixture
def context(browser):
    """Tabs of one browser. The provider's page asks for a style sheet from elsewhere, which it does not get."""
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    context.set_default_timeout(60_000)
    context.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
    yield context
    context.close()


def sign_in(context, url, address):
    page = context.new_page()
    page.goto(url)
    expect(page.get_by_text("Sign in to see")).to_be_visible()
    assert "SAT 111" not in page.content()
    expect(page.get_by_test_id("stSidebarNav")).to_have_count(0)
    page.get_by_role("button", name="Sign in").click()
    page.locator("input[name=sub]").fill(address)
    page.get_by_role("button", name="Authorize", exact=True).click()
    return page


def test_a_deep_link_a_signed_decision_a_download_and_the_old_tab(team, context, browser):
    page = sign_in(context, team + LINK, "kim@example.org")
    expect(page.get_by_role("heading", name="SAT 111 / SAT 222")).to_be_visible()
    expect(settled(page).get_by_placeholder("Your name")).to_have_count(0)
    page.get_by_role("button", name="Watch").click()
    expect(page.get_by_text("Status: watch")).to_be_visible()
    assert open_workspace().store.decisions.read()["name"].tolist() == ["kim@example.org"]

    page.get_by_role("tab", name="Messages").click()
    with page.expect_download() as download:
        settled(page).get_by_role("button", name="Download CSV").first.click()
    assert "SAT 111" in download.value.path().read_text()
    stranger = browser.new_context()
    assert stranger.request.get(download.value.url).status == 403
    stranger.close()

    old_tab, stolen = context.new_page(), context.cookies()
    old_tab.goto(team + LINK)
    expect(settled(old_tab).get_by_role("button", name="Dismiss")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("button", name="Sign out")).to_have_count(0)
    old_tab.evaluate("[...document.querySelectorAll('button')].find(b => b.innerText.trim() == 'Dismiss')?.click()")
    expect(old_tab.get_by_text("Sign in to see")).to_be_visible()
    assert len(open_workspace().store.decisions.read()) == 1

    context.add_cookies(stolen)
    old_tab.reload()
    expect(old_tab.get_by_text("Sign in to see")).to_be_visible()
    assert context.request.get(download.value.url).status == 403


def test_an_account_that_is_not_listed_sees_nothing_and_a_viewer_changes_nothing(team, context):
    page = sign_in(context, team + LINK, "other@example.org")
    expect(page.get_by_text("is not on the list")).to_be_visible()
    assert "SAT 111" not in page.content()

    context.clear_cookies()
    page = sign_in(context, team + LINK, "viewer@example.org")
    expect(page.get_by_text("You may view, but not decide")).to_be_visible()
    expect(page.get_by_role("button", name="Dismiss")).to_have_count(0)
    for route, button in (("handover", "Mark as handed over"), ("settings", "Save settings"), ("model", "Train")):
        page.goto(f"{team}/{route}")
        expect(settled(page).get_by_role("button", name=button, exact=True).first).to_be_disabled()


def test_an_address_that_is_not_verified_is_refused_with_the_remedy(team, context):
    page = sign_in(context, team + LINK, "second@example.org")
    expect(page.get_by_text("has not verified your address")).to_contain_text("xms_edov")
    expect(page.get_by_text("sub:second@example.org")).to_be_visible()
    assert "SAT 111" not in page.content()


def test_with_the_provider_down_the_error_page_leads_back(command, tmp_path, monkeypatch, context):
    port = free_port()
    addresses = {"BEACON_URL": f"http://127.0.0.1:{port}", "BEACON_OIDC_URL": f"http://127.0.0.1:{free_port()}"}
    for name, value in (SIGN_IN | addresses).items():
        monkeypatch.setenv(name, value)
    with serving([*command, "app", "--host", "127.0.0.1", "--port"], tmp_path, port) as url:
        page = context.new_page()
        page.goto(url + LINK)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("link", name="Back to BEACON").click()
        expect(page.get_by_text("Sign in to see")).to_be_visible()
        assert page.url == url + LINK


def test_a_sign_in_that_the_provider_refuses_says_so_and_leads_back(team, context):
    page = context.new_page()
    page.goto(team + LINK)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Deny").click()
    expect(page.get_by_text("The identity provider refused")).to_be_visible()
    page.get_by_role("link", name="Back to BEACON").click()
    expect(page.get_by_text("Sign in to see")).to_be_visible()
    assert page.url == team + LINK
