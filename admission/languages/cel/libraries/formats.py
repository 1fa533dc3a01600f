"""Kubernetes' named formats. Complaints are worded as the apiserver's, since policies pass them on."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import partial

from admission.languages.cel.libraries.urls import url_problem
from admission.languages.cel.library import Library
from admission.languages.cel.objects import ABSENT, Opaque, Optional

library = Library()

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_NAME = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]"
_ENDS = "must start and end with an alphanumeric character"
_UUID = re.compile(r"[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}", re.IGNORECASE | re.ASCII)
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}(?:==|[A-Za-z0-9+/]=|[A-Za-z0-9+/]{2})")
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_TIME = re.compile(r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:.\d+)?(?:z|[+-]\d\d:\d\d)", re.ASCII)


@dataclass(frozen=True, slots=True)
class Format(Opaque):
    complaints: Callable[[str], list[str]]

    type_name = "kubernetes.NamedFormat"


def _shaped(limit: int, pattern: str, rule: str, examples: tuple[str, ...], text: str) -> list[str]:
    found = [f"must be no more than {limit} characters"] if len(text.encode()) > limit else []
    if not re.fullmatch(pattern, text):
        listed = " or ".join(f"'{example}', " for example in examples)
        found.append(f"{rule} (e.g. {listed}regex used for validation is '{pattern}')")
    return found


_any_label = partial(
    _shaped, 63, _LABEL,
    f"a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and {_ENDS}",
    ("my-name", "123-abc"),
)  # fmt: skip
_subdomain = partial(
    _shaped, 253, rf"{_LABEL}(\.{_LABEL})*",
    f"a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', "
    f"and {_ENDS}",
    ("example.com",),
)  # fmt: skip
_dns1035_label = partial(
    _shaped, 63, "[a-z]([-a-z0-9]*[a-z0-9])?",
    "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an alphabetic "
    "character, and end with an alphanumeric character",
    ("my-name", "abc-123"),
)  # fmt: skip
_label_value = partial(
    _shaped, 63, f"({_NAME})?",
    "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', "
    f"and {_ENDS}",
    ("MyValue", "my_value", "12345"),
)  # fmt: skip
_name_part = partial(
    _shaped, 63, _NAME,
    f"must consist of alphanumeric characters, '-', '_' or '.', and {_ENDS}",
    ("MyName", "my.name", "123-abc"),
)  # fmt: skip


def _dns1123_label(text: str) -> list[str]:
    found = _any_label(text)
    if "." in text and re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", text):
        found[-1] = "must not contain dots"
    return found


def _qualified_name(text: str) -> list[str]:
    prefix, slash, name = text.rpartition("/")
    if "/" in prefix:
        rule = _name_part("/")[0]
        return [
            f"a qualified name {rule} with an optional DNS subdomain prefix and '/' "
            "(e.g. 'example.com/MyName')"
        ]
    of_prefix = [] if not slash else _subdomain(prefix) if prefix else ["must be non-empty"]
    of_name = ([] if name else ["must be non-empty"]) + _name_part(name)
    return [f"prefix part {each}" for each in of_prefix] + [f"name part {each}" for each in of_name]


def _as_prefix(complaints: Callable[[str], list[str]], text: str) -> list[str]:
    """A generated suffix will follow, so a dash may end it. Kubernetes masks the character before it too."""
    return complaints(text[:-2] + "a" if len(text) > 1 and text.endswith("-") else text)


def _is_date(text: str) -> bool:
    try:
        return bool(_DATE.fullmatch(text) and date.fromisoformat(text))
    except ValueError:
        return False


def _is_datetime(text: str) -> bool:
    day, _, time = text.lower().partition("t")
    return _is_date(day) and bool(_TIME.fullmatch(time))


_FORMATS = {
    "dns1123Label": Format(_dns1123_label),
    "dns1123Subdomain": Format(_subdomain),
    "dns1035Label": Format(_dns1035_label),
    "dns1123LabelPrefix": Format(partial(_as_prefix, _dns1123_label)),
    "dns1123SubdomainPrefix": Format(partial(_as_prefix, _subdomain)),
    "dns1035LabelPrefix": Format(partial(_as_prefix, _dns1035_label)),
    "qualifiedName": Format(_qualified_name),
    "labelValue": Format(_label_value),
    "uri": Format(lambda text: [problem] if (problem := url_problem(text)) else []),
    "uuid": Format(lambda text: [] if _UUID.fullmatch(text) else ["does not match the UUID format"]),
    "byte": Format(lambda text: [] if _BASE64.fullmatch(text) else ["invalid base64"]),
    "date": Format(lambda text: [] if _is_date(text) else ["invalid date"]),
    "datetime": Format(lambda text: [] if _is_datetime(text) else ["invalid datetime"]),
}

for _name in _FORMATS:
    library.function(f"format.{_name}", returns=Format, pure=True)(partial(_FORMATS.get, _name))
library.function("format.named", str, returns=Optional, pure=True)(
    lambda name: Optional(_FORMATS.get(name, ABSENT))
)


@library.method("validate", Format, str, returns=Optional)
def validate(named: Format, text: str) -> Optional:
    return Optional(named.complaints(text) or ABSENT)
