"""A real Dask scheduler and two workers, on loopback."""

import json
import logging
import shutil
import socket
import subprocess
from contextlib import contextmanager

import psutil
import pytest
from distributed import Client

from primetime import api
from primetime.runtime.jobs import cluster
from support import PRIMETIME, has_ended, primetime, spied, start, wait_for, write_spy

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask(folder, workers):
    def launch(*words):
        command = [PRIMETIME.with_name("dask"), *words, *LOOPBACK]
        return psutil.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

    file = folder / "scheduler.json"
    started = [launch("scheduler", "--port", "0", "--scheduler-file", file)]
    try:
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        started += [launch("worker", address, "--nthreads", "1") for _ in range(workers)]
        if workers:
            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(workers, timeout=120)
        yield address, started[0]
    finally:
        for process in started:
            for member in (
                [] if has_ended(process) else [process, *process.children(recursive=True)]
            ):
                member.kill()
            process.wait()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with dask(tmp_path_factory.mktemp("dask"), 2) as (found, _):
        yield found


def hung(folder, command):
    (flag,) = wait_for(lambda: list(folder.glob("hung-*")), command)
    return psutil.Process(int(flag.name.removeprefix("hung-")))


@pytest.mark.slow
def test_the_submission_equals_the_local_one_though_a_worker_is_killed(folder, tmp_path, address):
    local, model = shutil.copytree(folder, tmp_path / "local"), write_spy(tmp_path)
    (tmp_path / "hang").write_text("2")
    with start("oof", folder, model, "--scheduler", address) as command:
        fit = hung(tmp_path, command)
        assert command.pid not in [parent.pid for parent in fit.parents()]
        fit.parent().kill()
        errors = command.communicate()[1]
    assert command.returncode == 0, errors
    assert has_ended(fit)
    assert len(spied(tmp_path)) >= 6
    assert len(set(spied(tmp_path))) > 1

    api.oof(local, str(model))
    for each, scheduler in ((folder, address), (local, None)):
        api.features(each, "deepwalk,titles", scheduler=scheduler)
        api.tune(each, "decay", trials=3, scheduler=scheduler)
    assert api.submit(folder).path.read_bytes() == api.submit(local).path.read_bytes()
    assert api.export(folder, "deepwalk").equals(api.export(local, "deepwalk"))


@pytest.mark.slow
def test_the_workers_stop_when_the_command_is_killed(folder, tmp_path, address):
    (tmp_path / "hang").write_text("0")
    with start("oof", folder, write_spy(tmp_path), "--scheduler", address) as command:
        fit = hung(tmp_path, command)
        command.kill()
    wait_for(lambda: has_ended(fit))


def test_a_fault_on_a_worker_reads_as_it_does_here(folder, tmp_path, address):
    (model := write_spy(tmp_path)).write_text(model.read_text().replace("600 * hangs", "1 / 0"))
    with pytest.raises(api.PrimetimeError, match=r"spy.py, line \d+: ZeroDivisionError"):
        api.oof(folder, str(model), scheduler=address)


def test_workers_with_other_code_are_refused(folder, address, monkeypatch):
    monkeypatch.setattr("primetime.runtime.jobs.cluster_worker.digest_package", lambda: "other")
    with pytest.raises(api.PrimetimeError, match="has another version of Primetime"):
        api.features(folder, scheduler=address)


def test_dask_logs_no_errors_while_connected_and_does_again_afterwards(tmp_path, address):
    def speaking():
        names = list(logging.root.manager.loggerDict)
        ours = [name for name in names if name.startswith(("distributed", "tornado", "asyncio"))]
        return {name for name in ours if logging.getLogger(name).isEnabledFor(logging.ERROR)}

    with cluster.connected(address, tmp_path):
        assert not speaking()
    assert "distributed.client" in speaking()


@pytest.mark.slow
def test_an_unreachable_scheduler_is_refused_before_any_work(folder):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        nowhere = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        done = primetime("run", folder, "--scheduler", nowhere, ok=False)
    assert done.stderr.startswith(f"Error: No Dask scheduler answers at {nowhere}.")


@pytest.mark.slow
def test_a_scheduler_without_workers_or_one_that_dies(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_FIRST_WORKER_SECONDS", 0)
    with dask(tmp_path, 0) as (empty, _), pytest.raises(api.PrimetimeError, match="no workers"):
        api.features(folder, scheduler=empty)
    (tmp_path / "scheduler.json").unlink()
    (tmp_path / "hang").write_text("0")
    with dask(tmp_path, 1) as (doomed, scheduler):
        command = start("oof", folder, write_spy(tmp_path), "--scheduler", doomed)
        hung(tmp_path, command)
        scheduler.kill()
        errors = command.communicate()[1]
    assert "Error: The Dask scheduler no longer answers." in errors
    assert "Traceback" not in errors
