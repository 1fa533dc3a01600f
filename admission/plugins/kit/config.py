"""The config of a plugin that has none, so that a stray key is refused."""

from admission.documents.schema import Spec


class NoConfig(Spec):
    pass
