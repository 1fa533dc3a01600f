"""Guarantee 14, with the apiserver calling a Service over HTTP/1.1, as it does in production."""

import ssl

import httpx
import pytest

from devtools.process import free_port
from tests.support.client_certificates import admission_configuration, client_identity
from tests.support.engine import chain
from tests.support.reviews import captured


@pytest.fixture(scope="module")
def apiserver_identity(tmp_path_factory):
    return client_identity(tmp_path_factory.mktemp("apiserver"))


@pytest.fixture(scope="module")
def server(new_control_plane, new_gatehouse, apiserver_identity):
    folder = apiserver_identity[0].parent
    cluster = new_control_plane(
        f"--admission-control-config-file={admission_configuration(folder, apiserver_identity)}"
    )
    port = free_port()
    cluster.kubectl("create", "namespace", "guard", check=True)
    cluster.kubectl(
        "create", "service", "externalname", "hook", "--external-name=127.0.0.1", "-n=guard", check=True
    )
    flags = f"--client-ca={folder / 'ca.crt'}", f"--webhook-service=guard/hook:{port}"
    server = new_gatehouse(*flags, cluster=cluster, port=port)
    server.publish(chain({"plugin": "DenyIngresses"}))
    return server


def test_the_apiserver_is_let_in(server):
    result = server.cluster.kubectl("create", "ingress", "shop", "--rule=shop.example/=web:80")
    assert "denied the request: [DenyIngresses]" in result.stderr


@pytest.mark.parametrize("has_certificate", [False, True], ids=["no certificate", "one from another CA"])
def test_nobody_else_is(server, tmp_path, has_certificate):
    trust = server.trust()
    if has_certificate:
        trust.load_cert_chain(*client_identity(tmp_path))
    before = server.metric("gatehouse_review_seconds_count")
    with pytest.raises((httpx.TransportError, ssl.SSLError)):
        httpx.post(f"{server.url}/validate", json=captured(), verify=trust, trust_env=False, timeout=60)
    assert server.metric("gatehouse_review_seconds_count") == before
    assert server.status("/readyz").status_code == 200
