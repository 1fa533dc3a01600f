from admission.cluster.queries import TakeToken
from tests.admission.plugins.examples import Example, manifest
from tests.support.engine import Answers


def limits(*types, **rest):
    return {"limits": [{"type": type_, "qps": 1, "burst": 2, **rest} for type_ in types]}


def event(namespace="shop", about="web", api="v1"):
    return manifest(api, "Event", namespace=namespace) | {
        "involvedObject" if api == "v1" else "regarding": {"name": about}
    }


EMPTY = Answers({TakeToken("Server", 1, 2, 4096, ""): False})
EXAMPLES = {
    "a token is left": Example(event(), limits("Server")),
    "none is": Example(event(), limits("Server"), [""], cluster=EMPTY),
    "a dry run": Example(event(), limits("Server"), cluster=EMPTY, request={"dryRun": True}),
    "an update": Example(event(), limits("Server"), [""], cluster=EMPTY, request={"operation": "UPDATE"}),
    "a deletion": Example(event(), limits("Server"), cluster=EMPTY, request={"operation": "DELETE"}),
}
