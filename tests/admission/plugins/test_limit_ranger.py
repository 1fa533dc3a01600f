import pytest

from tests.admission.plugins.examples import messages
from tests.admission.plugins.tables.limit_ranger import EXAMPLES, LIMIT, MAX, REQUEST, bounded, one

WORDING = {
    "request below the minimum": f"{REQUEST}: the cpu request is 999m, but the minimum per Container in the LimitRange 'limits' is 1; set it to 1 or more",
    "a pod needs a limit": "spec: there is no cpu limit, but the maximum per Pod in the LimitRange 'limits' is 2; set it to 2 or less",
    "above the ratio": f"{LIMIT}: the cpu limit is 1101m and the request 1, but the largest ratio of limit to request per Container in the LimitRange 'limits' is 1.1; lower the limit or raise the request",
}


@pytest.mark.parametrize("row", WORDING)
def test_wording(row):
    assert messages(EXAMPLES[row].validated("LimitRanger")) == [WORDING[row]]


def test_a_bad_quantity_is_named():
    assert messages(bounded(MAX, one("1", "lots")).validated("LimitRanger")) == [
        "'lots' is not a quantity such as 500m, 2 or 1Gi"
    ]
