"""Objects that are given in their original YAML, with whatever a server added to them."""

from collections import Counter
from collections.abc import Iterable

from pydantic import ConfigDict, Field

from admission.documents.schema import Spec

AS_WRITTEN = "As in the original YAML."


class Named(Spec):
    model_config = ConfigDict(extra="ignore")
    name: str = Field(min_length=1, description="The name. Fields that a server adds are ignored.")


def refuse_twins(what: str, names: Iterable[str]) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise ValueError(f"the {what} {name!r} is given twice; remove or rename one")
