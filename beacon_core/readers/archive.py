"""Download and verify ESA's Collision Avoidance Challenge archive."""

from dataclasses import dataclass
from pathlib import Path

from beacon_core import paths
from beacon_core.errors import BeaconError, Progress, no_progress

URL = "https://zenodo.org/records/4463683/files/Collision%20Avoidance%20Challenge%20-%20Dataset.zip?download=1"
MD5 = "d19dc8875229f2f6893253c38adddc87"
SIZE_BYTES = 221_128_642
FILE_NAME = "esa-collision-avoidance.zip"


def cached_archive() -> Path:
    return paths.downloads() / FILE_NAME


def fetch_archive(*, url: str = URL, md5: str = MD5, progress: Progress = no_progress) -> Path:
    """The verified archive, downloaded unless it is already there. Pooch keeps nothing of a failed download."""
    import pooch  # slow to import, and only this command needs it

    pooch.get_logger().setLevel("ERROR")
    downloader = pooch.HTTPDownloader(progressbar=_Bar(progress), chunk_size=2**18, timeout=(5, 60))
    by_hand = (
        f"To download it by hand, open {URL} on any machine. Then give that zip to any command as a PATH, "
        f"or save it as {cached_archive()}."
    )
    try:
        return Path(pooch.retrieve(url, f"md5:{md5}", fname=FILE_NAME, path=paths.downloads(), downloader=downloader))
    except OSError as error:
        raise BeaconError(f"ESA's archive could not be downloaded ({type(error).__name__}). {by_hand}") from error
    except ValueError as error:
        raise BeaconError(f"The download does not match its checksum and was discarded. {by_hand}") from error


@dataclass
class _Bar:
    """The part of a progress bar that Pooch calls."""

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
