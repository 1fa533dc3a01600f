"""Messages are worded for the command line, where a flag is the fix. On a page, the fix is to ask someone.

Only Gatehouse's own phrases are replaced: a policy's message may well speak of a container's flags.
"""

import re

from django import template

register = template.Library()

_ASK = "ask whoever runs Gatehouse to"
_FIXES = {
    r"(?:give|allow it with|the server needs|start Gatehouse with) --allow-(?:host|secret) ([^\s;,]+)": (
        rf"{_ASK} allow \1"
    ),
    r"allow (it|its hosts) with --allow-host": rf"{_ASK} allow \1",
    "its host needs --allow-host": f"{_ASK} allow its host",
    "(?:give|start the workers with) --kubeconfig or --in-cluster": f"{_ASK} connect it to a cluster",
    "see --include-namespace and --exclude-namespace": f"{_ASK} include those namespaces",
    "give --exclude-namespace": f"{_ASK} exclude",
    "an administrator can give --exception-namespace": f"{_ASK} accept exceptions from there",
    "an --exception-namespace": "a namespace that is set aside for exceptions",
    "give --own-namespace": f"{_ASK} name the namespace that it runs in",
    "give (?:a )?--webhook-url (?:that it can reach, )?or --webhook-service": (
        f"{_ASK} give it an address that the apiserver can reach"
    ),
    r"(?:give|stop Gatehouse there and start it here with) --move-from \S+": f"{_ASK} move it here",
    "give --ttl-kind": f"{_ASK} let that label delete the kind",
    "give --adopt-kyverno to": f"{_ASK} have it",
    r"at the cut-over, with --adopt-\w+": "at the cut-over, if Gatehouse is then set to adopt",
    "the file of --registry-config": "Gatehouse's file of registry logins",
    "as trustedRoot or with --trust-root": f"as trustedRoot, or {_ASK} trust it",
}


@register.filter
def without_flags(message: object) -> str:
    text = "" if message is None else str(message)
    if "--" in text:
        for phrase, fix in _FIXES.items():
            text = re.sub(phrase, fix, text)
    return text
