"""Messages are worded for the command line, where a flag is the fix. On a page, the fix is to ask someone."""

import re

from django import template

register = template.Library()

_ASK = "ask whoever runs Gatehouse to"
_FIXES = {
    r"(?:give|allow (?:it|its hosts) with|the server needs) --allow-(?:host|secret)( [^\s;,]+)?": (
        lambda found: f"{_ASK} allow{found[1] or ' it'}"
    ),
    "give --kubeconfig or --in-cluster": lambda _: f"{_ASK} connect it to a cluster",
    "see --include-namespace and --exclude-namespace": lambda _: f"{_ASK} include those namespaces",
    "its host needs --allow-host": lambda _: f"{_ASK} allow its host",
}


@register.filter
def without_flags(message: object) -> str:
    text = str(message)
    for flag, fix in _FIXES.items():
        text = re.sub(flag, fix, text)
    return text
