import json

from admission.cluster.queries import Access
from tests.admission.plugins.examples import Example, messages
from tests.admission.plugins.tables.owner_references_permission_enforcement import (
    BLOCK,
    DELETE,
    EXAMPLES,
    FIRST,
    OWNERS,
    SET,
    USER,
)
from tests.support.engine import pod

NAME = "OwnerReferencesPermissionEnforcement"


def test_the_review_is_about_the_whole_user():
    (query,) = (q for q in EXAMPLES["add an owner"].validated(NAME).facts.answers if isinstance(q, Access))
    user = {key: value for key, value in USER.items() if key != "username"}
    assert json.loads(query.spec) == {"user": "dev", **user, "resourceAttributes": DELETE}


def test_wording():
    assert messages(EXAMPLES["start blocking"].validated(NAME)) == [
        f"{OWNERS}: only a user who may delete this object may change its owners; leave them as they were",
        f"{FIRST}: this takes the right to update replicasets/finalizers of 'set'; remove it",
    ]


def test_an_authorizer_that_gives_no_answer_refuses():
    assert "there is no cluster" in messages(Example(pod(ownerReferences=[SET | BLOCK])).validated(NAME))[0]
