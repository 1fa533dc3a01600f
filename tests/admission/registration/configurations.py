"""The webhook configurations that a release leads to."""

from admission.cluster.discovery import Discovery
from admission.engine.release import Release
from admission.kube import kinds
from admission.kube.review import Phase
from admission.registration.configurations import Registrant, configuration
from admission.registration.options import Options

SERVED = Discovery(kinds.SERVED)
URL = Options(url="https://gatehouse.example/")


def made(*steps, discovery=SERVED, options=URL, phase=Phase.VALIDATE, current=None):
    return configuration(Release(1, steps), phase, discovery, Registrant("abc", options, b"CA"), current)
