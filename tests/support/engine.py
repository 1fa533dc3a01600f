"""Short ways to a release and a decision, for tests."""

import textwrap

import orjson

from admission.cluster.no_cluster import NoCluster
from admission.cluster.queries import Get
from admission.documents.document import Document
from admission.documents.reader import read_text
from admission.engine.decide import decide
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Phase, Review
from admission.releases.linking import compile_release
from tests.support.shared import shared


def documents(*sources):
    """Each source is YAML text, which may be indented, or a document's body."""
    found = []
    for source in sources:
        if isinstance(source, dict):
            found.append(Document(source))
            continue
        contents = read_text(textwrap.dedent(source), "test.yaml")
        assert not contents.errors, contents.errors
        found += contents.documents
    return found


def release_of(*sources, **options):
    return compile_release(documents(*sources), 1, **options)


def chain(*steps, name="default", **spec):
    return {
        "apiVersion": "gatehouse.dev/v1",
        "kind": "Chain",
        "metadata": {"name": name},
        "spec": {"steps": list(steps), **spec},
    }


def pod(name="web", namespace="shop", spec=None, **metadata):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, **metadata},
        "spec": {"containers": [{"name": "app", "image": "nginx:1.27"}], **(spec or {})},
    }


def captured(name, phase=Phase.VALIDATE):
    """A review that a real apiserver sent."""
    return Review(orjson.loads(shared("data", "reviews", f"{name}.json").read_bytes())["request"], phase)


class Answers(NoCluster):
    """A cluster that knows these queries and these Namespaces' labels, and notes what it was asked."""

    def __init__(self, answers=None, namespaces=None):
        self.answers = dict(answers or {})
        for name, labels in (namespaces or {}).items():
            metadata = {"name": name, "labels": {"kubernetes.io/metadata.name": name, **labels}}
            self.answers[Get("v1", "namespaces", "", name)] = {"kind": "Namespace", "metadata": metadata}
        self.asked = []

    def answer(self, query, deadline):
        self.asked.append(query)
        if query not in self.answers:
            return super().answer(query, deadline)
        if isinstance(self.answers[query], Exception):
            raise self.answers[query]
        return self.answers[query]


def validate(release, manifest, cluster=None, **request):
    return decide(release, manifest_review(manifest, Phase.VALIDATE, **request), cluster or NoCluster())


def mutate(release, manifest, cluster=None, **request):
    return decide(release, manifest_review(manifest, Phase.MUTATE, **request), cluster or NoCluster())
