from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from admission.cluster.connection import Connection
from admission.cluster.live import open_cluster
from devtools.process import Process, free_port, is_listening
from tests.admission.images.authority import Authority
from tests.admission.images.support import FORMS, Cosign, Registry, tag_of
from tests.support.loopback import serving


@pytest.fixture(scope="session")
def registry(installed, tmp_path_factory):
    port = free_port()
    command = [installed("crane"), "registry", "serve", "--address", f"127.0.0.1:{port}"]
    with Process(command, tmp_path_factory.mktemp("registry") / "log") as process:
        process.wait_ready(lambda: is_listening(port))
        served = Registry(port)
        with served.http:
            yield served


@pytest.fixture(scope="session")
def authority():
    return Authority()


@pytest.fixture(scope="session")
def cosign(installed, offline, registry, authority, tmp_path_factory):
    return Cosign(installed("cosign"), registry, tmp_path_factory.mktemp("cosign"), authority)


@pytest.fixture(scope="session")
def shop(registry, cosign):
    """In the repositories `bundle` and `tag`, each signed in that form by cosign with the key `alice`:

    `signed`, with the annotation env=prod and a scan; `unsigned`; and `copied`, which has the former's
    signature and scan as its own.
    """
    digests = {}
    for form in FORMS:
        images = {tag: registry.image(form, tag) for tag in ("signed", "unsigned", "copied")}
        cosign.sign(form, images["signed"], form, flags="-a env=prod")
        cosign.attest(form, images["signed"], form, {"critical": 2})
        for suffix in (".sig", ".att") if form == "tag" else ("",):
            stolen = registry.get(form, tag_of(images["signed"], suffix))
            registry.put(form, tag_of(images["copied"], suffix), stolen)
        digests |= {f"{form}:{tag}": image["digest"] for tag, image in images.items()}
    return SimpleNamespace(
        key=cosign.public("alice"),
        digests=digests,
        image=lambda name: f"{registry.host}/{name}",
        pinned=lambda name: f"{registry.host}/{name}@{digests[name]}",
    )


@pytest.fixture
def gate(registry, shop):
    """`gate(intercept)` passes on each call for which `intercept(call)` gives nothing to reply with."""

    def start(intercept=lambda call: None, **options):
        def respond(call):
            if own := intercept(call):
                status, body, headers = own
                return call.reply(status, body, **headers)
            reply = registry.http.request(call.command, f"http://{registry.host}{call.path}")
            kept = {name: reply.headers[name] for name in ("docker-content-digest",) if name in reply.headers}
            return call.reply(reply.status_code, reply.content, **kept)

        return stack.enter_context(serving(respond, **options))

    with ExitStack() as stack:
        yield start


@pytest.fixture
def connect(cosign):
    """`connect(**fields)` is a cluster with an empty cache, that may call loopback."""
    usual = {"allowed_hosts": ("127.0.0.1",), "trust_root": cosign.trust_root}
    with ExitStack() as stack:
        yield lambda **fields: stack.enter_context(closing(open_cluster(Connection(**usual | fields))))


@pytest.fixture
def cluster(connect):
    return connect()
