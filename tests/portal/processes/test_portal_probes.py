import pytest


@pytest.mark.parametrize("header", ["X-Forwarded-For", "X-Real-IP", "Forwarded"])
def test_an_ingress_gets_the_probes_and_no_metrics(db, client, header):
    replies = [
        client.get(path, headers={header: "192.0.2.7"}) for path in ("/healthz", "/readyz", "/metrics")
    ]
    assert [reply.status_code for reply in replies] == [200, 200, 403]
    assert ("gatehouse_" in replies[-1].text, "gatehouse_" in client.get("/metrics").text) == (False, True)
