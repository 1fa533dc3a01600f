from admission.plugins.service_account import ENFORCE, MOUNT_PATH
from tests.admission.plugins.beside_apiserver.cases import Case, Table, create, patch
from tests.admission.plugins.tables.always_pull_images import ALWAYS, NEVER
from tests.admission.plugins.tables.limit_ranger import (
    DEFAULTS,
    MAX,
    POD_MAX,
    RATIO,
    cpu,
    item,
    limit_range,
    one,
    using,
)
from tests.admission.plugins.tables.service_account import ENV, KEY, PULL
from tests.admission.plugins.world import APP, DEBUG, MIRROR, claim, namespace, pod_with, thing
from tests.support.engine import pod

SIDECAR, INIT = using("1", "1", restartPolicy="Always", name="sidecar"), using("2", "2", name="init")
CLAIMS = {"type": "PersistentVolumeClaim", "min": {"storage": "1Gi"}, "max": {"storage": "2Gi"}}
MEMORY = {"type": "Container", "max": {"memory": "1024Mi", "cpu": "2"}, "min": {"memory": "1e6"}}
STRICT = {"annotations": {ENFORCE: "true"}}
SECRET = {"volumes": [{"name": "v", "secret": {"secretName": "key"}}]}
PROJECTED = {"volumes": [{"name": "v", "projected": {"sources": [{"secret": KEY}]}}]}
TEMPLATE = thing("v1", "PodTemplate", "web", {"namespace": "shop"}, template={"spec": pod()["spec"]})
FULL = APP | ALWAYS
SECURITY = {
    "apiVersion": "pod-security.admission.config.k8s.io/v1",
    "kind": "PodSecurityConfiguration",
    "defaults": {"warn": "baseline"},
    "exemptions": {"namespaces": ["exempt"]},
}


def level(name, status=200):
    return patch(namespace(), {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": name}}}, status)


def limited(bounds, spec, status=201, **rest):
    return Case(create(pod(spec=spec), status, **rest), given=[limit_range(bounds)])


def resize(amount, status):
    return patch(
        pod(),
        {"spec": {"containers": [FULL | {"resources": using(amount, amount)["resources"]}]}},
        status,
        subresource="resize",
    )


def account(metadata=None, **fields):
    return thing("v1", "ServiceAccount", "ci", {"namespace": "shop", **(metadata or {})}, **fields)


def as_ci(spec=None, status=201, **rest):
    return create(pod(spec={"serviceAccountName": "ci", **(spec or {})}), status, **rest)


def mirror(spec, status=201):
    return Case(create(pod(spec={"nodeName": "a", **spec}, annotations=MIRROR), status))


def debug(container, status=200, **rest):
    return patch(
        pod(),
        {"spec": {"ephemeralContainers": [container]}},
        status,
        subresource="ephemeralcontainers",
        **rest,
    )


TABLES = [
    Table(
        "LimitRanger",
        {
            "defaults": limited(
                MEMORY, {"initContainers": [DEBUG]}, shows="cpu, memory limit for init container"
            ),
            "own request": Case(
                create(pod(spec=one("100m")), shows="cpu limit for container"), given=[DEFAULTS]
            ),
            "own limit": Case(create(pod(spec=one(limit="100m"))), given=[DEFAULTS]),
            "a default below the request": Case(create(pod(spec=one("2")), 422, by=""), given=[DEFAULTS]),
            "below the minimum": limited(item(min="1"), one("999m"), 403),
            "above the maximum": limited(MAX, one("1", "1001m"), 403),
            "init container": limited(MAX, {"initContainers": [INIT]}, 403),
            "within the ratio": limited(RATIO, one("1", "1050m")),
            "at the ratio": limited(item(maxLimitRequestRatio="2.007"), one("1", "2007m"), 403, ours=201),
            "above the ratio": limited(RATIO, one("1", "2"), 403),
            "ratio without a limit": limited(RATIO, one("1"), 403),
            "pod without a limit": limited(POD_MAX, one("1"), 403),
            "sidecar before an init step": limited(POD_MAX, {"initContainers": [SIDECAR, INIT]}, 403),
            "sidecar after it": limited(POD_MAX, {"initContainers": [INIT, SIDECAR]}),
            "pod-level limit": limited(POD_MAX, one("1", "1") | {"resources": {"limits": cpu("3")}}, 403),
            "resize": Case(
                create(pod(spec=one("500m", "500m") | {"automountServiceAccountToken": False})),
                resize("2", 403),
                resize("1", 200),
                given=[limit_range(MAX)],
            ),
            "claims": Case(
                create(claim("1G"), 403),
                create(claim("3Gi"), 403),
                create(claim("2Gi")),
                given=[limit_range(CLAIMS)],
            ),
        },
    ),
    Table(
        "ServiceAccount",
        {
            "default account": Case(create(pod_with(initContainers=[DEBUG]), shows="kube-root-ca.crt")),
            "missing account": Case(as_ci(status=403)),
            "pull secrets": Case(as_ci(shows='"pull"'), given=[account(imagePullSecrets=PULL)]),
            "the account wants no token": Case(as_ci(), given=[account(automountServiceAccountToken=False)]),
            "the pod wants one": Case(
                as_ci({"automountServiceAccountToken": True}, shows=MOUNT_PATH),
                given=[account(automountServiceAccountToken=False)],
            ),
            "own mount": Case(
                create(
                    pod(
                        spec=SECRET
                        | {"containers": [APP | {"volumeMounts": [{"name": "v", "mountPath": MOUNT_PATH}]}]}
                    )
                )
            ),
            "own volume": Case(create(pod_with(volumes=[{"name": "kube-api-access-own"}]), shows=MOUNT_PATH)),
            "unlisted secrets": Case(
                as_ci(SECRET, 403),
                as_ci({"initContainers": [DEBUG | ENV]}, 403),
                as_ci({"imagePullSecrets": PULL}, 403),
                as_ci(PROJECTED, ours=403),
                given=[account(STRICT)],
            ),
            "listed secrets": Case(
                as_ci(SECRET),
                debug(DEBUG | ENV | ALWAYS),
                given=[account(STRICT, secrets=[KEY])],
            ),
            "ephemeral container": Case(as_ci(), debug(DEBUG | ENV, 500, ours=403), given=[account(STRICT)]),
            "mirror pod": mirror({}),
            "mirror pod with an account": mirror({"serviceAccountName": "default"}, 403),
            "mirror pod with a secret": mirror(PROJECTED, 403),
        },
    ),
    Table(
        "AlwaysPullImages",
        {
            "containers": Case(
                create(pod_with(initContainers=[DEBUG | NEVER]), shows='"imagePullPolicy": "Always"')
            ),
            "new image": Case(
                create(pod_with(automountServiceAccountToken=False)),
                patch(pod(), {"spec": {"containers": [FULL | {"image": "nginx:1.28"}]}}),
                patch(pod(), {"spec": {"containers": [APP | {"image": "nginx:1.29"}]}}, shows='"Always"'),
            ),
            "ephemeral container": Case(create(pod()), debug(DEBUG | NEVER, ours=200)),
        },
    ),
    Table(
        "PodSecurity",
        {
            "configured default": Case(create(pod_with(hostPID=True))),
            "baseline": Case(
                create(pod_with(hostPID=True), 403),
                create(pod()),
                debug(DEBUG | {"securityContext": {"privileged": True}}, 403),
                given=[level("baseline")],
            ),
            "restricted": Case(create(pod(), 403), given=[level("restricted")]),
            "exempt namespace": Case(create(pod()), given=[level("restricted")], namespace="exempt"),
            "a template is only warned about": Case(create(TEMPLATE), given=[level("restricted")]),
            "tightening warns": Case(create(pod()), level("restricted")),
            "bad label": Case(level("strict", 422)),
        },
        config=SECURITY,
        upstream_config=SECURITY,
    ),
]
