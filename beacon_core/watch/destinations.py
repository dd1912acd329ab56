"""Where alerts go, through Apprise. An address is a secret, and never leaves this module."""

import copy
import hashlib
import logging
import re
import smtplib
import socket
import ssl
import sys
from collections import Counter
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import requests

from beacon_core.errors import BeaconError

ANSWER_SECONDS = 30.0
# What a web or mail server answers to a message that it would take if it were smaller, or had other text.
_FAULTS_OF_THE_MESSAGE = (400, 413, 414, 422, 431, 500, 552, 554)
_PASSWORD = re.compile(r":[^:/?]*@|[?&]pass(word)?=[^&]*")
# The first type that matches gives the cause. A library's own message may contain the address, so it is never shown.
_CAUSES: dict[type | tuple[type, ...], str] = {
    smtplib.SMTPAuthenticationError: "it refused the login",
    smtplib.SMTPRecipientsRefused: "it refused the recipient",
    smtplib.SMTPSenderRefused: "it refused the sender",
    (ssl.SSLError, requests.exceptions.SSLError): "a secure connection could not be made; check its certificate",
    (TimeoutError, requests.Timeout): "it did not answer in time",
    socket.gaierror: "its host name was not found",
    (ConnectionError, requests.ConnectionError, smtplib.SMTPServerDisconnected): "it could not be reached, or hung up",
}


@dataclass(frozen=True)
class Message:
    """One notification. `events` are the fields that a JSON webhook gets beside the text."""

    title: str
    body: str
    events: list[dict[str, Any]]


@dataclass(frozen=True)
class Refusal:
    """Why a destination did not take a message. If `is_about_the_message`, a shorter one may get through."""

    cause: str = "it gave no reason"
    is_about_the_message: bool = False


# The refusals logged during the current send. Apprise may send from another thread, with a copy of the context.
_HEARD: ContextVar[list[Refusal]] = ContextVar("heard")


@dataclass(frozen=True)
class Destination:
    """One recipient at one service. `key` identifies it in the workspace, and `name` on a page or in a log."""

    key: str
    name: str
    service: Any = field(repr=False)

    @property
    def max_characters(self) -> int:
        return self.service.body_maxlen

    @property
    def is_chat(self) -> bool:
        formats = self.service.notify_format
        return "markdown" in (formats if isinstance(formats, tuple) else (formats,))

    def send(self, message: Message) -> Refusal | None:
        """Send a message. Return None if it was taken, or else the reason."""
        import apprise
        from apprise.plugins.custom_json import NotifyJSON

        service, heard = self.service, [Refusal()]
        _HEARD.set(heard)
        if isinstance(service, NotifyJSON):
            service.payload_extras["events"] = message.events
        # For a service that takes only Markdown, Apprise would escape plain text, links and all.
        body_format = "markdown" if service.notify_format == "markdown" else "text"
        is_taken = apprise.Apprise(service).notify(message.body, message.title, "warning", body_format=body_format)
        return None if is_taken else heard[-1]


class _Listener(logging.Handler):
    """Finds why a send failed, from Apprise's log and the exception being handled. Apprise returns only False."""

    def emit(self, record: logging.LogRecord) -> None:
        error = sys.exc_info()[1]
        arguments = record.args if isinstance(record.args, tuple) and record.levelno >= logging.WARNING else ()
        codes = [getattr(error, "smtp_code", None), *arguments]
        code = next((code for code in codes if isinstance(code, int) and 300 <= code < 600), None)
        cause = next((text for kind, text in _CAUSES.items() if isinstance(error, kind)), None)
        if cause or code:
            _HEARD.get([]).append(Refusal(cause or f"it answered with status {code}", code in _FAULTS_OF_THE_MESSAGE))


def parse_destinations(addresses: str) -> tuple[Destination, ...]:
    """Read Apprise addresses with blanks or commas between them. Each recipient of one becomes a destination."""
    urls = re.split(r"[\s,]+(?=[\w+-]+://)|\s+", addresses.strip(" ,\n"))
    found, seen = [], Counter[str]()
    for number, url in enumerate(dict.fromkeys(filter(None, urls)), 1):
        service = _service(url)
        if service is None:
            raise BeaconError(f"Address {number} in BEACON_NOTIFY is not one that Apprise knows.")
        each = _one_for_each_recipient(service)
        for place, own in enumerate(each, 1):
            # A password may be weak enough to find from its hash, and a new one makes no new destination.
            key = hashlib.sha256(_PASSWORD.sub("", own.url()).encode()).hexdigest()[:16]
            name = f"{own.service_name} ({number}{f', recipient {place}' if len(each) > 1 else ''})"
            seen[key] += 1
            found.append(Destination(f"{key}-{seen[key]}", name, own))
    return tuple(found)


def _service(url: str) -> Any:
    """Return Apprise's plugin for an address, or None if it knows none."""
    import apprise  # slow to import, and most commands send nothing

    its_log = logging.getLogger("apprise")  # it holds addresses and what a server replied, so it goes nowhere else
    its_log.handlers, its_log.propagate = [_Listener()], False
    its_log.setLevel(logging.DEBUG)
    # A redirect to a sign-in page would pass for a delivery, and so would any failure of an optional service.
    asset = apprise.AppriseAsset(http_redirects=False, async_mode=False)
    service: Any = apprise.Apprise.instantiate(url, asset, suppress_exceptions=True)
    if service is not None:
        service.optional = False
        service.socket_read_timeout = max(service.socket_read_timeout, ANSWER_SECONDS)
    return service


def _one_for_each_recipient(service: Any) -> list[Any]:
    """Return a copy of the service for each recipient. Otherwise one bad recipient would fail the send for all."""
    state = vars(service)
    listed = next((name for name in ("channels", "topics") if name in state), "targets")
    recipients = list(state[listed]) if isinstance(state.get(listed), list) else []
    emptied: dict[str, set] = {}
    if "smtp_host" in state:
        recipients += [(False, address) for address in sorted(service.cc | service.bcc)]
        emptied = {"cc": set(), "bcc": set()}
    if len(recipients) < 2:
        return [service]
    copies = [copy.copy(service) for _ in recipients]
    for own, recipient in zip(copies, recipients, strict=True):
        vars(own).update({listed: [recipient]}, **emptied)
    return copies
