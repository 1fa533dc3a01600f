import pytest

from tests.admission.plugins.examples import Example, messages
from tests.admission.plugins.openshift import Broken, by, mistake, status_of
from tests.admission.plugins.tables.project_request_limit import (
    EXAMPLES,
    TIERS,
    owned,
)
from tests.admission.plugins.world import World

NAME = "ProjectRequestLimit"


def test_wording():
    assert messages(EXAMPLES["at the limit"].validated(NAME)) == [
        "ann has reached the limit on namespaces, which is 3; delete one first, or ask for a higher limit"
    ]


@pytest.mark.parametrize(
    "cluster, text", [(World(), "there is no User 'ann'"), (Broken("users"), "users of user.openshift.io/v1")]
)
def test_labels_that_cannot_be_had_are_an_error(cluster, text):
    code, message = status_of(
        Example(owned("ann"), TIERS, request=by("ann"), cluster=cluster).validated(NAME)
    )
    assert (code, text in message) == (500, True)


def test_a_negative_limit_is_a_mistake():
    for field in ("maxProjectsForSystemUsers", "maxProjectsForServiceAccounts"):
        assert field in mistake(NAME, {field: -1})
    assert "limits[0].maxProjects" in mistake(NAME, {"limits": [{"maxProjects": -1}]})
