import pytest

from admission.base.errors import Invalid
from admission.plugins.kit.quota.charges import Quota
from admission.plugins.kit.quota.ledger import ledger_name
from admission.releases.rbac import rights_for
from tests.admission.plugins.examples import Example, messages
from tests.admission.plugins.openshift import Broken, status_of
from tests.admission.plugins.tables.cluster_resource_quota import HERE, NAME, SPACES, THERE, TWO, quota, under
from tests.admission.plugins.world import World
from tests.support.engine import chain, pod, release_of, validate


def test_charges_are_reserved_in_name_order_and_only_if_all_fit():
    def reserving(limit):
        quotas = [quota({"pods": limit}, name="z"), quota({"pods": 1}, name="a")]
        return [write.name for write in under(quotas).validated(NAME).results[0].writes]

    assert reserving(1) == [ledger_name(Quota(name, "pods", {}, [])) for name in "az"]
    assert reserving(0) == []


@pytest.mark.parametrize("given", [TWO, []], ids=["given", "the cluster's"])
def test_the_roles_allow_reservations(given):
    rights = rights_for(release_of(chain({"plugin": NAME}), *given))
    assert rights.verbs["kube-system", "", "configmaps", ""] == {"get", "create", "update"}


def test_a_quota_that_cannot_be_read_stops_only_its_own_namespaces():
    cluster = World(*SPACES, quota({"pod": 1}), quota({"pods": 1}, {}, "vague"))
    inside, outside = (Example(pod(namespace=n), cluster=cluster).validated(NAME) for n in ("shop", "other"))
    assert "'blue' cannot be read: spec.quota: nothing uses 'pod'" in messages(inside)[0]
    assert outside.allowed
    [warning] = outside.results[0].outcome.warnings
    assert "'vague' cannot be read: spec.selector: the selector is empty" in warning


def test_usage_that_cannot_be_counted_is_an_error():
    example = Example(pod(), {"quotas": TWO}, cluster=Broken("pods", *SPACES))
    assert status_of(example.validated(NAME))[0] == 500


def test_quotas_come_as_documents_or_from_the_cluster():
    step, cluster = chain({"plugin": NAME}), [*SPACES, HERE, THERE]
    assert validate(release_of(step), pod(), World(*cluster)).allowed
    assert not validate(release_of(step, *TWO), pod(), World(*cluster)).allowed
    assert not validate(release_of(step), pod(), World(*cluster, *TWO)).allowed


@pytest.mark.parametrize(
    "document, message",
    [
        (quota({"pods": 1}, {}), "spec.selector: the selector is empty"),
        (quota({"pod": 1}), "nothing uses 'pod'"),
        (quota({"pods": "many"}), "'many' is not a quantity"),
    ],
)
def test_mistakes(document, message):
    with pytest.raises(Invalid, match=message):
        release_of(document)
