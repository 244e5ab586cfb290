"""The installed kaggle package, against a stand-in."""

import subprocess
import sys

import pytest
from kaggle_stand_in import KEY, NAME

from primetime import api
from primetime.kinds import load_task
from primetime.submissions.records import recorded
from support import primetime


@pytest.mark.slow
def test_a_download_replaces_nothing_and_brings_no_hidden_file(kaggle, tmp_path):
    kaggle.files = {"a.csv": "1", "public/b.csv": "2", ".primetime/runs/x": "3", "../c.csv": "4"}
    folder = tmp_path / "data"
    primetime("download", folder, f"https://www.kaggle.com/competitions/{NAME}/data")
    files = {p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()}
    assert files == {"a.csv", "public/b.csv", "c.csv", ".primetime/kaggle.json"}
    (folder / "a.csv").write_text("my own")
    assert (
        "differs from Kaggle's, and is kept" in primetime("download", folder, NAME, ok=False).stderr
    )
    assert (folder / "a.csv").read_text() == "my own"


@pytest.mark.slow
def test_only_the_flag_uploads(kaggle, folder):
    primetime("submit", folder, "--run", "decay")
    primetime("submit", folder, "--competition", NAME, ok=False)
    assert "--competition" in primetime("submit", folder, "--kaggle", ok=False).stderr
    assert kaggle.calls == kaggle.uploads == []

    done = primetime("submit", folder, "--kaggle", "--competition", NAME, "--message", 'a "b" $c')
    assert done.stdout.endswith(f"Uploaded to {NAME}. Public score: 0.81234\n")
    assert kaggle.uploads == [(folder / "submission.csv").read_bytes()]
    assert dict(kaggle.calls)["CreateSubmission"] == {
        "competitionName": NAME,
        "blobFileTokens": "blob",
        "submissionDescription": 'a "b" $c',
    }
    assert [entry.public_score for entry in recorded(load_task(folder))] == [0.81234]


@pytest.mark.slow
def test_failed_uploads_say_so(kaggle, folder):
    words = ("submit", folder, "--run", "decay", "--kaggle", "--competition", NAME)
    kaggle.verdict = {"status": "ERROR", "errorDescription": "Expected 7616 rows."}
    assert "could not score the file: Expected 7616 rows." in primetime(*words, ok=False).stderr
    kaggle.upload_status = 400
    assert "nothing was submitted" in primetime(*words, ok=False).stderr


@pytest.mark.parametrize(
    ("name", "key", "message"),
    [
        ("other", KEY, "403: Permission denied. Accept the rules at kaggle.com/competitions/other"),
        (NAME, "wrong", "did not accept your credentials"),
        (NAME, None, "found no credentials"),
        ("../other", KEY, "Expected its address on Kaggle"),
    ],
)
def test_refusals(kaggle, tmp_path, monkeypatch, name, key, message):
    monkeypatch.setenv("KAGGLE_KEY", key) if key else monkeypatch.delenv("KAGGLE_KEY")
    errors = primetime("download", tmp_path / "data", name, ok=False).stderr
    assert message in errors
    assert KEY not in errors


def test_a_public_score_goes_with_the_file_that_got_it(folder, tmp_path):
    first = api.submit(folder, run="decay", out=tmp_path / "first.csv")
    api.submit(folder, run="last_week")
    assert api.record(folder, 0.7).run == "last_week"
    assert api.record(folder, 0.8, file=first.path).run == "decay"
    first.path.write_text(first.path.read_text() + "\n")
    with pytest.raises(api.PrimetimeError, match="changed since"):
        api.record(folder, 0.9, file=first.path)
    with pytest.raises(api.PrimetimeError, match="Expected 0 to 1"):
        api.record(folder, 83)
    assert {e.run: e.public_score for e in recorded(load_task(folder))} == {
        "decay": 0.8,
        "last_week": 0.7,
    }


def in_python(source):
    """What `source` prints or is refused with, in a new interpreter that finds the stand-in."""
    script = f"from primetime import api\ntry:\n    {source}\n"
    script += "except api.PrimetimeError as error:\n    print(error)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=50
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_missing_credentials_are_explained_where_ipython_took_exit_away(
    kaggle, tmp_path, monkeypatch
):
    monkeypatch.delenv("KAGGLE_KEY")
    source = f"del __builtins__.exit; api.download({str(tmp_path)!r}, {NAME!r})"
    assert "found no credentials" in in_python(source)


def test_an_expired_token_is_called_so(kaggle, tmp_path, monkeypatch):
    monkeypatch.delenv("KAGGLE_KEY")
    monkeypatch.setenv("KAGGLE_API_TOKEN", "made-up-token")
    errors = primetime("download", tmp_path / "data", NAME, ok=False).stderr
    assert "KAGGLE_API_TOKEN has expired" in errors
    assert "made-up-token" not in errors


def test_an_expired_login_is_called_so(kaggle, tmp_path, monkeypatch):
    monkeypatch.delenv("KAGGLE_KEY")
    (tmp_path / "home/.kaggle").mkdir(exist_ok=True)
    (tmp_path / "home/.kaggle/credentials.json").write_text('{"refresh_token": "made-up"}')
    assert "login has expired" in primetime("download", tmp_path / "data", NAME, ok=False).stderr


@pytest.mark.parametrize(
    ("silent", "said"),
    [
        ("IntrospectToken", "did not answer in 1 s. Check the connection"),
        ("upload", "nothing was submitted"),
        ("CreateSubmission", "may have arrived"),
        ("ListSubmissions", "None"),
    ],
)
@pytest.mark.slow
def test_a_silent_server_is_given_up_on(kaggle, tmp_path, monkeypatch, silent, said):
    kaggle.silent = silent
    if silent == "IntrospectToken":
        monkeypatch.setenv("KAGGLE_API_TOKEN", "made-up-token")
    (file := tmp_path / "submission.csv").write_text("a")
    source = "from primetime.submissions import kaggle as site; site._SILENT_SECONDS = 1; "
    source += f"print(site.upload(site.connect(), {NAME!r}, {str(file)!r}, 'words'))"
    assert said in in_python(source)
