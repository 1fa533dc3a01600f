import pytest

from tests.admission.plugins.openshift import mistake
from tests.admission.plugins.tables.build_config_secret_injector import (
    EXAMPLES,
    FLUX,
)

NAME = "openshift.io/BuildConfigSecretInjector"


@pytest.mark.parametrize("text", ["you may not list", "Gatehouse cannot list secrets"])
def test_a_listing_that_cannot_be_made_warns(text):
    assert text in EXAMPLES[text].mutated(NAME).results[0].outcome.warnings[0]


def test_a_malformed_field():
    assert "is not a field" in mistake(NAME, {"resources": [FLUX | {"urlField": ".spec"}]})
