from tests.admission.plugins.examples import messages
from tests.admission.plugins.kit.constraints.rows import OF_APP, entering
from tests.admission.plugins.openshift import Broken, status_of
from tests.admission.plugins.tables.scc_exec_restrictions import (
    BOTH,
    EXAMPLES,
)


def test_wording():
    assert messages(EXAMPLES["attach"].validated("SCCExecRestrictions")) == [
        f"{OF_APP}privileged: exec and attach are refused: under the SCC 'strict', a privileged container is not allowed; ask for an SCC that admits this pod"
    ]


def test_a_pod_that_cannot_be_fetched():
    rows = EXAMPLES["no such pod"], entering(None, config=BOTH, cluster=Broken("pods"))
    assert [status_of(one.validated("SCCExecRestrictions"))[0] for one in rows] == [404, 500]
