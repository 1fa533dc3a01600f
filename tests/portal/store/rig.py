"""Short ways to write and publish as somebody."""

from portal.clusters.models import only_cluster
from portal.people.access import Access, local_access
from portal.people.models import Role
from portal.store import publishing
from portal.store.importing import Request, import_documents
from portal.store.releases import live_release
from tests.support.clusters import context
from tests.support.engine import documents, pod, validate
from tests.support.policies import label_policy

LOCAL = local_access()
VIEWER = Access("viewer", Role.VIEWER)
AUTHOR = Access("author", Role.AUTHOR)
APPROVER = Access("approver", Role.APPROVER)
SECOND = Access("second", Role.APPROVER)
ADMIN = Access("admin", Role.ADMINISTRATOR)
TENANT = Access("tenant", Role.AUTHOR, frozenset({"shop"}))
TENANT_APPROVER = Access("tenant-approver", Role.APPROVER, frozenset({"shop"}))
GIT = Access("ci", Role.AUTHOR, token="deploy", source="git")
REVIEWED_GIT = Access("ci", Role.AUTHOR, token="deploy", source="git", reviewed=True)


def store(by, *sources, **request):
    return import_documents(context(), documents(*sources), Request(**request), by)


def proposal(*names):
    """Of the drafts with these names, or of all."""
    changes = (change for change in publishing.unpublished() if not names or change.entry.name in names)
    return publishing.propose(context(), (change.after for change in changes))


def publish(by, *names):
    return publishing.publish(proposal(*names), author=by)


def live_steps():
    return [step.name for step in live_release(only_cluster()).steps]


def allowed():
    return validate(live_release(only_cluster()), pod()).allowed


def namespaced(namespace, name="own"):
    return label_policy(name, kind="Policy", namespace=namespace)


def policy_exception(namespace="shop", names="*"):
    spec = {
        "exceptions": [{"policyName": "require-team", "ruleNames": ["*"]}],
        "match": {"any": [{"resources": {"kinds": ["Pod"], "names": [names]}}]},
    }
    metadata = {"name": "let-me", "namespace": namespace}
    return {"apiVersion": "kyverno.io/v2", "kind": "PolicyException", "metadata": metadata, "spec": spec}
