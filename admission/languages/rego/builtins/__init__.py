"""OPA's built-in functions that depend on nothing but their arguments. Importing a file adds its own."""

from admission.languages.rego.builtins import (  # noqa: F401
    arithmetic,
    collections,
    encodings,
    formatting,
    globs,
    network,
    objects,
    regexes,
    strings,
    times,
    units,
)
from admission.languages.rego.builtins.registry import BUILTINS, Builtin, host_function

__all__ = ["BUILTINS", "DEPRECATED", "Builtin", "host_function", "why_absent"]

DEPRECATED = {
    "all": "'every'",
    "any": "'true in'",
    "net.cidr_overlap": "net.cidr_contains",
    "re_match": "regex.match",
    "set_diff": "'-'",
    **{f"cast_{kind}": f"is_{kind}" for kind in ("array", "boolean", "null", "object", "set", "string")},
}
"""Only v0 has these. Each comes with what v1 has in its place."""

_ABSENT = {
    ("http.send", "net.lookup_ip_addr", "providers."): "ask other hosts through external_data and a Provider",
    (
        "rand.",
        "uuid.rfc4122",
        "opa.runtime",
    ): "a verdict must be repeatable, so derive the value from the input",
    (
        *("crypto.x509.", "crypto.parse_private_keys", "graphql.", "io.jwt.", "json.match_schema"),
        *("json.verify_schema", "rego.", "strings.render_template", "uri.", "uuid.parse"),
    ): "do without it, or move the check to an external data Provider",
}


def why_absent(name: str) -> str:
    """For a built-in that OPA has and this package has not: what to do instead."""
    return next((fix for beginnings, fix in _ABSENT.items() if name.startswith(beginnings)), "")
