from datetime import UTC, datetime, timedelta

from admission.cluster.queries import Get
from admission.plugins.service_account import ENFORCE, MOUNT_PATH
from tests.admission.plugins.examples import Example
from tests.admission.plugins.world import APP, DEBUG, MIRROR, World, thing, updating
from tests.support.engine import pod

NAMED = {"serviceAccountName": "default", "serviceAccount": "default"}
NO_TOKEN = NAMED | {"automountServiceAccountToken": False}
KEY, PULL = {"name": "key"}, [{"name": "pull"}]
OWN_VOLUME = {"volumes": [{"name": "kube-api-access-own"}]}
MOUNTED = APP | {"volumeMounts": [{"name": "kube-api-access-own", "readOnly": True, "mountPath": MOUNT_PATH}]}
ENV = {"env": [{"name": "A", "valueFrom": {"secretKeyRef": KEY | {"key": "a"}}}]}
PULLING = {"imagePullSecrets": [KEY]}
LIMIT = {"limitSecretReferences": True}

USES = {
    "spec.volumes[0].secret.secretName": {"volumes": [{"name": "v", "secret": {"secretName": "key"}}]},
    "spec.volumes[0].projected.sources[0].secret.name": {
        "volumes": [{"projected": {"sources": [{"secret": KEY}]}}]
    },
    "spec.volumes[0].csi.nodePublishSecretRef.name": {"volumes": [{"csi": {"nodePublishSecretRef": KEY}}]},
    "spec.volumes[0].rbd.secretRef.name": {"volumes": [{"rbd": {"secretRef": KEY}}]},
    "spec.volumes[0].azureFile.secretName": {"volumes": [{"azureFile": {"secretName": "key"}}]},
    "spec.containers[0].env[0].valueFrom.secretKeyRef.name": {"containers": [APP | ENV]},
    "spec.initContainers[0].envFrom[0].secretRef.name": {
        "initContainers": [APP | {"envFrom": [{"secretRef": KEY}]}]
    },
    "spec.imagePullSecrets[0].name": {"imagePullSecrets": [KEY]},
}


def account(enforce=None, name="default", **fields):
    metadata = {"namespace": "shop", "annotations": {ENFORCE: enforce} if enforce else {}}
    return World(thing("v1", "ServiceAccount", name, metadata, **fields))


def row(spec, added=None, cluster=None, **rest):
    return Example(
        pod(spec=spec), becomes=added and pod(spec=spec | added), cluster=cluster or account(), **rest
    )


def mirror(spec, *refused):
    return Example(pod(spec=spec, annotations=MIRROR), refused=list(refused), cluster=World())


def debugging(container, *refused):
    spec = NAMED | USES["spec.volumes[0].secret.secretName"] | {"ephemeralContainers": [container]}
    request = updating(pod(), "ephemeralcontainers")
    return row(spec, cluster=account("true"), refused=list(refused), request=request)


SECRET = NO_TOKEN | USES["spec.volumes[0].secret.secretName"]
IN_VOLUME = ["spec.volumes[0].secret.secretName"]

OWN_MOUNT = DEBUG | {"volumeMounts": [{"name": "own", "mountPath": MOUNT_PATH}]}

EXAMPLES = {
    "default account": row({"automountServiceAccountToken": False}, NAMED),
    "the older alias": row(
        {"serviceAccount": "ci"},
        {"serviceAccountName": "ci"},
        account(name="ci", automountServiceAccountToken=False),
    ),
    "missing account": row({"serviceAccountName": "ci"}, refused=["spec.serviceAccountName"]),
    "pull secrets": row(NO_TOKEN, {"imagePullSecrets": PULL}, account(imagePullSecrets=PULL)),
    "own pull secrets": row(NO_TOKEN | {"imagePullSecrets": [KEY]}, None, account(imagePullSecrets=PULL)),
    "a token volume is reused": row(
        NAMED | OWN_VOLUME | {"initContainers": [APP]}, {"containers": [MOUNTED], "initContainers": [MOUNTED]}
    ),
    "the pod overrides the account": row(
        NAMED | OWN_VOLUME | {"automountServiceAccountToken": True},
        {"containers": [MOUNTED]},
        account(automountServiceAccountToken=False),
    ),
    "no mount, so no volume": row(NAMED | {"containers": [MOUNTED]}),
    "secrets are free by default": row(SECRET),
    **{
        f"annotation {text}": row(SECRET, None, account(text), refused=IN_VOLUME)
        for text in ("1", "t", "T", "true", "True", "TRUE")
    },
    "annotation yes": row(SECRET, None, account("yes")),
    **{
        f"unlisted {place}": row(NO_TOKEN | spec, config=LIMIT, refused=[place])
        for place, spec in USES.items()
    },
    **{
        f"listed {place}": row(
            NO_TOKEN | PULLING | spec, None, account("true", secrets=[KEY], imagePullSecrets=[KEY])
        )
        for place, spec in USES.items()
    },
    "a pull secret is not mountable": Example(
        pod(spec=SECRET | PULLING),
        LIMIT,
        IN_VOLUME,
        cluster=account(imagePullSecrets=[KEY]),
    ),
    "ephemeral container": debugging(DEBUG),
    "ephemeral container with a secret": debugging(
        DEBUG | ENV, "spec.ephemeralContainers[0].env[0].valueFrom.secretKeyRef.name"
    ),
    "plain update": Example(pod(), request=updating(pod()), cluster=World()),
    "mirror pod": mirror({}),
    "mirror pod with an account": mirror(NAMED, "spec.serviceAccountName"),
    **{f"mirror pod with {place}": mirror(spec, place) for place, spec in USES.items()},
    "mirror pod with a token": mirror(
        {"volumes": [{"projected": {"sources": [{"serviceAccountToken": {}}]}}]},
        "spec.volumes[0].projected.sources[0]",
    ),
    "missing default account": row({}, cluster=World(), refused=["spec.serviceAccountName"]),
    "the account wants no token": row(NAMED, None, account(automountServiceAccountToken=False)),
    "only the container that lacks the mount": row(
        NAMED | OWN_VOLUME | {"initContainers": [OWN_MOUNT]}, {"containers": [MOUNTED]}
    ),
    "a mountable secret is no pull secret": row(
        NO_TOKEN | PULLING, None, account("true", secrets=[KEY]), refused=["spec.imagePullSecrets[0].name"]
    ),
}


class Late(World):
    """The account appears at the given read, in a namespace of the given age."""

    def __init__(self, name, read, seconds):
        made = (datetime.now(UTC) - timedelta(seconds=seconds)).isoformat()
        super().__init__(
            thing("v1", "Namespace", "shop", {"creationTimestamp": made}),
            thing("v1", "ServiceAccount", name, {"namespace": "shop"}),
        )
        self.read, self.reads = read, 0

    def answer(self, query, deadline):
        if isinstance(query, Get) and query.resource == "serviceaccounts":
            self.reads += 1
            if self.reads < self.read:
                return None
        return super().answer(query, deadline)
