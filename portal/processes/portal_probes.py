"""Probes and metrics of the portal port."""

from collections.abc import Callable, Iterator

from django.conf import settings
from django.db import DatabaseError
from django.db.models import Count, Max, Q
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from admission.webhook.scrape import exposition
from portal.clusters.models import Cluster, only_cluster
from portal.jobs.clock import TOLERANCE
from portal.jobs.models import UNFINISHED, Job, JobSchedule
from portal.overview.alarms import alarms
from portal.overview.checks import State
from portal.overview.health import health
from portal.registration.models import Registration, is_stale
from portal.store.releases import live_number

View = Callable[[HttpRequest], HttpResponseBase]

_OF_A_PROXY = ("Forwarded", "X-Forwarded-For", "X-Real-IP")


def probes(get_response: View) -> View:
    """The first middleware, since the kubelet and Prometheus call by an address that is no allowed host."""
    views: dict[str, View] = {"/healthz": _alive, "/readyz": _ready, "/metrics": _metrics}
    return lambda request: views.get(request.path_info.rstrip("/"), get_response)(request)


def _alive(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", content_type="text/plain")


def _ready(request: HttpRequest) -> HttpResponse:
    try:
        only_cluster()
    except DatabaseError:
        return HttpResponse("the database is away\n", content_type="text/plain", status=503)
    return _alive(request)


def _metrics(request: HttpRequest) -> HttpResponse:
    # They need no login, and tell when enforcement has lapsed. An Ingress must not hand them to its callers.
    if any(name in request.headers for name in _OF_A_PROXY):
        return HttpResponse(
            "scrape this port with no proxy in between\n", content_type="text/plain", status=403
        )
    return HttpResponse(
        exposition(settings.DATA) + generate_latest(_Stored()), content_type=CONTENT_TYPE_LATEST
    )


class _Stored(Collector):
    """What the database says at the moment of the scrape."""

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            number = live_number(cluster := only_cluster())
            families = [GaugeMetricFamily("gatehouse_published_release", "The newest release.", number)]
            families += [*_job_families(cluster), _registration_family(cluster), _alarm_family(cluster)]
            families += _health_families(cluster)
        except DatabaseError:
            families = []
        yield GaugeMetricFamily("gatehouse_database_up", "1 while the database answers.", bool(families))
        yield from families


def _registration_family(cluster: Cluster) -> GaugeMetricFamily:
    family = GaugeMetricFamily("gatehouse_registration", "1 for the registration's state.", labels=["state"])
    if found := Registration.objects.filter(cluster=cluster).first():
        current = State.UNKNOWN if is_stale(found.checked_at) else found.state
        for state in (*Registration.State.values, State.UNKNOWN.value):
            family.add_metric([state], state == current)
    return family


def _health_families(cluster: Cluster) -> list[GaugeMetricFamily]:
    states = GaugeMetricFamily("gatehouse_health", "1 for each check's state.", labels=["check", "state"])
    times = GaugeMetricFamily(
        "gatehouse_health_checked_timestamp_seconds", "When the check last saw anything.", labels=["check"]
    )
    for check in health(cluster):
        for state in State:
            states.add_metric([check.name, state.value], state == check.state)
        times.add_metric([check.name], check.checked_at.timestamp() if check.checked_at else 0)
    return [states, times]


def _alarm_family(cluster: Cluster) -> GaugeMetricFamily:
    family = GaugeMetricFamily("gatehouse_alarm", "1 while the alarm is raised.", labels=["alarm"])
    for alarm in alarms(cluster):
        family.add_metric([alarm.name], bool(alarm.text))
    return family


def _job_families(cluster: Cluster) -> list[GaugeMetricFamily]:
    jobs, schedules = (
        Job.objects.filter(cluster=cluster).order_by(),
        JobSchedule.objects.filter(cluster=cluster),
    )
    unfinished = GaugeMetricFamily("gatehouse_jobs_unfinished", "Jobs that wait or run.", labels=["task"])
    # A job with none gives 0, so that its series does not come and go.
    counts = dict.fromkeys(["heartbeat", *schedules.values_list("name", flat=True)], 0)
    counts |= jobs.values_list("name").annotate(n=Count("id", filter=Q(state__in=UNFINISHED)))
    for name, count in counts.items():
        unfinished.add_metric([name], count)
    failing = GaugeMetricFamily("gatehouse_job_failing", "1 if the job's last run failed.", labels=["task"])
    last_runs = jobs.exclude(state__in=UNFINISHED).values("name").annotate(last=Max("id")).values("last")
    for name, state in jobs.filter(pk__in=last_runs).values_list("name", "state"):
        failing.add_metric([name], state == Job.State.FAILED)
    # A time from a clock that was ahead would hide that jobs have stopped.
    last = jobs.filter(finished_at__lte=timezone.now() + TOLERANCE).aggregate(last=Max("finished_at"))["last"]
    name, meaning = "gatehouse_job_last_finished_timestamp_seconds", "When any job last ended."
    return [unfinished, failing, GaugeMetricFamily(name, meaning, last.timestamp() if last else 0)]
