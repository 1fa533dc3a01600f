import pytest

from tests.admission.plugins.examples import Example, manifest, messages
from tests.admission.plugins.openshift import Broken, build, right, status_of
from tests.admission.plugins.world import World, thing, updating

NAME = "openshift.io/JenkinsBootstrapper"
RBAC = "rbac.authorization.k8s.io"
PIPELINE = build({"jenkinsPipelineStrategy": {}})
PLACE = ["spec.strategy.jenkinsPipelineStrategy"]
SERVICE = thing(
    "v1", "Service", "${NAME}", {"namespace": "elsewhere"}, spec={"ports": [{"port": "${{PORT}}"}]}
)
BINDING = thing(f"{RBAC}/v1", "RoleBinding", "${NAME}-edit", roleRef={"kind": "ClusterRole", "name": "edit"})
PARAMETERS = [{"name": "NAME", "value": "jenkins"}, {"name": "PORT", "value": "80"}]
RIGHTS = [right("create", "services"), right("create", "rolebindings", RBAC), right("create", "roles", RBAC)]
BIND = right("bind", "clusterroles", RBAC, name="edit")
OFF = {"autoProvisionEnabled": False}


def template(*objects, parameters=()):
    return thing(
        "template.openshift.io/v1",
        "Template",
        "jenkins-ephemeral",
        {"namespace": "openshift"},
        objects=[SERVICE, *objects],
        parameters=[*PARAMETERS, *parameters],
        labels={"app": "${NAME}"},
    )


def row(*objects, config=None, refused=(), grants=RIGHTS, subject=PIPELINE, **request):
    return Example(subject, config, list(refused), request=request, cluster=World(*objects, grants=grants))


EXAMPLES = {
    "provisions": row(template()),
    "for a Build": row(template(), subject=PIPELINE | {"kind": "Build"}),
    "from the config": row(config={"template": template()}),
    "with a binding": row(template(BINDING), grants=[*RIGHTS, BIND]),
    "the Service exists": row(manifest("v1", "Service", name="jenkins")),
    "another strategy": row(subject=build({"dockerStrategy": {}})),
    "another Service's name": row(manifest("v1", "Service", name="ci"), config={"serviceName": "ci"}),
    "another template": row(
        template() | {"metadata": {"name": "own", "namespace": "ci"}},
        config={"templateNamespace": "ci", "templateName": "own"},
    ),
    "a subresource": row(template(), subResource="instantiate"),
    "an update": row(**updating(PIPELINE)),
    "a dry run": row(template(), dryRun=True),
    "the requester may not create": row(template(), grants=[], refused=PLACE),
    "may not bind": row(template(BINDING), refused=PLACE),
    "may not escalate": row(template(thing(f"{RBAC}/v1", "Role", "all")), refused=PLACE),
    "off": row(config=OFF),
    "off, and required": row(config=OFF | {"requireService": True}, refused=PLACE),
}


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
