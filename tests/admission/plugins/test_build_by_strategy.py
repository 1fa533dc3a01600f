from tests.admission.plugins.examples import Example, messages
from tests.admission.plugins.openshift import Broken, build, status_of
from tests.admission.plugins.tables.build_by_strategy import (
    DOCKER,
    EXAMPLES,
    NAME,
    REQUEST,
    through,
)


def test_wording():
    assert messages(EXAMPLES["clone"].validated(NAME)) == [
        "spec.strategy: this strategy takes the right to create builds/docker; use another, or ask for that right"
    ]


def test_a_failed_fetch_names_the_api():
    example = Example(REQUEST, request=through("builds", "clone"), cluster=Broken("builds"))
    assert "builds of build.openshift.io/v1 cannot be read" in status_of(example.validated(NAME))[1]


def test_a_failed_access_review_is_an_error():
    assert status_of(Example(build(DOCKER)).validated(NAME))[0] == 500
