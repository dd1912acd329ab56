"""The sign-in check before every page, and the visitor's name and role.

Streamlit runs a button's callback before the script, and a fragment or a download without the script. So one check at
the top of the page is not enough, and each action and download checks the role again when it happens.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import streamlit as st

from beacon_core.errors import BeaconError
from beacon_core.formatting import escape
from beacon_core.service.access import COOKIE_PREFIX, SIGN_IN_HOURS, Role, SignIn, display_name, verified_address
from beacon_core.service.clock import Clock
from beacon_core.service.context import Context, open_workspace, team_store

_CHECK_SECONDS = 3
# The visitors who were admitted, by their sign-in cookie, so that the server can check their requests for files.
_ADMITTED: dict[tuple, "Visitor"] = {}


@dataclass(frozen=True)
class Visitor:
    """The person at the browser, with their identity provider's `claims`. `sign_in` is None if sign-in is off."""

    sign_in: SignIn | None
    claims: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        return display_name(self.claims)

    @property
    def issued(self) -> float:
        """When they signed in, in seconds since 1970."""
        return float(self.claims.get("iat", 0))

    def role(self) -> Role:
        """Return what they may do now. Signing out in one tab ends that sign-in, and every older one, in all tabs."""
        if self.sign_in is None:
            return Role.ANALYST
        is_current = self.claims.get("is_logged_in") and Clock().real().timestamp() - self.issued < SIGN_IN_HOURS * 3600
        if not is_current or team_store().settings.is_signed_out(self.name, self.issued):
            return Role.SIGNED_OUT
        return self.sign_in.role_of(self.claims)

    def require(self, role: Role) -> None:
        """Raise a BeaconError unless they have at least that role."""
        if (own := self.role()) < role:
            raise BeaconError("You may view, but not change anything." if own is Role.VIEWER else "Sign in again.")


def visitor() -> Visitor:
    sign_in = SignIn.from_environment(os.environ)
    return Visitor(None) if sign_in is None else Visitor(sign_in, st.user.to_dict())


def may_change() -> bool:
    return visitor().role() is Role.ANALYST


def require_analyst() -> None:
    visitor().require(Role.ANALYST)


def for_visitor(context: Context) -> Context:
    """Return the context under the visitor's name. It refuses a change unless they may make one at that moment."""
    return replace(context, user=visitor().name, guard=require_analyst)


def team_context(clock: Clock | None = None) -> Context:
    """Return the team's workspace, whichever data is on show."""
    return for_visitor(open_workspace(clock))


def is_admitted(cookies: Mapping[str, str]) -> bool:
    """Return whether a request's cookies are those of an admitted visitor who is still signed in."""
    known = _ADMITTED.get(_sign_in_cookie(cookies))
    return known is not None and known.role() >= Role.VIEWER


def admit() -> bool:
    """Return whether the visitor may see the page. If not, draw the sign-in button or the reason."""
    who = visitor()
    if who.sign_in is None:
        return True
    role = who.role()
    if role >= Role.VIEWER:
        if cookie := _sign_in_cookie(st.context.cookies):
            _ADMITTED[cookie] = who
        return True

    st.title("BEACON", anchor=False)
    if role is Role.SIGNED_OUT:
        st.markdown("Sign in to see your team's close approaches.")
        st.button("Sign in", on_click=st.login, type="primary")
    else:
        _refuse(who)
        st.button("Sign out", on_click=st.logout)
    return False


def _refuse(who: Visitor) -> None:
    if address := verified_address(who.claims):
        st.warning(
            f"{escape(address)} is not on the list of people who may use this BEACON. Ask whoever runs it to add you."
        )
        return
    st.warning(
        "Your identity provider has not verified your address, so that address gives no access, even if it is on the "
        "list. Ask whoever runs this BEACON to put your id, below, in `BEACON_ANALYSTS` or `BEACON_VIEWERS`. Or they "
        "can have the provider send `email_verified` or, with Entra ID, the optional claim `xms_edov`."
    )
    st.code(f"sub:{who.claims.get('sub', '')}", language=None)


def account_box() -> None:
    """Draw the visitor's name and a Sign out button in the sidebar, if sign-in is on."""
    who = visitor()
    if who.sign_in is not None:
        with st.sidebar:
            st.caption(f"{escape(who.name)}{'' if who.role() is Role.ANALYST else ', view only'}")
            st.button("Sign out", on_click=_sign_out, size="small")
            _close_when_signed_out()


def _sign_out() -> None:
    who = visitor()
    team_store().settings.sign_out(who.name, who.issued)
    st.logout()


@st.fragment(run_every=_CHECK_SECONDS)
def _close_when_signed_out() -> None:
    if visitor().role() < Role.VIEWER:
        st.rerun()


def _sign_in_cookie(cookies: Mapping[str, str]) -> tuple:
    """Return the sign-in cookie as (name, value) pairs, since Streamlit splits a long one into several."""
    return tuple(sorted((name, value.strip('"')) for name, value in cookies.items() if name.startswith(COOKIE_PREFIX)))
