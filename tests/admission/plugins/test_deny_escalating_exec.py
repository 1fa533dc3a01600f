from tests.admission.plugins.examples import Example, messages
from tests.admission.plugins.kit.constraints.rows import OPTIONS, session
from tests.admission.plugins.tables.deny_escalating_exec import EXAMPLES


def test_a_missing_pod_is_a_404_and_a_failed_lookup_an_error():
    assert EXAMPLES["no such pod"].validated("DenyEscalatingExec").denials[0].outcome.code == 404
    assert "no cluster" in messages(Example(OPTIONS, request=session()).validated("DenyEscalatingExec"))[0]
