"""The settings, as a process that starts from the environment alone reads them."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from admission.base.errors import PolicyError
from portal.cli import main
from portal.config import Config

BOOLEANS = {
    "IN_CLUSTER": lambda tree: tree.connection.in_cluster,
    "SHADOW": lambda tree: tree.registration.shadow,
    "CLUSTER_POLICIES": lambda tree: tree.registration.cluster_policies,
    "ADOPT_KYVERNO": lambda tree: tree.generation.adopt_kyverno,
    "POLICY_REPORTS": lambda tree: tree.findings.policy_reports,
    "MIGRATE": lambda tree: tree.installation.migrate,
    "HTTPS_REDIRECT": lambda tree: tree.portal.https_redirect,
}


@pytest.mark.parametrize("name", BOOLEANS)
def test_every_boolean_takes_the_same_words(monkeypatch, name):
    for expected, texts in ((True, "1 true True YES on y t ok"), (False, "0 false False NO off n f")):
        for text in texts.split():
            monkeypatch.setenv(f"GATEHOUSE_{name}", text)
            assert BOOLEANS[name](Config()) is expected


@pytest.mark.parametrize(
    "name, text, branch",
    [
        ("SHADOW", "ture", "registration"),
        ("WEBHOOK_TIMEOUT", "ten", "registration"),
        ("WEBHOOK_TIMEOUT", "31", "registration"),
        ("WEBHOOK_URL", "http://plain", "registration"),
        ("EXCLUDE_NAMESPACE", "a team-*", "registration"),
        ("WRITE_RATE", "fast", "generation"),
        ("PROXY_COUNT", "one", "portal"),
        ("LOG_LEVEL", "loud", "logging"),
        ("LOG_FORMAT", "xml", "logging"),
        ("MIGRATE", "never", "installation"),
    ],
)
def test_a_mistake_names_its_variable_and_spares_other_branches(monkeypatch, name, text, branch):
    monkeypatch.setenv(f"GATEHOUSE_{name}", text)
    tree = Config()
    with pytest.raises(PolicyError, match=f"^GATEHOUSE_{name}[: ]"):
        getattr(tree, branch)
    assert not tree.connection.has_cluster


def test_a_mistake_in_the_twin_of_a_flag_names_the_twin():
    env = {"GATEHOUSE_WEBHOOK_PORT": "https"}
    by_twin, by_flag = (
        CliRunner().invoke(main, ["webhook", *flags], env=env) for flags in ([], ["--webhook-port=x"])
    )
    assert (by_twin.exit_code, by_flag.exit_code) == (2, 2)
    assert "'--webhook-port', given by GATEHOUSE_WEBHOOK_PORT: 'https'" in by_twin.stderr
    assert "GATEHOUSE" not in by_flag.stderr


def test_lists_blanks_and_secrets(monkeypatch):
    given = {"ALLOW_HOST": "a, b c", "KUBECONFIG": "", "SCAN_EVERY": " \n", "SECRET_KEY": "$k\n"}
    for name, text in given.items():
        monkeypatch.setenv(f"GATEHOUSE_{name}", text)
    tree = Config()
    assert (tree.connection.allowed_hosts, tree.connection.kubeconfig) == (("a", "b", "c"), None)
    assert (tree.findings.scan_every.seconds, tree.portal.secret_key) == (3600, "$k\n")


def output_of(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def test_a_branch_is_read_once():
    code = """
import os
from portal.config import config
for name in ("first", "second"):
    os.environ["GATEHOUSE_CLUSTER_NAME"] = name
    print(config.findings.cluster_name)
"""
    assert output_of(code).split() == ["first", "first"]


def test_the_quick_commands_do_not_import_the_settings():
    code = "import sys; from portal.cli.commands import apply, plugins, test; print('pydantic_settings' in sys.modules)"
    assert output_of(code) == "False"
