"""Tell a credential by its name or its form, where the kind of object does not say that it is one."""

import re

from admission.base.caching import cache_short

_WORDS = r"passw(?:or)?d|passphrase|(?:api|app|access|secret|private|license|signing|encryption)[-_.]?key"

_VARIABLE = re.compile(
    rf"{_WORDS}|secret|credential|token(?!s|iz)"
    r"|(?:(?<!by)(?<!com)pass|pwd|authorization|(?:^|[-_.])(?:pw|key|auth|dsn|salt|cookie|creds?))[-_.0-9]*+$"
)
_ABOUT_ONE = re.compile(
    r"(?:file|path|[-_.]dir|name|namespace|ref|[-_.]ur[il]|endpoint|[-_.]ttl|timeout|enabled|length|type)$"
)
_FIELD = re.compile(rf"(?:{_WORDS}|token|client[-_.]?secret|authorization)$")
_OPTION = re.compile(rf"--?[\w.-]*(?:{_WORDS}|token|secret|[-_.]pass|requirepass)")

# Each run is bounded or ends where the next try would begin, so a search takes linear time.
_URL_WITH_ONE = re.compile(
    r"://(?:[^\s/:@]*+:(?:[^\s/@]++|(?![0-9]+/)[^\s@]{1,128}+)|[^\s/:@]{20,}+)@|:[^\s:@]++@tcp\("
)
_SETTING_OF_ONE = re.compile(
    rf"(?:{_WORDS}|pwd|secret|token|authorization|[-_.]pass)"
    r"""\\?["']?[ \t]{0,8}+(?:=|:(?=[\s"'\\]))[ \t]{0,8}+\\?+["']?+(?!true|false|null)[^\s"'{\[$&;]"""
    r"|--(?:password|token|api-key) [^\s$-]|private key-----"
)
_HINT = re.compile("pass|pwd|secret|token|key|authoriz")


@cache_short(maxsize=4096)
def is_variable_for_one(name: str) -> bool:
    """`DB_PASSWORD` is, and `DB_PASSWORD_FILE` is not. It serves for headers and parameters too."""
    name = name.lower()
    return bool(_VARIABLE.search(name)) and not _ABOUT_ONE.search(name)


@cache_short(maxsize=4096)
def is_field_for_one(key: str) -> bool:
    """Narrower than for a variable: in an API, a `secret` or a `key` nearly always refers to one."""
    return bool(_FIELD.search(key.lower()))


def is_option_for_one(argument: str) -> bool:
    """Whether the next argument of a command is one, as after `--password`."""
    return len(argument) < 64 and bool(_OPTION.fullmatch(argument.lower()))


def holds_one(text: str) -> bool:
    """A URL with a password, a setting such as `password=...`, or a private key."""
    if "@" in text and _URL_WITH_ONE.search(text):
        return True
    if "=" not in text and " " not in text and '"' not in text:
        return False
    text = text.lower()
    return bool(_HINT.search(text) and _SETTING_OF_ONE.search(text))
