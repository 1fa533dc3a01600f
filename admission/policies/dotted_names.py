"""Variables that a values file or a policy names by a dotted path."""

import csv


def split_name(name: str) -> list[str]:
    """The keys of a dotted name. A key that holds a dot is in double quotes."""
    return next(csv.reader([" ".join(name.splitlines())], delimiter=".")) or [""]
