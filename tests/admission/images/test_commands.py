"""`test` and `apply`."""

import pytest
from click.testing import CliRunner

from admission.documents.yaml import dump_value
from portal.cli import main
from tests.admission.images.support import by_key, classic, running

NO_ROOT = {
    "verifyImages": None,
    "context": [{"name": "data", "imageRegistry": {"reference": "{{ images.containers.c0.reference }}"}}],
    "validate": {"deny": {"conditions": [{"key": "{{ data.configData.config.User }}", "operator": "NotEquals", "value": "1000"}]}},
}  # fmt: skip


@pytest.fixture
def run(shop, tmp_path, monkeypatch):
    results = [
        {"policy": "signed", "rule": "verify", "resources": [name], "result": result}
        for name, result in (("signed", "pass"), ("unsigned", "fail"))
    ]
    files = {
        "policy": classic(by_key(shop.key)),
        "context": classic(rule=NO_ROOT),
        "kyverno-test": {
            "name": "images",
            "policies": ["policy.yaml"],
            "resources": ["signed.yaml", "unsigned.yaml"],
            "results": results,
        },
        **{name: running(shop.image(f"bundle:{name}"), name=name) for name in ("signed", "unsigned")},
    }
    for name, body in files.items():
        (tmp_path / f"{name}.yaml").write_text(dump_value(body))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    return lambda line: CliRunner().invoke(
        main, f"{line} --allow-host 127.0.0.1".split(), catch_exceptions=False
    )


RUNS = [
    ("apply policy.yaml -r signed.yaml --registry", 0, "bundle:signed@sha256:"),
    ("apply policy.yaml -r unsigned.yaml --registry", 1, "it is not signed"),
    ("apply policy.yaml -r signed.yaml", 1, "registries are not read; give --registry"),
    ("apply context.yaml -r signed.yaml --registry", 0, "pass: 1, fail: 0"),
    ("test . --registry", 0, "2 tests passed"),
    ("test .", 1, "registries are not read; give --registry"),
    ("test . --trust-root policy.yaml", 2, "policy.yaml: this is no Sigstore trust root"),
    ("test . --registry-ca policy.yaml", 2, "policy.yaml: this is no certificate in PEM form"),
    ("test . --allow-secret pull", 2, "'pull' is not NAMESPACE/NAME"),
]


@pytest.mark.parametrize("line, status, text", RUNS, ids=[row[0] for row in RUNS])
def test_commands(run, line, status, text):
    result = run(line)
    assert (result.exit_code, text in result.output) == (status, True), result.output
