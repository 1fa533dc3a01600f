"""The targets by name."""

from devtools.fuzz.calls import reviews, spool
from devtools.fuzz.expressions import cel, patterns, variables
from devtools.fuzz.rego import rego
from devtools.fuzz.scalars import images, quantities

TARGETS = {one.__name__: one for one in (cel, rego, variables, patterns, quantities, images, spool, reviews)}
