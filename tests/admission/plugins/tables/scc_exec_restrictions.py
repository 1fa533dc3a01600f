from tests.admission.plugins.constraints.rows import OF_APP, Granting, annotated, entering, scc, secured
from tests.admission.plugins.examples import messages
from tests.admission.plugins.openshift import Broken, status_of
from tests.admission.plugins.test_security_context_constraint import USE

STRICT = scc("strict", allowPrivilegeEscalation=False)
LOOSE = scc("unbound", allowPrivilegedContainer=True, users=["system:serviceaccount:shop:builder"])
BOTH = {"constraints": [STRICT, LOOSE]}
ROOTFUL, BUILDER = secured({"privileged": True}), secured({"privileged": True}, serviceAccountName="builder")
REFUSED = [f"{OF_APP}privileged"]

EXAMPLES = {
    "it could be created, with defaults": entering(secured(), config=BOTH),
    "beyond the user's SCCs": entering(annotated(ROOTFUL, "openshift.io/scc", "unbound"), REFUSED, BOTH),
    "attach": entering(ROOTFUL, REFUSED, BOTH, "attach"),
    "port forwarding": entering(ROOTFUL, (), BOTH, "portforward"),
    "not the annotated SCC": entering(annotated(secured(), "openshift.io/scc", "unbound"), config=BOTH),
    "the account's SCC": entering(BUILDER, config=BOTH),
    "only the user's SCCs": entering(BUILDER, REFUSED, BOTH | {"countServiceAccount": False}),
    "an SCC by RBAC": entering(ROOTFUL, config=BOTH, cluster=Granting("dev", ROOTFUL, **USE, name="unbound")),
    "no such pod": entering(None, [""], BOTH),
    "no SCCs": entering(secured(), [""]),
}


def test_wording():
    assert messages(EXAMPLES["attach"].validated("SCCExecRestrictions")) == [
        f"{OF_APP}privileged: exec and attach are refused: under the SCC 'strict', a privileged container is not allowed; ask for an SCC that admits this pod"
    ]


def test_a_pod_that_cannot_be_fetched():
    rows = EXAMPLES["no such pod"], entering(None, config=BOTH, cluster=Broken("pods"))
    assert [status_of(one.validated("SCCExecRestrictions"))[0] for one in rows] == [404, 500]
