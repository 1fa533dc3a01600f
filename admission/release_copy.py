"""The live release on local disk. The relay writes it; webhook workers follow it, and need no database."""

import os
from pathlib import Path

import orjson

from admission.documents.document import Document
from admission.linking import compile_release
from admission.release import Release
from admission.values import JsonObject

FORMAT = 1

Stamp = tuple[int, int, int] | None


class BadCopy(ValueError):
    """The file holds no release that this version can read."""


def encode_copy(number: int, documents: list[JsonObject]) -> bytes:
    return orjson.dumps({"format": FORMAT, "number": number, "documents": documents})


def write_copy(path: Path, number: int, documents: list[JsonObject]) -> None:
    replace_file(path, encode_copy(number, documents))


def replace_file(path: Path, content: bytes, mode: int = 0o600) -> None:
    """A reader, or a start after a power cut, finds the whole old content or the whole new one."""
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    unfinished.touch(mode)
    with unfinished.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)


def stamp(path: Path) -> Stamp:
    """Changes whenever the file does. None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def decode_copy(copy: bytes) -> tuple[int, list[JsonObject]]:
    """The number and the documents. Raises BadCopy."""
    try:
        content = orjson.loads(copy)
    except orjson.JSONDecodeError as error:
        raise BadCopy(f"it is not JSON: {error}") from None
    match content:
        case {"format": version, "number": int(number), "documents": list(bodies)} if (
            version == FORMAT and number >= 0 and all(type(body) is dict for body in bodies)
        ):
            return number, bodies
    raise BadCopy(f"it is not a release copy of format {FORMAT}")


def compile_copy(copy: bytes, previous: Release | None = None) -> Release:
    """Raises BadCopy or Invalid."""
    number, bodies = decode_copy(copy)
    return compile_release(map(Document, bodies), number, previous=previous)
