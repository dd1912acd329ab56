"""Sign-in and roles for a shared BEACON. All of it is set in the environment, and a partial setup is refused."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any
from urllib.parse import urlsplit

from beacon_core.errors import BeaconError

_PROVIDER = ("BEACON_OIDC_URL", "BEACON_OIDC_CLIENT_ID", "BEACON_OIDC_CLIENT_SECRET", "BEACON_COOKIE_SECRET")
_LISTS = ("BEACON_ANALYSTS", "BEACON_VIEWERS")
_SHORTEST_COOKIE_SECRET = 32
COOKIE_PREFIX = "_streamlit_user"
SIGN_IN_HOURS = 12
_DISCOVERY = "/.well-known/openid-configuration"


class Role(IntEnum):
    """What a person may do, from the least to the most."""

    SIGNED_OUT = auto()
    NOT_LISTED = auto()
    VIEWER = auto()
    ANALYST = auto()


@dataclass(frozen=True)
class SignIn:
    """The OpenID Connect setup, and who has which role. `auth` is Streamlit's `[auth]` section of secrets."""

    analysts: frozenset[str]
    viewers: frozenset[str]
    app_url: str
    auth: dict[str, str] = field(repr=False)

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "SignIn | None":
        """Return the setup, or None if there is none, as for one person on one machine."""
        if not any(environment.get(name) for name in (*_PROVIDER, *_LISTS)):
            return None
        if missing := [name for name in ("BEACON_URL", *_PROVIDER, _LISTS[0]) if not environment.get(name)]:
            raise BeaconError(f"Sign-in is only partly set up. Also set {', '.join(missing)}.")
        provider, client_id, client_secret, cookie_secret = (environment[name] for name in _PROVIDER)
        if len(cookie_secret) < _SHORTEST_COOKIE_SECRET:
            raise BeaconError(f"BEACON_COOKIE_SECRET must have at least {_SHORTEST_COOKIE_SECRET} random characters.")
        app_url = environment["BEACON_URL"].rstrip("/")
        if urlsplit(app_url).scheme not in ("http", "https") or urlsplit(app_url).path:
            raise BeaconError("BEACON_URL is the address that people open, with no path: https://beacon.example.org.")

        analysts, viewers = (_listed(environment.get(name, "")) for name in _LISTS)
        auth = {"client_id": client_id, "client_secret": client_secret, "cookie_secret": cookie_secret}
        auth["server_metadata_url"] = provider.rstrip("/").removesuffix(_DISCOVERY) + _DISCOVERY
        return cls(analysts, viewers, app_url, auth | {"redirect_uri": f"{app_url}/oauth2callback"})

    def role_of(self, claims: Mapping[str, Any]) -> Role:
        """Return the role that a list gives the person's verified address, or their `sub`."""
        names = {f"sub:{claims.get('sub', '')}", verified_address(claims)}
        if names & self.analysts:
            return Role.ANALYST
        return Role.VIEWER if names & self.viewers else Role.NOT_LISTED


def verified_address(claims: Mapping[str, Any]) -> str:
    """Return the e-mail address in lower case if the provider has verified it, or else an empty string."""
    address = str(claims.get("email") or "")
    said = [str(claims[name]).lower() for name in ("email_verified", "xms_edov") if claims.get(name) is not None]
    is_verified = said and all(word in ("true", "1") for word in said)
    # Some other letters turn into plain ones in lower case.
    return address.lower() if is_verified and address.isascii() and _is_address(address) else ""


def display_name(claims: Mapping[str, Any]) -> str:
    """Return the name that signs a person's decisions. An address that is not verified is followed by the `sub`."""
    claimed, sub = str(claims.get("email") or claims.get("name") or "")[:40], str(claims.get("sub", ""))[-50:]
    return verified_address(claims) or (f"{claimed} ({sub})" if claimed else sub)


def _listed(people: str) -> frozenset[str]:
    """Read a list of addresses and `sub`s. A `sub` keeps its case, and needs its prefix only if it holds an @."""
    entries = re.findall(r"[^\s,;]+", people)
    return frozenset(
        entry.lower() if _is_address(entry) else f"sub:{entry.removeprefix('sub:')}"
        for entry in entries
        if entry != "sub:"
    )


def _is_address(text: str) -> bool:
    return "@" in text and not text.lower().startswith("sub:")


def check_host(host: str, sign_in: SignIn | None) -> None:
    """Raise if the app would be served beyond this machine without sign-in."""
    try:
        is_loopback = host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = False
    if sign_in is None and not is_loopback:
        raise BeaconError(
            f"--host {host} would let anyone who can reach this machine read and decide, so it needs sign-in. Set "
            f"BEACON_URL, {', '.join(_PROVIDER)} and {_LISTS[0]}, as docs/team.md describes."
        )
