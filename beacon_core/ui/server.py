"""What sign-in needs around Streamlit's server: files for the signed-in only, and a link that survives signing in."""

import os
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from beacon_core.desk.access import SignIn
from beacon_core.ui.access import is_admitted

_FILES = ("/media/", "/_stcore/upload_file/")
_WANTED_COOKIE, _WANTED_SECONDS = "beacon_wanted", 900


def server_options() -> dict[str, Any]:
    """For `st.App`. There are none without sign-in."""
    sign_in = SignIn.from_environment(os.environ)
    if sign_in is None:
        return {}
    return {"secrets": {"auth": sign_in.auth}, "middleware": [Middleware(BaseHTTPMiddleware, dispatch=_guard)]}


async def _guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
    path = request.scope["path"]
    is_a_file = any(part in path for part in _FILES) and not path.startswith("/static/")
    if is_a_file and not await run_in_threadpool(is_admitted, request.cookies):
        return PlainTextResponse("Sign in first.", 403)

    response = await call_next(request)
    if path == "/auth/login":
        page = urlsplit(request.headers.get("referer", ""))
        wanted = quote(f"{page.path}?{page.query}", safe="")
        response.set_cookie(_WANTED_COOKIE, wanted, _WANTED_SECONDS, httponly=True, samesite="lax")
    elif path == "/oauth2callback" and "location" in response.headers:
        # Streamlit would go to the first page. Only a page's name and a query are kept, so it stays on this site.
        name, _, query = unquote(request.cookies.get(_WANTED_COOKIE, "")).lstrip("/").partition("?")
        response.headers["location"] = f"/{quote(name, safe='')}?{quote(query, safe='=&%+:')}".removesuffix("?")
        response.delete_cookie(_WANTED_COOKIE)
    return response
