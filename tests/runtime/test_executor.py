import math
import os
import signal
import time

import pytest

from primetime.runtime.executor import JobError, OutOfTimeError, in_process


def test_a_job_runs_in_another_process(tmp_path):
    assert in_process(os.getppid, log=tmp_path / "log") == os.getpid()


def test_what_a_job_prints_is_no_message(tmp_path):
    assert in_process(print, '["result", 1]', log=tmp_path / "log") is None


def test_a_crash_gives_its_cause_and_a_log(tmp_path):
    with pytest.raises(JobError, match="ValueError"):
        in_process(math.sqrt, -1, log=tmp_path / "log")
    assert "Traceback" in (tmp_path / "log").read_text()


def test_a_killed_job_is_put_down_to_memory(tmp_path):
    with pytest.raises(JobError, match="SIGKILL, which usually means that memory ran out"):
        in_process(signal.raise_signal, int(signal.SIGKILL), log=tmp_path / "log")


def test_a_deadline_ends_the_job(tmp_path):
    with pytest.raises(OutOfTimeError):
        in_process(time.sleep, 3600, log=tmp_path / "log", deadline=time.monotonic() + 0.3)
