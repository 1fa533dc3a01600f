from tests.admission.plugins.kit.constraints.rows import OF_APP, Granting, annotated, entering, scc, secured
from tests.admission.plugins.tables.security_context_constraint import USE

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
