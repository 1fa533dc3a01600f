import pytest

from admission.base.errors import Invalid
from admission.releases.installed_plugins import catalogue
from tests.admission.plugins.examples import Example
from tests.admission.plugins.tables.initial_resources import ANY
from tests.support.engine import pod


@pytest.mark.parametrize(
    "message, estimate",
    [
        ("has a tag or digest", ANY | {"image": "nginx:1"}),
        ("estimates nothing", {"image": "nginx"}),
        ("cannot be negative", ANY | {"cpu": -1}),
        (r"estimates\[0\].memory", ANY | {"memory": "1GB"}),
    ],
)
def test_mistake(message, estimate):
    with pytest.raises(Invalid, match=message):
        catalogue()["InitialResources"].compile({"estimates": [estimate]})


def test_with_no_estimates_it_says_so():
    [warning] = Example(pod()).mutated("InitialResources").results[0].outcome.warnings
    assert warning.startswith("no request is estimated")
