from tests.admission.plugins.beside_apiserver.cases import Case, Table, create, delete, patch
from tests.admission.plugins.world import namespace, thing

MAP = thing("v1", "ConfigMap", "settings", {"namespace": "shop"})
OTHER_MAP = thing("v1", "ConfigMap", "other", {"namespace": "shop"})
DATA = {"data": {"a": "b"}}
ENDING = [MAP, delete(namespace())]

TABLES = [
    Table("AlwaysAdmit", {"everything passes": Case(create(MAP), patch(MAP, DATA), delete(MAP))}),
    Table(
        "AlwaysDeny",
        {
            "nothing passes": Case(
                create(OTHER_MAP, 403), patch(MAP, DATA, 403), delete(MAP, 403), given=[MAP]
            ),
            "cluster-scoped": Case(create(namespace("frozen"), 403)),
        },
        alone=True,
    ),
    Table(
        "NamespaceLifecycle",
        {
            "protected": Case(
                *(delete(namespace(name), 403) for name in ("default", "kube-system", "kube-public"))
            ),
            "unprotected": Case(delete(namespace(), shows="Terminating")),
            "missing": Case(create(MAP, 404), exists=False),
            "terminating": Case(create(OTHER_MAP, 403), patch(MAP, DATA), delete(MAP), given=ENDING),
        },
    ),
    Table(
        "NamespaceExists",
        {
            "missing": Case(create(MAP, 404), exists=False),
            "terminating": Case(create(OTHER_MAP), patch(MAP, DATA), delete(MAP), given=ENDING),
            "cluster-scoped": Case(create(namespace()), exists=False),
        },
        alone=True,  # NamespaceLifecycle comes first, and would answer for it
    ),
]
