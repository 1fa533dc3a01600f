import pytest

from admission.base.errors import Invalid
from admission.plugins.pod_toleration_restriction import DEFAULTS
from admission.releases.installed_plugins import find_plugin
from tests.admission.plugins.examples import messages
from tests.admission.plugins.tables.pod_toleration_restriction import A_IS_1, ANY_A, EXAMPLES, annotated
from tests.admission.plugins.world import tolerating

NAME = "PodTolerationRestriction"


def test_wording():
    assert messages(EXAMPLES["annotated whitelist"].validated(NAME)) == [
        "spec.tolerations[0]: this toleration of 'a' is outside the whitelist for the namespace 'shop'; remove it, or ask an administrator to list it"
    ]


@pytest.mark.parametrize(
    "text, cause",
    [
        ("[{", "it is not JSON"),
        ("{}", "it is not a JSON array"),
        ('[{"key": "a", "efect": ""}]', "did you mean 'effect'?"),
    ],
)
def test_a_bad_annotation_is_an_error(text, cause):
    (message,) = messages(tolerating({}, cluster=annotated(DEFAULTS, text)).mutated(NAME))
    assert message.startswith(f"the annotation {DEFAULTS} of the namespace 'shop': ")
    assert cause in message


@pytest.mark.parametrize(
    "toleration, cause",
    [
        ({}, "the key is not"),
        (ANY_A | {"value": "1"}, "takes no value"),
        (A_IS_1 | {"value": "a b"}, "the value is not"),
        (ANY_A | {"tolerationSeconds": 1}, "needs the effect NoExecute"),
    ],
)
def test_a_bad_toleration_is_refused_on_save(toleration, cause):
    with pytest.raises(Invalid, match=cause):
        find_plugin(NAME).compile({"default": [toleration]})


def test_a_refusal_is_403():
    assert EXAMPLES["annotated whitelist"].validated(NAME).denials[0].outcome.code == 403
