"""However a command is stopped, the same command goes on and ends as an unbroken one does."""

import random
import shutil
import signal
import subprocess
import time

import psutil
import pytest

from support import has_ended, primetime, spied, start, wait_for, write_spy


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stop_leaves_no_process_and_keeps_the_finished_folds(folder, tmp_path, stop):
    model = write_spy(tmp_path)
    (tmp_path / "hang").write_text("3")
    with start("oof", folder, model) as command:
        wait_for(lambda: len(spied(tmp_path)) == 4, command)
        workers = psutil.Process(command.pid).children(recursive=True)
        command.send_signal(stop)
        assert "Traceback" not in command.communicate()[1]
    assert command.returncode
    assert workers
    wait_for(lambda: all(map(has_ended, workers)))
    assert "spy: 3 finished fits kept." in primetime("oof", folder, model).stderr
    assert len(spied(tmp_path)) == 4 + 2


@pytest.mark.slow
def test_kills_at_random_moments_change_no_submission(folder, tmp_path):
    model, chance = write_spy(tmp_path), random.Random(0)
    unbroken, kills = shutil.copytree(folder, tmp_path / "unbroken"), 0
    for name, *more in (["oof", model], ["tune", "decay", "--trials", "3"], ["submit"]):
        began = time.monotonic()
        primetime(name, unbroken, *more)
        whole = time.monotonic() - began
        for _ in range(2):
            with start(name, folder, *more) as command:
                try:
                    command.wait(whole * chance.uniform(0.1, 0.7))
                    assert not command.returncode, command.stderr.read()
                except subprocess.TimeoutExpired:
                    command.kill()
                    kills += 1
        primetime(name, folder, *more)
    assert kills >= 2
    assert (folder / "submission.csv").read_bytes() == (unbroken / "submission.csv").read_bytes()
