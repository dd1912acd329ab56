"""The gate before every page, and who is behind it.

Streamlit runs a button's callback before the script, and a fragment or a download without it. So the gate is not
enough: each action and download asks again, at the moment that it happens.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import streamlit as st

from beacon_core.desk.access import Role, SignIn, address_of
from beacon_core.desk.clock import Clock
from beacon_core.desk.desk import Desk, open_desk, own_workspace
from beacon_core.errors import BeaconError
from beacon_core.words import plain

_CHECK_SECONDS = 3
_COOKIE_PREFIX = "_streamlit_user"
# The visitors that have passed the gate, by their sign-in cookie, so that a request for a file can be judged too.
_ADMITTED: dict[tuple, "Visitor"] = {}


@dataclass(frozen=True)
class Visitor:
    """Without `sign_in`, this is the one user of a private BEACON."""

    sign_in: SignIn | None
    claims: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def address(self) -> str:
        return address_of(self.claims)

    @property
    def issued(self) -> float:
        return float(self.claims.get("iat", 0))

    def role(self) -> Role:
        """Signing out in one tab ends that sign-in, and every older one, in all tabs."""
        if self.sign_in is None:
            return Role.ANALYST
        if not self.claims.get("is_logged_in") or own_workspace().settings.is_signed_out(self.address, self.issued):
            return Role.SIGNED_OUT
        return self.sign_in.role_of(self.claims)

    def require(self, role: Role) -> None:
        if (own := self.role()) < role:
            raise BeaconError("You may view, but not change anything." if own is Role.VIEWER else "Sign in again.")


def visitor() -> Visitor:
    sign_in = SignIn.from_environment(os.environ)
    return Visitor(None) if sign_in is None else Visitor(sign_in, st.user.to_dict())


def may_change() -> bool:
    return visitor().role() is Role.ANALYST


def require_analyst() -> None:
    visitor().require(Role.ANALYST)


def stored_desk(clock: Clock | None = None) -> Desk:
    """With the workspace's own settings. It refuses a change unless the visitor may make one at that moment."""
    return replace(open_desk(clock), user=visitor().address, guard=require_analyst)


def is_admitted(cookies: Mapping[str, str]) -> bool:
    known = _ADMITTED.get(_sign_in_cookie(cookies))
    return known is not None and known.role() >= Role.VIEWER


def admit() -> bool:
    """Whether the page may be drawn. If not, this draws why."""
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
        st.warning(
            f"{plain(who.address or 'This account')} is not on the list of people who may use this BEACON, or its "
            "address is not verified. Ask whoever runs it to add you."
        )
        st.button("Sign out", on_click=st.logout)
    return False


def account_box() -> None:
    who = visitor()
    if who.sign_in is not None:
        with st.sidebar:
            st.caption(f"{plain(who.address)}{'' if who.role() is Role.ANALYST else ', view only'}")
            st.button("Sign out", on_click=_sign_out, size="small")
            _close_when_signed_out()


def _sign_out() -> None:
    who = visitor()
    own_workspace().settings.sign_out(who.address, who.issued)
    st.logout()


@st.fragment(run_every=_CHECK_SECONDS)
def _close_when_signed_out() -> None:
    if visitor().role() < Role.VIEWER:
        st.rerun()


def _sign_in_cookie(cookies: Mapping[str, str]) -> tuple:
    """A long one comes in parts."""
    return tuple(sorted((name, value.strip('"')) for name, value in cookies.items() if name.startswith(_COOKIE_PREFIX)))
