"""Streamlit renders Markdown nearly everywhere, and users' text must stay text."""

import re


def plain(text: object) -> str:
    """Text that renders as itself. The word joiner stops bare addresses and :names: from becoming links and icons."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(text))
    return re.sub(r"(\\[:@]|(?i:www))", "\\1\u2060", escaped).replace("\n", "  \n")
