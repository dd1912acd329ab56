"""Training runs in a process of its own, so that it does not share LightGBM's thread count with the pages."""

import os

import pytest

from beacon_core.errors import BeaconError, no_progress
from beacon_core.service.jobs import in_own_process


def test_work_runs_in_another_process_and_reports_its_progress():
    def work(progress):
        progress("Fitting", 1, 2)
        return os.getpid()

    reports = []
    assert in_own_process(work, lambda *report: reports.append(report)) != os.getpid()
    assert reports == [("Fitting", 1, 2)]


def test_its_error_is_raised_and_so_is_its_death():
    def refuses(progress):
        raise BeaconError("Too few.")

    with pytest.raises(BeaconError, match="Too few"):
        in_own_process(refuses, no_progress)
    with pytest.raises(BeaconError, match="stopped before it finished"):
        in_own_process(lambda progress: os._exit(1), no_progress)
