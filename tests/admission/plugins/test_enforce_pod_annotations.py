import pytest

from admission.base.errors import Invalid
from admission.releases.installed_plugins import find_plugin
from tests.admission.plugins.examples import messages
from tests.admission.plugins.tables.enforce_pod_annotations import EXAMPLES


def test_wording():
    assert messages(EXAMPLES["bad tier"].validated("EnforcePodAnnotations")) == [
        "metadata.annotations.tier: the value is not allowed; set it to one of 'web'"
    ]


def test_a_bad_regex_is_refused_on_save():
    with pytest.raises(Invalid, match="regular expression"):
        find_plugin("EnforcePodAnnotations").compile({"annotations": {"a": {"regex": "(?=x)"}}})
