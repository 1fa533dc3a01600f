"""One document, compiled. A release is linked from these."""

from dataclasses import dataclass

from admission.base.errors import PolicyError
from admission.documents.document import Document
from admission.documents.identity import Identity
from admission.documents.kinds import Role
from admission.engine.chain import Chain, PolicySettings
from admission.rule import Companion, Exemption, Program


@dataclass(frozen=True, slots=True)
class Compiled:
    document: Document
    identity: Identity
    role: Role
    value: Program | Companion | Exemption | Chain | PolicySettings
    warnings: tuple[PolicyError, ...]
