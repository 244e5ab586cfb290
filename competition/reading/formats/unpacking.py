"""Tell a file's format from its first bytes, and unpack and decode it into a plain copy."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from backports import zstd

from primetime.competition.reading.tables import CUT_OFF, LONGEST_LINE
from primetime.competition.spec import SPEC_FILE
from primetime.runtime.errors import PrimetimeError

_STREAMS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY|\x17rE)": lambda file: io.BufferedReader(_Streams(file, bz2.BZ2Decompressor)),
    b"\xfd7zXZ": lambda file: io.BufferedReader(_Streams(file, lzma.LZMADecompressor)),
    rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18": lambda file: io.BufferedReader(
        _Streams(file, zstd.ZstdDecompressor)
    ),
}
_ZIP, _TAR, _OLD_EXCEL = b"PK[\x03\x05][\x04\x06]", b"(?s).{257}ustar[\0 ]", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}
_DAMAGED = (
    EOFError,
    zlib.error,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
    tarfile.TarError,
)
_CHUNK = 1 << 20


class _Streams(io.RawIOBase):
    """The unpacked bytes of all the compressed streams in a file.

    The libraries' own `open` takes a damaged later stream for junk, and ends there without a word.
    """

    def __init__(self, file: BinaryIO, decompressor: Callable[[], Any]) -> None:
        self._file, self._new, self._stream = file, decompressor, decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        unpacked = b""
        while not unpacked:
            packed = b""
            if self._stream.eof:
                packed = self._stream.unused_data
                # Zeros may pad a stream.
                while not (packed := packed.lstrip(b"\0")):
                    if not (packed := self._file.read(_CHUNK)):
                        return 0
                self._stream = self._new()
            elif self._stream.needs_input and not (packed := self._file.read(1 << 16)):
                raise EOFError
            unpacked = self._stream.decompress(packed, len(buffer))
        buffer[: len(unpacked)] = unpacked
        return len(unpacked)


def first_bytes(path: Path, size: int = 512) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def is_workbook(path: Path) -> bool:
    start = first_bytes(path)
    if re.match(_ZIP, start) and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return not _WORKBOOK_PARTS.isdisjoint(archive.namelist())
    return start.startswith(_OLD_EXCEL)


def is_packed(start: bytes) -> bool:
    """Tell whether these are the first bytes of a compressed file or an archive."""
    return any(re.match(mark, start) for mark in (*_STREAMS, _ZIP, _TAR))


def unpack(name: str, path: Path, copy: Path, enough: Callable[[bytes], int | None]) -> Path:
    """Unpack a file into `copy`. Given its start, `enough` says after how many bytes to stop."""
    with opened(name, path) as packed, copy.open("wb") as out:
        out.write(start := packed.read(LONGEST_LINE))
        most = enough(start)
        while (most is None or out.tell() <= most) and (chunk := packed.read(_CHUNK)):
            out.write(chunk)
    return copy


def decode(path: Path, encoding: str, copy: Path, letters: int | None = None) -> Path:
    """Write a text file to `copy` in UTF-8, or only the lines that hold its first `letters`."""
    with (
        path.open(encoding=encoding, newline="") as text,
        copy.open("w", encoding="utf-8", newline="") as out,
    ):
        if letters is None:
            shutil.copyfileobj(text, out, _CHUNK)
        else:
            out.write(text.read(letters) + text.readline(LONGEST_LINE))
    return copy


def undecodable(name: str, path: Path, encoding: str) -> PrimetimeError:
    """Return the error that shows where a file is not text in this encoding."""
    decoder, line, shown = codecs.getincrementaldecoder(encoding)(), 1, first_bytes(path, 12)
    with path.open("rb") as file:
        try:
            for number, piece in enumerate(iter(lambda: file.readline(LONGEST_LINE), b""), 1):
                if "\0" in (text := decoder.decode(piece)) and number == 1:
                    break
                line += text.count("\n")
            else:
                if decoder.getstate()[0]:
                    return PrimetimeError(f"{name}, line {line} stops inside a letter. {CUT_OFF}")
        except UnicodeDecodeError as error:
            shown = error.object[error.start : error.start + 12]
        except UnicodeError:
            line = 1
    return not_text(f"{name}, line {line}", shown, encoding)


def not_text(place: str, shown: bytes, encoding: str) -> PrimetimeError:
    return PrimetimeError(
        f"{place}: the bytes {repr(shown)[1:]} are not text in {encoding}. Save the file as UTF-8, "
        f'or set encoding = "..." in {SPEC_FILE}, such as "big5", "cp1252" or "utf-16".'
    )


def holds(path: Path, *texts: bytes) -> list[bool]:
    """Tell for each short text whether the file has it."""
    found: set[bytes] = set()
    before = b""
    with path.open("rb") as file:
        while chunk := file.read(1 << 18):
            # Looking for one byte is ten times faster, and most files end the matter there.
            found |= {t for t in {*texts} - found if t[-1:] in chunk and t in before + chunk}
            before = chunk[-8:]
    return [text in found for text in texts]


@contextmanager
def opened(name: str, path: Path) -> Iterator[Any]:
    """Open a file for its bytes, which are unpacked as they are read."""
    try:
        with _opened(name, path) as file:
            yield file
    except (*_DAMAGED, OSError) as error:
        # bz2 reports damage as an OSError without a number. The disk's own faults have one.
        if getattr(error, "errno", None):
            raise
        raise PrimetimeError(
            f"{name} cannot be unpacked. It is damaged or cut off: download or save it again."
        ) from None


@contextmanager
def _opened(name: str, path: Path) -> Iterator[Any]:
    start = first_bytes(path)
    if re.match(_ZIP, start):
        with zipfile.ZipFile(path) as archive:
            member = _only(name, [m.filename for m in archive.infolist() if not m.is_dir()])
            try:
                file = archive.open(member)
            except RuntimeError as error:
                raise PrimetimeError(f"{name} cannot be unpacked: {error}. Unzip it.") from None
            with file:
                yield file
    elif re.match(_TAR, start):
        with tarfile.open(path) as tar:
            yield tar.extractfile(_only(name, [m.name for m in tar if m.isfile()]))
    else:
        way = next((way for mark, way in _STREAMS.items() if re.match(mark, start)), None)
        with path.open("rb") as raw, way(raw) if way else raw as stream:
            yield stream


def _only(name: str, members: list[str]) -> str:
    members = [member for member in members if not Path(member).name.startswith(".")]
    if len(members) != 1:
        raise PrimetimeError(
            f"{name} holds {len(members)} files. Unzip it, and name the ones to read."
        )
    return members[0]
