"""Printable pages: each is one HTML file that needs no other, and runs no script."""

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("beacon_core.reports", "."), autoescape=True, undefined=jinja2.StrictUndefined
)


def render(template: str, **values: object) -> bytes:
    return _TEMPLATES.get_template(f"{template}.html.j2").render(values).encode()


def with_links(text: str) -> str:
    """Return text as HTML in which each web or e-mail address is a link that shows where it leads."""
    return _TEMPLATES.call_filter("urlize", text, kwargs={"target": "_blank", "rel": "noreferrer"})
