"""Authors' regular expressions: Go's dialect, in linear time."""

from functools import lru_cache
from typing import Any, TypeAlias

import re2

Regex: TypeAlias = Any


@lru_cache(maxsize=2048)
def compile_regex(pattern: str) -> Regex:
    """Raises ValueError, with RE2's reason, for a pattern that Go would refuse."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if type(error.args[0]) is bytes else error.args[0]
        raise ValueError(f"the regular expression {pattern!r} is invalid: {reason}") from None
