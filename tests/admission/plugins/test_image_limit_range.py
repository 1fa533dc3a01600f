import pytest

from tests.admission.plugins.examples import Example, messages
from tests.admission.plugins.openshift import status_of
from tests.admission.plugins.tables.image_limit_range import CLUSTER, EXAMPLES, NAME, layers, push, running


def test_wording():
    assert messages(EXAMPLES["a byte more"].validated(NAME)) == [
        "image: the image has 1073741825 bytes, but the maximum in the LimitRange 'limits' is 1Gi; "
        "use a smaller image"
    ]


@pytest.mark.parametrize(
    "example",
    [
        push(),
        push(dockerImageManifest="{"),
        push(dockerImageLayers=layers(-1)),
        Example(running("down"), cluster=CLUSTER),
    ],
)
def test_an_unknown_size_is_an_error(example):
    code, message = status_of(example.validated(NAME))
    assert (code, "crashed" in message) == (500, False)
