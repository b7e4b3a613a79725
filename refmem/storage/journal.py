"""A file of JSON lines that only grows, has one writer, and survives a crash at any moment."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from refmem.errors import RefmemError
from refmem.storage.files import explained, write_atomically

Record = dict[str, Any]


def claim(path: Path) -> FileLock:
    """Become the only writer. The system frees the lock when its process dies, however it dies."""
    with explained("open", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{path}.lock", thread_local=False)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise RefmemError(
                f"The session in {path} is open in another agent. Close that agent or restart its "
                "kernel, or give this one another folder or scope."
            ) from None
    return lock


def read(path: Path, version: int) -> list[Record]:
    """Every whole record. The first holds the format. A half-written last one is set aside."""
    with explained("read", path):
        whole, newline, torn = path.read_bytes().rpartition(b"\n")
        records = [_parse(line, n, path) for n, line in enumerate(whole.split(b"\n"), 1)]
        if records[0].get("format") != version:
            raise RefmemError(
                f"{path} is in format {records[0].get('format')!r}, and this refmem reads format "
                f"{version}. Upgrade refmem."
            )
        if torn:
            write_atomically(path.with_name(f"set-aside-{uuid.uuid4().hex[:8]}"), torn)
            os.truncate(path, len(whole + newline))
    return records


def append(path: Path, record: Record) -> None:
    """Return only when the record is on the disk. If that fails, leave no part of it."""
    data = line(record)
    with explained("write", path), path.open("r+b", buffering=0) as file:
        end = file.seek(0, os.SEEK_END)
        try:
            while data:
                data = data[file.write(data) :]
            os.fsync(file.fileno())
        except BaseException:
            file.truncate(end)
            raise


def line(record: Record) -> bytes:
    try:
        return json.dumps(record).encode() + b"\n"
    except (TypeError, ValueError) as error:
        raise RefmemError(f"This cannot be saved: {error}. Use only JSON values.") from None


def _parse(line: bytes, number: int, path: Path) -> Record:
    try:
        if isinstance(record := json.loads(line), dict):
            return record
    except ValueError:
        pass
    raise RefmemError(f"Line {number} of {path} is damaged. Mend it, or move the folder away.")
