import math
import os
import signal
import time

import pytest

from primetime.runtime.errors import JobError, OutOfTimeError
from primetime.runtime.jobs.choice import executor, in_process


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


def test_fits_share_one_process_and_a_failure_costs_only_its_own_job(tmp_path):
    with executor(tmp_path / "log") as work:
        assert len(set(work.map(os.getpid, [()] * 3))) == 1
        two, failure, three = work.attempt(math.sqrt, [[4], [-1], [9]])
    assert (two, type(failure), three) == (2, JobError, 3)


def test_light_jobs_get_one_thread_each(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with executor(tmp_path / "log") as work:
        assert work.map(os.getenv, [["OMP_NUM_THREADS"]] * 3, light=True) == ["1"] * 3
        assert work.map(os.getenv, [["OMP_NUM_THREADS"]]) == ["2"]


def test_a_process_is_used_again_only_for_the_same_library(tmp_path):
    first, other, again = (
        in_process(os.getpid, log=tmp_path / "log", library=name) for name in ("one", "two", "one")
    )
    assert first == again != other


def test_jobs_of_one_library_share_a_process_while_other_work_is_left(tmp_path):
    with executor(tmp_path / "log") as work:
        work.share_cores(1, ["one", "two", "one"])
        first, other, again = work.map(os.getpid, [(), (), ()])
    assert first == again != other
