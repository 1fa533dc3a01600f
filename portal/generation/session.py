"""What one run of a job holds: the cluster, the live rules, and the one way to write."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from admission.cluster.api import JSON, ApiError, path_of
from admission.cluster.connection import Connection
from admission.cluster.live import LiveCluster, open_cluster
from admission.errors import LookupFailed, PolicyError, describe
from admission.generation.evaluating import Evaluated, evaluate
from admission.generation.later import MANAGER, Actor, actors_of
from admission.generation.plan import Place
from admission.limits import Deadline
from admission.spool.settings import LogSettings
from admission.values import Json, JsonObject, dig
from portal.generation.settings import Settings
from portal.jobs.runner import JobFailed
from portal.store.releases import live_release

WRITE_SECONDS = 40.0
"""Admission alone may take 30."""


class Failure(Exception):
    """Its text is safe to store and to show."""


class Refused(Failure):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Hopeless(Failure):
    """Another attempt would end the same way."""


class Session:
    def __init__(self, cluster: LiveCluster, username: str, alive: Callable[[], None]) -> None:
        self.cluster = cluster
        self.username = username
        self._alive = alive
        self.settings = Settings.from_environment()
        self.secret_paths = LogSettings.from_environment().redact.hidden
        self._started = self._checked = self._next_write = time.monotonic()

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self._started, 3)

    def alive(self) -> None:
        """Raises if another worker has taken over the job. That takes many seconds, so it seldom asks."""
        if time.monotonic() - self._checked > 1:
            self._checked = time.monotonic()
            self._alive()

    def actor(self, key: tuple[str, str]) -> Actor | None:
        """From the release that is live now, so that a rule stops acting as soon as it is told to."""
        return actors_of(live_release()).get(key)

    def evaluate(self, actor: Actor, trigger: JsonObject, request: JsonObject) -> Evaluated:
        return evaluate(actor, trigger, request, self.cluster, self.secret_paths)

    def read(self, place: Place) -> JsonObject | None:
        return self.cluster.api.get(place.path, Deadline())

    def write(
        self,
        method: str,
        place: Place,
        body: Json,
        *,
        secret: bool,
        content_type: str = JSON,
        subresource: str = "",
        **query: str,
    ) -> JsonObject:
        """With `secret`, a refusal is not quoted: the apiserver and other hooks repeat values in theirs."""
        time.sleep(max(0.0, self._next_write - time.monotonic()))
        self._next_write = time.monotonic() + 1 / self.settings.write_rate
        path = place.collection if method == "POST" else f"{place.path}/{subresource}".removesuffix("/")
        query = {} if method == "DELETE" else {"fieldManager": MANAGER} | query
        try:
            stored: JsonObject = self.cluster.api.call(
                method, path, Deadline(WRITE_SECONDS), body, query=query, content_type=content_type
            )
        except ApiError as error:
            withheld = (
                f"the apiserver answered {error.status}; the details may quote a Secret, and are withheld"
            )
            what = {"POST": "creating", "DELETE": "deleting"}.get(method, "updating")
            message = describe(f"{what} {place}", withheld if secret else str(error))
            raise Refused(message, error.status) from None
        return stored


@contextmanager
def open_session(alive: Callable[[], None]) -> Iterator[Session]:
    """Fails the job if the cluster is away, so that an outage uses up nobody's attempts."""
    try:
        with closing(open_cluster(Connection.from_environment())) as cluster:
            if not isinstance(cluster, LiveCluster):
                raise JobFailed("there is no cluster; give --kubeconfig or --in-cluster")
            review = cluster.api.call(
                "POST", path_of("authentication.k8s.io/v1", "selfsubjectreviews"), Deadline(), {}
            )
            yield Session(cluster, dig(review, "status", "userInfo", "username"), alive)
    except (LookupFailed, PolicyError) as error:
        raise JobFailed(str(error)) from None
