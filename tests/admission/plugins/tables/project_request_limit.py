from admission.plugins.kit.run_levels import LABEL
from admission.plugins.project_request_limit import ANNOTATION
from admission.values import with_value
from tests.admission.plugins.examples import Example
from tests.admission.plugins.openshift import by, right
from tests.admission.plugins.world import World, namespace, thing, updating

PLACE = [f"metadata.annotations[{ANNOTATION}]"]
THREE, ONE = ({"limits": [{"maxProjects": number}]} for number in (3, 1))
TIERS = {"limits": [{"selector": {"level": "gold"}}, {"maxProjects": 1}]}
GOLD = thing("user.openshift.io/v1", "User", "ann", {"labels": {"level": "gold"}})
ROBOT = "system:serviceaccount:ci:robot"
SETS_LEVELS = right("update", "namespaces/run-level", name="new", namespace="")


def owned(user, name="new", phase="Active"):
    return namespace(name, user and {ANNOTATION: user}, status={"phase": phase})


def row(config, active=1, terminating=0, user="ann", groups=(), others=(), refused=False):
    phases = ["Active"] * active + ["Terminating"] * terminating
    cluster = World(*(owned(user, f"n{i}", phase) for i, phase in enumerate(phases)), *others)
    return Example(owned(None), config, [""] * refused, owned(user), by(user, *groups), cluster)


def edit(before, after, refused=(), config=None, subresource=""):
    request = by("ann") | updating(owned(before), subresource)
    return Example(owned(after), config, list(refused), request=request)


def project_request(api_version, refused):
    cluster = World(owned("ann", "old"))
    return Example(thing(api_version, "ProjectRequest", "new"), ONE, refused, None, by("ann"), cluster)


EXAMPLES = {
    "no limits": row({"apiVersion": "v1", "kind": "ProjectRequestLimitConfig"}),
    "below the limit": row(THREE, 2),
    "at the limit": row(THREE, 3, refused=True),
    "zero forbids": row({"limits": [{"maxProjects": 0}]}, 0, refused=True),
    "other people's do not count": row(ONE, 0, others=[owned("bob", "his")]),
    "a repeated create is the apiserver's to refuse": row(ONE, 0, others=[owned("ann")]),
    "two terminating are forgiven": row(THREE, 1, 3),
    "and no more": row(THREE, 2, 3, refused=True),
    "service account": row({"maxProjectsForServiceAccounts": 1}, user=ROBOT, refused=True),
    "a malformed account is a system user": row(
        {"maxProjectsForSystemUsers": 0}, user=f"{ROBOT}:x", refused=True
    ),
    "every label of a selector must fit": row(
        {"limits": [{"selector": {"level": "gold", "a": "b"}, "maxProjects": 0}]}, others=[GOLD]
    ),
    "is no system user": row(ONE | {"maxProjectsForSystemUsers": 0}, user=ROBOT),
    **{
        f"system user {name}": row({"maxProjectsForSystemUsers": 1}, user=name, refused=True)
        for name in ("system:admin", "a/b", "a%b", ".", "..", "~")
    },
    "limits are not for system users": row(ONE, user="oidc:ann"),
    "a prefix of people": row(ONE | {"userPrefixes": ["oidc:"]}, user="oidc:ann", refused=True),
    "the first entry decides, even with no number": row(TIERS, others=[GOLD]),
    "the next entry": row(TIERS, others=[thing("user.openshift.io/v1", "User", "ann")], refused=True),
    "no entry fits": row({"limits": [{"groups": ["guests"], "maxProjects": 0}]}),
    "by group": row({"limits": [{"groups": ["guests"], "maxProjects": 0}]}, groups=["guests"], refused=True),
    "labels from the config": row(TIERS | {"directory": {"users": {"ann": {"labels": {"level": "gold"}}}}}),
    "unlisted in the config": row(TIERS | {"directory": {}}, refused=True),
    "a given requester is overwritten": Example(owned("bob"), {}, [], owned("ann"), by("ann")),
    "but not a delegate's": Example(owned("bob"), ONE | {"delegates": ["ann"]}, request=by("ann")),
    "its own run level does not exempt it": Example(
        with_value(owned("ann"), ("metadata", "labels", LABEL), "1"),
        ONE,
        [""],
        request=by("ann"),
        cluster=World(owned("ann", "old"), grants=[SETS_LEVELS]),
    ),
    "no user": Example(owned(None), ONE),
    "an update that keeps it": edit("bob", "bob"),
    "changed": edit("ann", "bob", PLACE),
    "removed": edit("ann", None, PLACE),
    "added": edit(None, "bob", PLACE),
    "changed through status": edit("ann", "bob", PLACE, subresource="status"),
    "changed by a delegate": edit("ann", "bob", config={"delegates": ["ann"]}),
    "a ProjectRequest": project_request("project.openshift.io/v1", [""]),
    "in the legacy group": project_request("v1", [""]),
}
