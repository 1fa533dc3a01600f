"""Objects and clusters for the tables of OpenShift's plugins."""

from admission.base.errors import Invalid, LookupFailed
from admission.engine.reply import response
from admission.images.queries import ImageData
from admission.releases.installed_plugins import find_plugin
from tests.admission.plugins.examples import manifest
from tests.admission.plugins.world import World


class Broken(World):
    """A world in which queries about one resource fail."""

    def __init__(self, resource, *objects, **rest):
        super().__init__(*objects, **rest)
        self.resource = resource

    def answer(self, query, deadline):
        if getattr(query, "resource", None) == self.resource:
            raise LookupFailed("the apiserver answered 404")
        return super().answer(query, deadline)


class WithImages(World):
    """`images` maps a full reference to its data, or to the error of its registry."""

    def __init__(self, images, *objects):
        super().__init__(*objects)
        self.images = images

    def answer(self, query, deadline):
        if not isinstance(query, ImageData):
            return super().answer(query, deadline)
        if isinstance(found := self.images.get(query.reference), Exception):
            raise found
        return found


def by(username, *groups):
    """The `request` of an Example."""
    return {"userInfo": {"username": username, "groups": list(groups)}}


def right(verb, resource, group="", **rest):
    """A grant of a World, in the namespace `shop`."""
    resource, _, subresource = resource.partition("/")
    fields = {"group": group, "resource": resource, "subresource": subresource, "namespace": "shop", **rest}
    return {"verb": verb} | {key: value for key, value in fields.items() if value}


def build(strategy=None, kind="BuildConfig", source=None, **metadata):
    spec = {"strategy": strategy or {}} | ({"source": source} if source else {})
    return manifest("build.openshift.io/v1", kind, spec, **metadata)


def limit_range(*items, name="limits"):
    return manifest("v1", "LimitRange", {"limits": list(items)}, name=name)


def status_of(decision):
    status = response(decision)["status"]
    return status["code"], status["message"]


def mistake(plugin, config):
    try:
        find_plugin(plugin).compile(config)
    except Invalid as invalid:
        return str(invalid)
    return ""
