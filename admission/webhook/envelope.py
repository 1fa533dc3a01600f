"""Find a review's uid and version in a body too large or too deep to parse, in constant memory."""

import re
from collections.abc import Iterable
from contextlib import suppress

import orjson

_KEY = re.compile(rb'"(apiVersion|request|uid)"\s*:\s*("[^"]{0,256}")?')
_OVERLAP = 4096
# JSON allows no raw control character, so these can stand in for the two escapes that hide a string's end.
_ESCAPES = ((b"\\\\", b"\x01"), (b'\\"', b"\x02"))


class Envelope:
    """Objects and users have a `uid` too, so the nesting is followed up to each candidate."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self.uid: str | None = None
        self.api_version: str | None = None
        self._depth = 0
        self._in_string = False
        self._past_request = False
        rest = b""
        # Read to the end even when all is found: a client that is still sending would miss the reply.
        for chunk in chunks:
            if self.uid is None or self.api_version is None:
                rest = self._scan(rest + chunk, _OVERLAP)
        self._scan(rest, 0)

    def _scan(self, text: bytes, keep: int) -> bytes:
        """Gives back the last `keep` bytes, where a key may be cut in two."""
        for escape, stand_in in _ESCAPES:
            text = text.replace(escape, stand_in)
        position, end = 0, max(0, len(text) - keep)
        for found in _KEY.finditer(text):
            if found.start() >= end:
                break
            self._pass(text[position : found.start()])
            position = found.start()
            if not self._in_string:
                self._note(found[1], found[2])
        self._pass(text[position:end])
        return text[end:]

    def _pass(self, text: bytes) -> None:
        pieces = text.split(b'"')
        bare = b"".join(pieces[self._in_string :: 2])
        self._depth += bare.count(b"{") + bare.count(b"[") - bare.count(b"}") - bare.count(b"]")
        self._in_string ^= len(pieces) % 2 == 0

    def _note(self, key: bytes, quoted: bytes | None) -> None:
        if (self._depth, key) == (1, b"request"):
            self._past_request = True
        elif (self._depth, key) == (1, b"apiVersion"):
            self.api_version = _unquoted(quoted)
        elif (self._depth, key) == (2, b"uid") and self._past_request and self.uid is None:
            self.uid = _unquoted(quoted)


def _unquoted(quoted: bytes | None) -> str | None:
    if quoted is not None:
        for escape, stand_in in _ESCAPES:
            quoted = quoted.replace(stand_in, escape)
        with suppress(orjson.JSONDecodeError):
            return str(orjson.loads(quoted))
    return None
