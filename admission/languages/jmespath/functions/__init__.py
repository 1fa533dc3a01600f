"""JMESPath's own functions and Kyverno's. Each module registers its group."""

from admission.languages.jmespath.functions import (  # noqa: F401
    arithmetic,
    certificates,
    collections,
    encodings,
    network,
    random_text,
    regexes,
    standard,
    strings,
    times,
)
from admission.languages.jmespath.functions.registry import FUNCTIONS

__all__ = ["FUNCTIONS"]
