"""Stored content, and forms as a browser would post them."""

import html
from collections import defaultdict
from html.parser import HTMLParser

from portal.people.access import local_access
from portal.store.drafts import save_documents
from portal.store.importing import Request, import_documents
from portal.store.proposals import unpublished
from tests.support.clusters import context
from tests.support.engine import documents

PUBLISH = "/admin/store/release/publish/"
PLAYGROUND = "/admin/playground/storedtest/try/"


def draft(*sources):
    return save_documents(documents(*sources), author=local_access()).entries


def live(*sources, source=""):
    import_documents(context(), documents(*sources), Request(publish=True), local_access(source))


def review(client):
    """The publish page with every draft ticked, whoever wrote it."""
    return client.get(PUBLISH, {"revision": [change.after.pk for change in unpublished()]})


def playground_fields(client):
    """With every draft ticked, whoever wrote it."""
    page = client.get(PLAYGROUND)
    return fields_of(page) | {"draft": [change.entry.pk for change, _ in page.context["drafts"]]}


def text_of(response):
    return html.unescape(response.content.decode())


def rule_policy(name, kinds=("Pod",), namespace="", **rule):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    rules = [{"name": "rule", "match": {"any": [{"resources": {"kinds": list(kinds)}}]}, **rule}]
    kind = "Policy" if namespace else "ClusterPolicy"
    return {"apiVersion": "kyverno.io/v1", "kind": kind, "metadata": metadata, "spec": {"rules": rules}}


def labeller(name, **labels):
    return rule_policy(name, mutate={"patchStrategicMerge": {"metadata": {"labels": labels}}})


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values = defaultdict(list)
        self.open = self.select = None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name = None if "disabled" in given or "form" in given else given.get("name")
        if tag == "input" and name and (given.get("type") != "checkbox" or "checked" in given):
            self.values[name].append(given.get("value", ""))
        elif tag in ("textarea", "select") and name:
            self.values[name].append(None)
            self.select, self.open = name, name if tag == "textarea" else None
        elif tag == "option" and (self.values[self.select][-1] is None or "selected" in given):
            self.values[self.select][-1] = given.get("value")
            self.open = None if "value" in given else self.select

    def handle_data(self, data):
        if self.open:
            self.values[self.open][-1], self.open = data.removeprefix("\n").replace("\n", "\r\n"), None


def fields_of(response):
    """What a browser would post from this page if nothing were touched."""
    parser = _Fields()
    parser.feed(response.content.decode())
    return dict(parser.values)
