import pytest

from tests.admission.plugins.examples import Example, messages
from tests.admission.plugins.openshift import Broken, status_of
from tests.admission.plugins.tables.jenkins_bootstrapper import (
    EXAMPLES,
    PIPELINE,
    row,
    template,
)
from tests.admission.plugins.world import thing

NAME = "openshift.io/JenkinsBootstrapper"


def test_what_is_created():
    found = {title: len(example.validated(NAME).effects) for title, example in EXAMPLES.items()}
    expected = {
        "provisions": 1,
        "for a Build": 1,
        "from the config": 1,
        "with a binding": 2,
        "another template": 1,
    }
    assert found == dict.fromkeys(EXAMPLES, 0) | expected
    metadata = {"namespace": "shop", "labels": {"app": "jenkins"}}
    assert row(template(), config={"parameters": {"PORT": "8080"}}).validated(NAME).effects == [
        {
            "kind": "create",
            "apiVersion": "v1",
            "resource": "services",
            "namespace": "shop",
            "object": thing("v1", "Service", "jenkins", metadata, spec={"ports": [{"port": 8080}]}),
        }
    ]


def test_wording():
    assert (
        "takes the right to bind clusterroles edit;" in messages(EXAMPLES["may not bind"].validated(NAME))[0]
    )
    assert "there is no Service 'jenkins'" in EXAMPLES["off"].validated(NAME).results[0].outcome.warnings[0]


ERRORS = {
    "there is no Template openshift/jenkins-ephemeral": row(),
    "templates of template.openshift.io/v1": Example(PIPELINE, cluster=Broken("templates")),
    "has no Service 'ci'": row(template(), config={"serviceName": "ci"}),
    "has no parameter SIZE": row(template(), config={"parameters": {"SIZE": "1"}}),
    "parameter KEY has no value": row(template(parameters=[{"name": "KEY", "generate": "expression"}])),
    "holds a Secret": row(template(thing("v1", "Secret", "login"))),
    "Route of v1 is no namespaced kind": row(template(thing("v1", "Route", "ui"))),
    "Namespace of v1 is no namespaced kind": row(template(thing("v1", "Namespace", "ci"))),
}


@pytest.mark.parametrize("text", ERRORS)
def test_errors(text):
    code, message = status_of(ERRORS[text].validated(NAME))
    assert (code, text in message) == (500, True)
