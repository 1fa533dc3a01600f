"""`x509_decode`. The work is in another module, so that `cryptography` loads only on use."""

from admission.languages.jmespath.functions.registry import STRING, function
from admission.values import JsonObject


@function("x509_decode", STRING)
def x509_decode(pem: str) -> JsonObject:
    from admission.languages.jmespath.x509 import describe

    return describe(pem)
