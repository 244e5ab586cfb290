"""Download from Kaggle and upload to it, through its own package and that package's credentials."""

import filecmp
import io
import re
import shutil
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from primetime.competition.task import HOME
from primetime.runtime import progress
from primetime.runtime.errors import PrimetimeError
from primetime.runtime.files import read_record, write_record

_NOTE = "kaggle.json"
_POLLS, _POLL_SECONDS = 20, 3
_SILENT_SECONDS = 60
_TRY_AGAIN = "Check the connection, and try again."
_STATUS = {
    401: "Kaggle did not accept your credentials, which may have expired. "
    "Make new ones at kaggle.com/settings.",
    403: "Accept the rules at kaggle.com/competitions/{name}/rules, and check the name.",
    404: "Check the name: it is the last part of the competition's address.",
    429: "Kaggle asks for a pause. Try again in a few minutes.",
}


def competition_name(folder: Path, given: str | None) -> str:
    """Return the competition's name, from a name, an address or the download in `folder`."""
    if given is None:
        if not (note := folder / HOME / _NOTE).exists():
            raise PrimetimeError("Name the Kaggle competition with --competition.")
        given = str(read_record(note)["competition"])
    found = re.fullmatch(
        r"(?:.*kaggle\.com/(?:c|competitions)/)?([\w-]+)(?:[/?#].*)?", given.strip()
    )
    if not found or ("/" in given and "kaggle.com" not in given):
        raise PrimetimeError(
            f'The competition is "{given}". Expected its address on Kaggle, or the last part of it.'
        )
    return found[1]


def connect() -> Any:
    """Return Kaggle's client, signed in with the credentials that its package finds."""
    printed = io.StringIO()
    try:
        # The import signs in too, so it needs the time limit as well.
        with redirect_stdout(printed), _time_limit():
            from kaggle import KaggleApi

            client = KaggleApi()
            client.authenticate()
    except ImportError:
        raise PrimetimeError(
            "This needs Kaggle's package. Run `pip install \".[kaggle]\"` in Primetime's folder."
        ) from None
    except (SystemExit, NameError) as error:
        # The package gives up by calling `exit`, a name that IPython takes away.
        if isinstance(error, NameError) and error.name != "exit":
            raise
        raise _not_signed_in(printed.getvalue()) from None
    except OSError as error:
        raise _refusal(error, "") from None
    return client


def download(client: Any, name: str, folder: Path) -> list[Path]:
    """Unpack the competition's files into `folder`. A file of other content is never replaced."""
    scratch = folder / HOME / "cache" / "download"
    with _answered(name), progress.step(f"Downloading {name}"):
        client.competition_download_files(name, path=str(scratch), quiet=True)
    shutil.rmtree(scratch / "files", ignore_errors=True)
    try:
        with zipfile.ZipFile(scratch / f"{name}.zip") as archive:
            archive.extractall(scratch / "files")
    except (zipfile.BadZipFile, FileNotFoundError):
        shutil.rmtree(scratch)
        raise PrimetimeError(f"The download of {name} is no whole zip file. Try again.") from None
    found = (file.relative_to(scratch / "files") for file in (scratch / "files").rglob("*"))
    # Hidden files are not data, and must not reach .primetime.
    visible = (file for file in found if not any(part.startswith(".") for part in file.parts))
    files = {folder / file: scratch / "files" / file for file in sorted(visible)}
    files = {place: file for place, file in files.items() if file.is_file()}
    for place, file in files.items():
        if place.exists() and not filecmp.cmp(place, file, shallow=False):
            raise PrimetimeError(
                f"{place} differs from Kaggle's, and is kept. Move it away, or use a new folder."
            )
    for place, file in files.items():
        if not place.exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            file.replace(place)
    shutil.rmtree(scratch)
    write_record(folder / HOME / _NOTE, {"competition": name}, durable=True)
    return list(files)


def upload(client: Any, name: str, file: Path, message: str) -> float | None:
    """Submit the file. Return its public score, if Kaggle gives one within a minute."""
    unsure = "The file may have arrived: see your submissions on Kaggle before you send it again."
    with _answered(name, unsure), progress.step(f"Uploading to {name}"):
        answer = client.competition_submit(str(file), message, name, quiet=True)
    if answer.message == client.COMPETITION_SUBMIT_UPLOAD_FAILED_MESSAGE:
        raise PrimetimeError(f"The upload to {name} failed, and nothing was submitted. Try again.")
    for _ in range(_POLLS):
        try:
            with _time_limit():
                listed = client.competition_submissions(name) or []
        except OSError:
            return None  # It is submitted, and an error would invite a second submission.
        for entry in (entry for entry in listed if entry.ref == answer.ref):
            if entry.status.name == "ERROR":
                raise PrimetimeError(f"Kaggle could not score the file: {entry.error_description}")
            if entry.status.name == "COMPLETE":
                return float(entry.public_score) if entry.public_score else None
        time.sleep(_POLL_SECONDS)
    return None


def _not_signed_in(printed: str) -> PrimetimeError:
    """Return the error for a failed sign-in.

    The package exits alike for missing and expired ones.
    """
    from kagglesdk.kaggle_env import get_access_token_from_env

    token, source = get_access_token_from_env()
    if token:
        place = "~/.kaggle/access_token" if source == "access_token" else source
        return PrimetimeError(
            f"The Kaggle token in {place} has expired, or is not valid. "
            "Replace it with a new one from kaggle.com/settings."
        )
    if "Invalid credentials" in printed:
        return PrimetimeError("Your Kaggle login has expired. Run `kaggle auth login` again.")
    return PrimetimeError(
        "Kaggle's package found no credentials. Run `kaggle auth login`, or set "
        "KAGGLE_API_TOKEN to a token from kaggle.com/settings."
    )


@contextmanager
def _time_limit() -> Iterator[None]:
    """End any request that hears nothing for too long. A slow transfer that moves is not ended.

    The package has no setting for this, and its requests ignore the sockets' default time-out.
    """
    from unittest.mock import patch

    from requests.adapters import HTTPAdapter

    send = HTTPAdapter.send

    def limited(adapter: Any, request: Any, **options: Any) -> Any:
        # An upload would otherwise sit through the same silence ten more times.
        adapter.max_retries = adapter.max_retries.new(read=False)
        return send(adapter, request, **options | {"timeout": _SILENT_SECONDS})

    with patch.object(HTTPAdapter, "send", limited):
        yield


@contextmanager
def _answered(name: str, after_silence: str = _TRY_AGAIN) -> Iterator[None]:
    from requests import RequestException

    try:
        with redirect_stdout(io.StringIO()), _time_limit():
            yield
    except (RequestException, ValueError) as error:
        raise _refusal(error, name, after_silence) from None


def _refusal(error: Exception, name: str, after_silence: str = _TRY_AGAIN) -> PrimetimeError:
    """Return the error for a failed call, with only Kaggle's own message.

    The exception's text may hold a signed address, so it is not passed on.
    """
    from requests import ReadTimeout

    if isinstance(error, ReadTimeout):
        return PrimetimeError(f"Kaggle did not answer in {_SILENT_SECONDS} s. {after_silence}")
    if (response := getattr(error, "response", None)) is None:
        return PrimetimeError(f"Kaggle could not be reached. {_TRY_AGAIN}")
    said = re.search(r'"message":\s*"([^"]*)"', response.text)
    advice = _STATUS.get(response.status_code, "").format(name=name)
    words = f"Kaggle answered {response.status_code}: {said[1] if said else response.reason}"
    return PrimetimeError(f"{words.rstrip('.')}. {advice}".strip())
