from pathlib import Path

import numpy as np
import pytest

from primetime.competition.reading import logs
from primetime.runtime import arrays
from primetime.runtime.arrays import load_arrays, save_arrays
from primetime.runtime.code import imported

ARRAYS = {
    "counts": np.eye(300, dtype=np.int32).reshape(300, 10, 30),
    "past a byte": np.array([0, 255, 256], np.int64),
    "negative": np.array([-1, 3], np.int32),
    "odd values": np.tile(np.array([np.nan, -0.0, 0.0, 1e-45], np.float32), (500, 1)).T,
    "noise": np.random.default_rng(0).random(999, np.float32),
    "flags": np.arange(1001) % 7 == 0,
    "no rows": np.zeros((0, 28), np.float32),
}


@pytest.mark.parametrize("compress", [False, True])
def test_arrays_come_back_bit_for_bit(tmp_path, compress):
    save_arrays(file := tmp_path / "arrays", ARRAYS, compress)
    found = load_arrays(file)
    assert list(found) == list(ARRAYS)
    for name, values in ARRAYS.items():
        assert (found[name].dtype, found[name].shape) == (values.dtype, values.shape)
        assert found[name].tobytes() == values.tobytes()
        assert found[name].flags.aligned
        assert not found[name].flags.writeable
    assert (file.stat().st_size < 10_000) == compress


def test_only_the_arrays_named_are_read(tmp_path):
    save_arrays(tmp_path / "arrays", ARRAYS, compress=True)
    [(name, values)] = load_arrays(tmp_path / "arrays", ["flags"]).items()
    assert (name, values.tolist()) == ("flags", ARRAYS["flags"].tolist())


def test_an_entry_is_keyed_by_the_layout_of_its_arrays():
    assert Path(arrays.__file__).resolve() in imported([Path(logs.__file__)])
