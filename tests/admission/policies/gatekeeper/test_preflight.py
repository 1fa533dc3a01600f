from admission.policies.gatekeeper.preflight import unchecked_requests
from tests.admission.policies.gatekeeper.rig import constraint, template
from tests.support.engine import release_of


def test_a_template_that_would_stop_seeing_deletes_is_named():
    release = release_of(
        template(),
        template('violation[{"msg": "no"}] { input.review.operation == "DELETE" }', "Expects"),
        template(kind="Says", operations=["CREATE"]),
        template(kind="Unused"),
        *(constraint(kind.lower(), kind) for kind in ("Check", "Expects", "Says")),
    )
    for operations, named in ((["CREATE", "DELETE"], ["ConstraintTemplate/check"]), (["CREATE"], [])):
        found = unchecked_requests([{"rules": [{"operations": operations}]}], release)
        assert [text.partition(":")[0] for text in found] == named
