"""Objects that plain Kubernetes lacks, such as PodPresets, given as documents of their own."""

from admission.base.errors import Invalid
from admission.documents.document import Document
from admission.releases.document_kinds import identify
from admission.releases.installed_plugins import catalogue
from admission.rule import Companion
from admission.values import with_value


def compile_object(document: Document) -> Companion:
    """It is checked as an item of the config of each plugin that collects its kind."""
    identity, body = identify(document), document.body
    if identity.namespace:
        body = with_value(body, ("metadata", "namespace"), identity.namespace)
    for plugin in catalogue().values():
        if plugin.collects and plugin.collects[0] == document.kind:
            try:
                plugin.compile({plugin.collects[1]: [body]})
            except Invalid as invalid:
                raise Invalid(type(e)(e.cause, fix=e.fix, path=e.path[2:]) for e in invalid.errors) from None
    return Companion(identity, body)
