"""What one run of a job holds: the cluster, the live rules, and the one way to write."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from admission.base.errors import LookupFailed, PolicyError, describe
from admission.base.limits import Deadline
from admission.cluster.api import JSON, ApiError, path_of
from admission.cluster.live import LiveCluster, open_cluster
from admission.engine.generation.deferred import MANAGER, Actor, actors_of
from admission.engine.generation.plan import Place
from admission.spool.redaction import Redactor
from admission.spool.settings import MaskSettings
from admission.values import Json, JsonObject, dig
from portal.clusters.context import ClusterContext
from portal.config.sections import GenerationSettings
from portal.generation.evaluating import Evaluated, evaluate
from portal.jobs.handlers import JobFailed
from portal.store.releases import live_release

WRITE_SECONDS = 40.0
"""Admission alone may take 30."""


class Failure(Exception):
    """Its text is safe to store, and to show to those who see every namespace."""

    def __init__(self, message: str, own_part: str = "") -> None:
        super().__init__(message)
        self.own_part = own_part
        """What may be told to those who see only the trigger's namespace."""


class WriteRejected(Failure):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Hopeless(Failure):
    """Another attempt would end the same way."""


class Session:
    def __init__(
        self,
        context: ClusterContext,
        settings: GenerationSettings,
        masks: MaskSettings,
        live: LiveCluster,
        username: str,
        alive: Callable[[], None],
    ) -> None:
        self.cluster = context.cluster
        self.excluded = context.options.exclusions
        self.live = live
        self.username = username
        self._alive = alive
        self.settings = settings
        self.redactor = Redactor(masks)
        self.secret_paths = self.redactor.masks.settings.hidden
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
        return actors_of(live_release(self.cluster)).get(key)

    def evaluate(self, actor: Actor, trigger: JsonObject, request: JsonObject) -> Evaluated:
        return evaluate(actor, trigger, request, self.live, self.redactor)

    def read(self, place: Place) -> JsonObject | None:
        return self.live.api.get(place.path, Deadline())

    def write(
        self,
        method: str,
        place: Place,
        body: Json,
        *,
        secret: bool,
        exposed: bool = False,
        content_type: str = JSON,
        subresource: str = "",
        **query: str,
    ) -> JsonObject:
        """With `secret`, a refusal is not quoted: the apiserver and other hooks repeat values in theirs.

        With `exposed`, or a masked value in the body, only a refusal that cannot repeat one is.
        """
        time.sleep(max(0.0, self._next_write - time.monotonic()))
        self._next_write = time.monotonic() + 1 / self.settings.write_rate
        path = place.collection if method == "POST" else f"{place.path}/{subresource}".removesuffix("/")
        query = {} if method == "DELETE" else {"fieldManager": MANAGER} | query
        try:
            stored: JsonObject = self.live.api.call(
                method, path, Deadline(WRITE_SECONDS), body, query=query, content_type=content_type
            )
        except ApiError as error:
            cause = str(error)
            if secret:
                cause = _withheld(error, "a Secret")
            elif _may_quote(error) and (exposed or self.redactor.masks.paths_in(body)):
                cause = _withheld(error, "a masked value")
            what = {"POST": "creating", "DELETE": "deleting"}.get(method, "updating")
            raise WriteRejected(describe(f"{what} {place}", cause), error.status) from None
        return stored


def _may_quote(error: ApiError) -> bool:
    """A missing permission, a full quota, a missing namespace and a conflict name no value."""
    return error.status not in (403, 404, 409) or bool(re.search("denied (the )?request", str(error)))


def _withheld(error: ApiError, what: str) -> str:
    own = re.search(r"\(decision [0-9a-f]{32}\)", str(error))
    withheld = f"the apiserver answered {error.status}; the details may quote {what}, and are withheld"
    return f"{withheld} {own[0]}" if own else withheld


@contextmanager
def open_session(
    context: ClusterContext, settings: GenerationSettings, masks: MaskSettings, alive: Callable[[], None]
) -> Iterator[Session]:
    """Fails the job if the cluster is away, so that an outage uses up nobody's attempts."""
    try:
        with closing(open_cluster(context.connection)) as live:
            if not isinstance(live, LiveCluster):
                raise JobFailed("there is no cluster; give --kubeconfig or --in-cluster")
            review = live.api.call(
                "POST", path_of("authentication.k8s.io/v1", "selfsubjectreviews"), Deadline(), {}
            )
            yield Session(
                context, settings, masks, live, dig(review, "status", "userInfo", "username"), alive
            )
    except (LookupFailed, PolicyError) as error:
        raise JobFailed(str(error)) from None
