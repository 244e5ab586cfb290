"""Which stored runs a submission needs."""

from types import SimpleNamespace

import pytest

from primetime.models.training import storing
from primetime.runtime.files import write_record


@pytest.mark.parametrize(("under", "is_needed"), [("old", True), ("new", True), ("other", False)])
def test_a_submission_keeps_a_run_of_an_older_fingerprint(tmp_path, monkeypatch, under, is_needed):
    monkeypatch.setattr(storing, "all_runs", lambda task: [])
    task = SimpleNamespace(home=tmp_path, fingerprint="new")
    run = SimpleNamespace(name="lgbm", fingerprint="old", digests={"test": "abc"})
    made_by = {"lgbm": {"digests": run.digests}}
    record = {"created": "2024-05-06T07:00:00", "fingerprint": under, "made_by": made_by}
    write_record(tmp_path / "submissions" / "lgbm-1" / "submission.json", record)

    expected = ["the submission of 2024-05-06"] if is_needed else []
    assert storing.needed_by(task, run) == expected
