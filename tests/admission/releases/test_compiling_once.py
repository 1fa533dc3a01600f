from admission.releases.document_kinds import compile_document, compiling_once
from tests.support.engine import documents

POLICY = """
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: empty}
spec: {rules: []}
"""


def test_an_equal_policy_is_compiled_once_and_its_warnings_keep_their_own_places():
    first, moved, other = documents(POLICY, f"# moved down\n{POLICY}", POLICY.replace("empty", "other"))
    apart = [compile_document(one) for one in (first, moved)]
    with compiling_once():
        together = [compile_document(one) for one in (first, moved, other)]
    assert together[0].value is together[1].value is not together[2].value
    assert [one.warnings[0].line for one in together[:2]] == [one.warnings[0].line for one in apart]
    assert apart[0].warnings[0].line != apart[1].warnings[0].line
    assert compile_document(first).value is not together[0].value
