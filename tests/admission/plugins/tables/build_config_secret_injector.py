from admission.plugins.build_config_secret_injector import PREFIX
from admission.values import with_value
from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.openshift import Broken, build, right
from tests.admission.plugins.world import World, updating

URL = "https://git.example.com/team/app.git"
LIST = [right("list", "secrets")]
PLAIN = build(source={"git": {"uri": URL}})
FLUX = {"group": "x.io", "resource": "repos", "urlField": "spec.url", "secretField": "spec.secretRef.name"}
REPO = manifest("x.io/v1", "Repo", {"url": URL})


def secret(pattern, name="login", kind="Opaque", key=PREFIX + "1"):
    return manifest("v1", "Secret", name=name, annotations={key: pattern}) | {"type": kind}


def row(*secrets, url=URL, chosen=None):
    before = build(source={"git": {"uri": url}})
    after = chosen and with_value(before, ("spec", "source", "sourceSecret", "name"), chosen)
    return Example(before, becomes=after, cluster=World(*secrets, grants=LIST))


PATTERNS = [  # pattern, URL, whether it matches
    (URL, URL, True),
    ("*://*/*", "git://host/repo", True),
    ("*://*/*", "ftp://host/repo", False),
    ("*://*/*", "git@host:repo", False),
    ("*://*/*", "http://host/repo", True),
    ("*://*/*", "ssh://host/repo", True),
    ("ftp://*/*", "ftp://host/repo", False),
    ("http://*/*", URL, False),
    ("https://*.example.com/*", URL, True),
    ("https://*.example.com/*", "https://example.com/app", True),
    ("https://*.example.com/*", "https://badexample.com/app", False),
    ("https://*.example.com/*", "https://git.example.com@other.test/app", False),
    ("https://*.example.com/*", "https://other.test?.example.com/app", False),
    ("https://host/*", "https://host:8443/app", False),
    ("https://host:8443/*", "https://me@host:8443/app", True),
    ("https://*/*.git", URL, True),
    ("https://*/other/*", URL, False),
    ("https://git.example.com", URL, False),
    ("https://git.*.com/*", URL, False),
]
ANY = secret("*://*/*")
BY_TYPE = [secret("*://*/*", name, f"kubernetes.io/{name}-auth") for name in ("basic", "ssh")]
EXAMPLES = {
    **{
        f"{p} on {url}": row(secret(p), url=url, chosen="login" if fits else None)
        for p, url, fits in PATTERNS
    },
    "the longest wins": row(ANY, secret("https://*/team/*", "team"), chosen="team"),
    "then the first name": row(ANY, secret("*://*/*", "first"), chosen="first"),
    "another annotation": row(secret("*://*/*", key="note")),
    "no basic-auth for ssh": row(*BY_TYPE, url="ssh://git@host/app", chosen="ssh"),
    "no ssh-auth for https": row(BY_TYPE[1]),
    "basic-auth for https": row(*BY_TYPE, chosen="basic"),
    "a bad pattern beside a good one": row(ANY, secret("https://git.*.com/team/*", "bad"), chosen="login"),
    "a Build": Example(PLAIN | {"kind": "Build"}, cluster=World(ANY, grants=LIST)),
    "it names one": Example(build(source={"git": {"uri": URL}, "sourceSecret": {"name": "own"}})),
    "no Git source": Example(build()),
    "an update": Example(PLAIN, request=updating(PLAIN), cluster=World(ANY, grants=LIST)),
    "you may not list": Example(PLAIN, cluster=World(ANY)),
    "Gatehouse cannot list secrets": Example(PLAIN, cluster=Broken("secrets", grants=LIST)),
    "another kind": Example(
        REPO,
        {"resources": [FLUX]},
        becomes=with_value(REPO, ("spec", "secretRef", "name"), "login"),
        cluster=World(ANY, grants=LIST),
    ),
}
