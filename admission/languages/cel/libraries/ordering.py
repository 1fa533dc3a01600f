"""The three methods by which Kubernetes compares quantities and versions."""

from admission.languages.cel.library import Cost, Library


def declare_ordering(library: Library, kind: type) -> None:
    """For a class whose `rank` Python can order."""
    library.method("isLessThan", kind, kind, returns=bool, cost=Cost.FIXED)(lambda a, b: a.rank < b.rank)
    library.method("isGreaterThan", kind, kind, returns=bool, cost=Cost.FIXED)(lambda a, b: a.rank > b.rank)
    library.method("compareTo", kind, kind, returns=int, cost=Cost.FIXED)(
        lambda a, b: (a.rank > b.rank) - (a.rank < b.rank)
    )
