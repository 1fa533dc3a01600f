from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.openshift import build, right
from tests.admission.plugins.world import World, thing, updating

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
