"""What another version of scikit-learn saved loads, or else the error names that version."""

import pytest
import sklearn
import skops.io
from sklearn.dummy import DummyRegressor

from primetime.runtime import cache
from primetime.runtime.attributes import dumped, loaded, saved_version
from primetime.runtime.errors import PrimetimeError

FITTED = DummyRegressor().fit([[0]], [4])


def test_a_failure_names_the_version_that_saved_the_model(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sklearn, "__version__", "1.2.3")
        content = dumped(FITTED)
    assert loaded(content).predict([[0]]) == [4]
    monkeypatch.setattr(DummyRegressor, "__setstate__", lambda self, state: 1 / 0)
    with pytest.raises(PrimetimeError, match=r"Install scikit-learn==1\.2\.3"):
        loaded(content)


def test_a_file_without_a_version_loads():
    assert loaded(skops.io.dumps({"a": 1})) == {"a": 1}
    assert saved_version(skops.io.dumps(FITTED)) == sklearn.__version__


def test_another_version_fits_again(tmp_path, monkeypatch):
    (file := tmp_path / "own.py").write_text("from sklearn.svm import SVC")
    store = cache.Cache(tmp_path / ".primetime" / "cache")
    before = store.digest_code(file)
    monkeypatch.setattr(cache, "version", lambda package: "1.2.3")
    assert store.digest_code(file) != before
