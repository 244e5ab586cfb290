from primetime import api
from primetime.kinds import load_task
from primetime.submissions.records import recorded
from support import edit


def test_the_same_file_under_another_metric_keeps_its_earlier_record(folder):
    api.submit(folder, run="decay")
    api.record(folder, 0.8)
    edit(folder / "competition.toml", "cutoff", 'metric = "logloss"\ncutoff')
    api.submit(folder, run="decay")
    api.record(folder, 0.3)
    found = {entry.public_score: entry.comparable for entry in recorded(load_task(folder))}
    assert found == {0.8: False, 0.3: True}
