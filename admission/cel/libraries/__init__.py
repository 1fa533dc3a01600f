"""The libraries that every kind of policy has, one to a file."""

from admission.cel.environment import Environment
from admission.cel.libraries import conversions, core

STANDARD = Environment().extend(libraries=[module.library for module in (core, conversions)])
KUBERNETES = STANDARD
