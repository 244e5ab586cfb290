"""Fingerprints of values and files."""

import json
import time
from pathlib import Path
from typing import Any

import xxhash

from primetime.runtime.files import atomic_file

# File systems stamp changes coarsely, so a file this fresh could change again unnoticed.
_SETTLED_SECONDS = 2


def digest(value: Any) -> str:
    """Return a fingerprint of any value that JSON can hold."""
    return digest_bytes(json.dumps(value, sort_keys=True).encode())


def digest_bytes(content: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(content)


def digest_file(path: Path) -> str:
    """Return a file's XXH3 fingerprint.

    It is as fast as reading, and detects accidents, not attacks.
    """
    found = xxhash.xxh3_64()
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(1 << 18):
            found.update(chunk)
    return found.hexdigest()


def remembered_digest(path: Path, memo: Path) -> str:
    """Return `digest_file`, cached in the folder `memo` while the file is provably unchanged."""
    stat = path.stat()
    stamp = [str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino]
    note = memo / digest(stamp)
    # The note ends in its own digest, since a damaged one would pass for changed data.
    known, _, check = (note.read_text("latin-1") if note.exists() else "").partition(" ")
    if check == digest(known):
        return known
    settled = time.time() - max(stat.st_mtime, stat.st_ctime) > _SETTLED_SECONDS
    found = digest_file(path)
    if settled:
        with atomic_file(note, durable=False) as draft:
            draft.write_text(f"{found} {digest(found)}", "ascii")
    return found
