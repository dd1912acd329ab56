"""The middleware for sign-in. It refuses files to those not signed in, and leads back to the page after signing in."""

import os
from html import escape
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from beacon_core.service.access import COOKIE_PREFIX, SignIn
from beacon_core.ui import warm_up

_FILES = ("/media/", "/_stcore/upload_file/")
_WANTED_COOKIE, _WANTED_SECONDS = "beacon_wanted", 900
_LOGIN, _CALLBACK = "/auth/login", "/oauth2callback"
_FAILED = """<!doctype html><html lang="en"><meta name="color-scheme" content="light dark"><title>BEACON</title>
<body style="font: 1rem/1.5 sans-serif; max-width: 36rem; margin: 5rem auto; padding: 0 1rem">
<h1>You could not be signed in</h1>
<p>{cause} Try again in a minute, and if it lasts, tell whoever runs this BEACON.</p>
<p><a href="{back}">Back to BEACON</a></p></body></html>"""


def server_options() -> dict[str, Any]:
    """Return the options for `st.App`, which are empty if sign-in is off."""
    sign_in = SignIn.from_environment(os.environ)
    if sign_in is None:
        return {}
    return {"secrets": {"auth": sign_in.auth}, "middleware": [Middleware(BaseHTTPMiddleware, dispatch=_guard)]}


def _is_admitted(cookies: dict[str, str]) -> bool:
    warm_up.wait()
    from beacon_core.ui.access import is_admitted  # slow to import

    return is_admitted(cookies)


async def _guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
    path = request.scope["path"]
    is_a_file = any(part in path for part in _FILES) and not path.startswith("/static/")
    if is_a_file and not await run_in_threadpool(_is_admitted, request.cookies):
        return PlainTextResponse("Sign in first.", 403)

    if path in (_LOGIN, _CALLBACK):
        return await _signing_in(request, call_next)
    return await call_next(request)


async def _signing_in(request: Request, call_next: RequestResponseEndpoint) -> Response:
    """Lead back to the page that was wanted, whether the provider answers or not. Streamlit would forget it."""
    is_login, page = request.scope["path"] == _LOGIN, urlsplit(request.headers.get("referer", ""))
    wanted = f"{page.path}?{page.query}" if is_login else unquote(request.cookies.get(_WANTED_COOKIE, ""))
    # Only a page's name and a query are kept, so it stays on this site.
    name, _, query = wanted.lstrip("/").partition("?")
    back = f"/{quote(name, safe='')}?{quote(query, safe='=&%+:')}".removesuffix("?")

    response = await call_next(request)
    if response.status_code >= 400:
        return HTMLResponse(_FAILED.format(cause="The identity provider may be down.", back=escape(back)), 502)
    # Streamlit answers a failed sign-in as it does a good one, but sets no cookie. A sign-out comes back with no code.
    is_an_answer = not is_login and ("code" in request.query_params or "error" in request.query_params)
    if is_an_answer and not _signs_in(response) and not await run_in_threadpool(_is_admitted, request.cookies):
        cause = "The identity provider refused, or BEACON could not use its answer. The server's log says why."
        return HTMLResponse(_FAILED.format(cause=cause, back=escape(back)), 401)
    if is_login:
        response.set_cookie(_WANTED_COOKIE, quote(wanted, safe=""), _WANTED_SECONDS, httponly=True, samesite="lax")
    elif "location" in response.headers:
        response.headers["location"] = back
        response.delete_cookie(_WANTED_COOKIE)
    return response


def _signs_in(response: Response) -> bool:
    """Tell whether a response sets the sign-in cookie, and does not merely clear it."""
    cookies = response.headers.getlist("set-cookie")
    return any(cookie.startswith(f"{COOKIE_PREFIX}=") and "max-age=0" not in cookie.lower() for cookie in cookies)
