from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.openshift import Broken
from tests.admission.plugins.world import World, thing, updating

ANN, BOB = ({"kind": "User", "name": name} for name in ("ann", "bob"))
OPS = {"kind": "Group", "name": "ops"}
ROBOT = {"kind": "ServiceAccount", "name": "robot", "namespace": "shop"}
STAFF = {"labels": {"staff": "yes"}}
BY_LABEL = {"labels": [{"matchLabels": {"no": "one"}}, {"matchLabels": STAFF["labels"]}]}
PEOPLE = [
    thing("user.openshift.io/v1", "User", "ann", STAFF),
    thing("user.openshift.io/v1", "Group", "ops", STAFF, users=["ann"]),
]
DIRECTORY = {"users": {"ann": STAFF}, "groups": {"ops": STAFF | {"users": ["ann"]}}}
ONLY_ANN = {"userrestriction": {"users": ["ann"], "groups": None, "labels": None}}


def restriction(spec, **metadata):
    return manifest("authorization.openshift.io/v1", "RoleBindingRestriction", spec, **metadata)


def binding(*subjects, kind="RoleBinding"):
    return thing("rbac.authorization.k8s.io/v1", kind, "b", {"namespace": "shop"}, subjects=list(subjects))


def places(*indexes):
    return [f"subjects[{index}]" for index in indexes]


def accounts(**fields):
    return {"serviceaccountrestriction": fields}


RULES = {  # name: (spec, subjects, those refused)
    "user by name": (ONLY_ANN, [ANN, BOB], [1]),
    "user by group": ({"userrestriction": {"groups": ["gone", "ops"]}}, [ANN, BOB], [1]),
    "user by labels": ({"userrestriction": BY_LABEL}, [ANN, BOB], [1]),
    "group by name": ({"grouprestriction": {"groups": ["ops"]}}, [OPS, OPS | {"name": "dev"}], [1]),
    "group by labels": ({"grouprestriction": BY_LABEL}, [OPS, OPS | {"name": "dev"}], [1]),
    "other kinds are kept out": (ONLY_ANN, [OPS | {"name": "ann"}, ROBOT], [0, 1]),
    "account by namespace": (accounts(namespaces=["ci"]), [ROBOT | {"namespace": "ci"}, ROBOT], [1]),
    "account by name": (
        accounts(serviceaccounts=[{"name": "robot", "namespace": "ci"}]),
        [ROBOT | {"namespace": "ci"}, ROBOT],
        [1],
    ),
    "blank namespaces are the binding's": (
        accounts(serviceaccounts=[{"name": "robot", "namespace": ""}]),
        [ROBOT, ROBOT | {"namespace": ""}, ROBOT | {"namespace": "ci"}],
        [2],
    ),
}
GIVEN = {"restrictions": [restriction(ONLY_ANN)]}
ONLY_BOB = World(restriction({"userrestriction": {"users": ["bob"]}}))


def shared(name):
    selector = {"matchLabels": {"kubernetes.io/metadata.name": name}}
    return {"sharedRestrictions": [{"namespaceSelector": selector, "spec": ONLY_ANN}]}


BY_GROUP = restriction({"userrestriction": {"groups": ["ops"]}})
EXAMPLES = {
    **{
        f"{title}, from the cluster": Example(
            binding(*subjects), None, places(*refused), cluster=World(restriction(spec), *PEOPLE)
        )
        for title, (spec, subjects, refused) in RULES.items()
    },
    **{
        f"{title}, from the config": Example(
            binding(*subjects),
            {"restrictions": [restriction(spec)], "directory": DIRECTORY},
            places(*refused),
        )
        for title, (spec, subjects, refused) in RULES.items()
    },
    "no restrictions": Example(binding(BOB), cluster=World()),
    "another namespace's": Example(binding(BOB), {"restrictions": [restriction(ONLY_ANN, namespace="x")]}),
    "only added subjects": Example(binding(BOB, OPS), GIVEN, places(1), request=updating(binding(BOB))),
    "none added": Example(binding(BOB), request=updating(binding(BOB, ANN))),
    "an account of another namespace is added": Example(
        binding(ROBOT | {"namespace": "ci"}), GIVEN, places(0), request=updating(binding(ROBOT))
    ),
    "a group of a user's name is added": Example(
        binding(BOB | {"kind": "Group"}), GIVEN, places(0), request=updating(binding(BOB))
    ),
    "a ClusterRoleBinding": Example(binding(BOB, kind="ClusterRoleBinding"), GIVEN),
    "shared": Example(binding(ANN, BOB), shared("shop"), places(1)),
    "shared by others": Example(binding(BOB), shared("x")),
    "both sources": Example(
        binding(ANN, BOB, OPS), GIVEN | {"fromCluster": True}, places(2), cluster=ONLY_BOB
    ),
    "a failed lookup that is not needed": Example(
        binding(ANN), {"restrictions": [BY_GROUP, restriction(ONLY_ANN)]}, cluster=Broken("groups")
    ),
}
