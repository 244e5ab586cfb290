"""Fingerprints of source code."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor

from primetime.runtime.code import digest_code


def test_two_threads_can_fingerprint_code_at_once(tmp_path):
    files = [tmp_path / f"model{n}.py" for n in range(6)]
    for n, file in enumerate(files):
        file.write_text(f"x = {'[' * (n + 1)}{n}{']' * (n + 1)}\n" * 500)

    def let_another_thread_run(*_):
        time.sleep(0.001)

    gc.callbacks.append(let_another_thread_run)
    try:
        with ThreadPoolExecutor(2) as pool:
            digests = set(pool.map(lambda file: digest_code([file]), files))
    finally:
        gc.callbacks.remove(let_another_thread_run)
    assert len(digests) == len(files)
