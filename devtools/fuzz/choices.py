"""Bytes read as a series of choices, so that most inputs get past the first syntax error."""

from collections.abc import Sequence
from typing import TypeVar

from admission.values import Json

T = TypeVar("T")

TEXTS = (
    "", "a", "b", "name", " ", "*", "a?*", "é😀", "\0", "\n", "0", "-1", "1.5", "1e400", "9" * 400, "nan",
    "inf", "²", "true", "null", "500m", "2Gi", "1e1000", "1h30m", "-2562047h", "0s",
    "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59Z", "2024-02-29T12:00:00Z", "2006-01-02",
    "Europe/Oslo", "../x", "+25:00", "1.2.3-rc.1", ">=1.0.0", "10.0.0.1", "::ffff:1.2.3.4", "10.0.0.0/8",
    "https://a:1/b?c=%zz", "//[", "(a)|(b)", "(", r"\C", "[a-z]{3}", "$1", r"\2", "%s %d", "%.3f", "%e%x",
    "YQ==", "/w==", '{"a":[1]}', '"\\ud800"', "a: &x [*x]", "nginx:1", "{{ a }}", "0 * * * *", "/a/0",
)  # fmt: skip
NUMBERS = (0, 1, -1, 2, 3, 64, 10**6, 2**31, 2**63 - 1, -(2**63), 0.5, -0.0, 1e19, 1e308, -1e308, 5e-324)


class Choices:
    """Once the bytes run out, each choice is the first, which must therefore end any recursion."""

    def __init__(self, data: bytes) -> None:
        self._bytes = iter(data)

    def below(self, count: int) -> int:
        number = next(self._bytes, 0)
        return (number if count <= 256 else number * 256 + next(self._bytes, 0)) % count

    def one_of(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def rarely(self) -> bool:
        return self.below(8) == 7

    def raw(self) -> bytes:
        return bytes(self.below(256) for _ in range(self.below(8)))

    def text(self, words: Sequence[str] = TEXTS) -> str:
        return self.damaged(self.one_of(words))

    def joined(self, words: Sequence[str]) -> str:
        return self.damaged("".join(self.one_of(words) for _ in range(1 + self.below(6))))

    def damaged(self, text: str) -> str:
        """Usually the text itself."""
        return self.spliced(text.encode()).decode(errors="ignore") if self.rarely() else text

    def spliced(self, data: bytes) -> bytes:
        start = self.below(len(data) + 1)
        return data[:start] + self.raw() + data[start + self.below(4) :]

    def json(self, depth: int = 2, words: Sequence[str] = TEXTS, keys: Sequence[str] = TEXTS[:8]) -> Json:
        match self.below(6 if depth else 4):
            case 0 | 1:
                return self.text(words)
            case 2:
                return self.one_of(NUMBERS)
            case 3:
                return self.one_of((None, True, False))
            case 4:
                return [self.json(depth - 1, words, keys) for _ in range(self.below(4))]
        return {self.text(keys): self.json(depth - 1, words, keys) for _ in range(self.below(4))}

    def changed(self, value: Json) -> Json:
        """A copy in which one part, at any depth, is something else."""
        if type(value) not in (dict, list) or not value or self.rarely():
            return self.json()
        key = self.one_of(list(value) if type(value) is dict else range(len(value)))
        copy = value.copy()
        copy[key] = self.changed(value[key])
        return copy
