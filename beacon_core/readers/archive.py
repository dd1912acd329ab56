"""ESA's Collision Avoidance Challenge archive: downloading it, and keeping the event ids of its two parts apart.

The archive has a training part and a test part. Each numbers its events from the start, so the ids get a prefix.
"""

import re
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from beacon_core import paths
from beacon_core.errors import BeaconError, Progress, no_progress
from beacon_core.events.outcomes import PART_PREFIX

URL = "https://zenodo.org/records/4463683/files/Collision%20Avoidance%20Challenge%20-%20Dataset.zip?download=1"
MD5 = "d19dc8875229f2f6893253c38adddc87"
SIZE_BYTES = 221_128_642
FILE_NAME = "esa-collision-avoidance.zip"
CONNECT_SECONDS, SILENT_SECONDS = 4, 12


class DownloadError(BeaconError):
    """A failed download. The message gives `cause`, and then says how to download the archive by hand."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause} To download it by hand, open {URL} on any machine. Then give that zip to any command as a "
            f"PATH, or save it as {cached_archive()}."
        )


def cached_archive() -> Path:
    """Return the path at which the archive is kept, whether or not it has been downloaded."""
    return paths.downloads() / FILE_NAME


def fetch_archive(*, url: str = URL, md5: str = MD5, progress: Progress = no_progress) -> Path:
    """Return the path of the verified archive, downloading it if needed. A failed download leaves no file."""
    import pooch  # slow to import, and only this command needs it

    pooch.get_logger().setLevel("ERROR")
    downloader = pooch.HTTPDownloader(
        progressbar=_Bar(progress),
        chunk_size=2**16,
        timeout=(CONNECT_SECONDS, SILENT_SECONDS),
        headers={"User-Agent": f"BEACON/{version('beacon-triage')}"},  # Zenodo refuses the library's own
    )

    def download(*arguments: object) -> None:
        progress("Waiting for the server", 0, 0)
        downloader(*arguments)

    try:
        return Path(pooch.retrieve(url, f"md5:{md5}", fname=FILE_NAME, path=paths.downloads(), downloader=download))
    except OSError as error:
        raise DownloadError(f"ESA's archive could not be downloaded: {_describe_failure(error)}.") from error
    except ValueError as error:
        raise DownloadError("The download does not match its checksum and was discarded.") from error


def _describe_failure(error: OSError) -> str:
    from requests import exceptions
    from urllib3.exceptions import ReadTimeoutError

    if isinstance(error, exceptions.HTTPError) and error.response is not None:
        code = error.response.status_code
        phrase = next((f" ({status.phrase})" for status in HTTPStatus if status == code), "")
        return f"the server answered with HTTP {code}{phrase}"
    if isinstance(error, exceptions.Timeout) or any(isinstance(part, ReadTimeoutError) for part in error.args):
        return "the server did not answer in time"
    causes = {
        exceptions.SSLError: "no secure connection could be made with the server",
        exceptions.ProxyError: "the proxy could not be reached, or refused",
        exceptions.ConnectionError: "the server could not be reached, or hung up",
        exceptions.ChunkedEncodingError: "the connection broke off before the end",
        exceptions.TooManyRedirects: "the server redirects without end",
        ValueError: "that is not an http or https address",
        exceptions.RequestException: "the server's reply could not be read",
    }
    known = (words for kind, words in causes.items() if isinstance(error, kind))
    return next(known, f"it could not be saved ({error.strerror})")


@dataclass
class _Bar:
    """An adapter from the progress bar interface that Pooch calls to a `Progress` callback."""

    progress: Progress
    total: int = 0
    done: int = 0

    def update(self, size: int) -> None:
        total = self.total or SIZE_BYTES
        self.done = min(self.done + size, total)
        self.progress("Downloading ESA's archive", self.done, total)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        """Nothing is held open."""


def part_of_archive(file_name: str) -> str | None:
    """Return "train" or "test" if the file is named like that part of the archive, and otherwise None."""
    found = re.match(r"(train|test)_(data|part)", re.split(r"[/\\]", file_name)[-1].lower())
    return found[1] if found else None


def has_part_prefix(ids: pd.Series) -> bool:
    """Tell whether any event id already has a part's prefix, as `train-12` does."""
    return bool(ids.str.fullmatch(rf"{PART_PREFIX}\d+").any())


def with_part_prefix(file_name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Put `train-` or `test-` before each numeric event id, if the file is named like that part."""
    part = part_of_archive(file_name)
    if part is None:
        return table
    ids = table["event_id"]
    return table.assign(event_id=ids.mask(ids.str.isdigit(), f"{part}-" + ids))
