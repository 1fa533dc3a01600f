"""Which clusters a page is about. The choice is `?cluster=NAME`, so that a link or a form keeps it."""

from dataclasses import dataclass
from urllib.parse import urlencode

from django.http import Http404, HttpRequest

from portal.clusters.models import Cluster
from portal.people.access import access_of
from portal.people.clusters import NoSuchCluster, choose_cluster, choose_clusters

PARAMETER = "cluster"
_OF_ONE_LIST = (PARAMETER, "p", "page", "before", "after", "id")


@dataclass(frozen=True)
class Picker:
    """For portal/picker.html, which the base template draws if a page gives it a `picker`."""

    chosen: list[Cluster]
    offered: list[Cluster]
    """Empty where there is nothing to choose."""
    many: bool
    is_all: bool
    kept: list[tuple[str, str]]
    """The rest of the page's query."""

    @property
    def cluster(self) -> Cluster:
        return self.chosen[0]

    @property
    def has_several(self) -> bool:
        return len(self.chosen) > 1

    @property
    def names(self) -> list[str]:
        """What a link must name to be about the same clusters."""
        return [] if self.is_all or not self.offered else [one.name for one in self.chosen]

    @property
    def query(self) -> str:
        return query_for(self.names)


def pick(request: HttpRequest, *, many: bool = True) -> Picker:
    """A page that is about one cluster takes the first that is named."""
    access, names = access_of(request.user), [name for name in request.GET.getlist(PARAMETER) if name]
    usual = choose_clusters(access)
    try:
        if many:
            chosen = choose_clusters(access, names) if names else usual
        else:
            chosen = [choose_cluster(access, *names[:1])]
    except NoSuchCluster:
        raise Http404("There is no such cluster") from None
    offered = list(dict.fromkeys((*usual, *chosen)))
    kept = [(key, one) for key, values in request.GET.lists() if key not in _OF_ONE_LIST for one in values]
    return Picker(chosen, offered if offered[1:] else [], many, many and not names, kept)


def query_for(names: list[str]) -> str:
    return f"?{urlencode({PARAMETER: names}, doseq=True)}" if names else ""
