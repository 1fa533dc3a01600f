"""Load the compilers ahead of time, for a server whose first policy must hold as quickly as any other."""

from string import Template

from admission.documents.kinds import Role
from admission.documents.reader import read_text
from admission.releases.document_kinds import compile_document, kind_of
from admission.releases.families import FAMILIES


def warm_compilers() -> None:
    """Imports, grammars and models are made on first use, so it compiles a starter of each kind.

    Call it before children fork, which would each spend up to half a second on their first policy.
    """
    for starters in filter(None, (family.starters for family in FAMILIES)):
        text = Template(starters.read_text()).safe_substitute(namespace="default")
        for document in read_text(text).documents:
            if (kind := kind_of(document)).crd and kind.role not in (Role.EXCEPTION, Role.CHAIN):
                compile_document(document)
