"""A page names no flag of the command line."""

import re

import pytest
from django.utils import timezone

from admission.cluster.queries import NO_HOSTS
from admission.images.spec import NO_PROVIDERS
from admission.releases.installed_plugins import catalogue
from portal.clusters.models import only_cluster
from portal.jobs.models import Job
from portal.registration.models import Registration
from portal.ui.templatetags.wording import without_flags

ASK = "ask whoever runs Gatehouse to"
MESSAGES = {
    NO_HOSTS: f"no host may be called; {ASK} allow it",
    NO_PROVIDERS[1]: "name that cloud's credential helper in Gatehouse's file of registry logins",
    "allow it with --allow-secret a/b; or not": f"{ASK} allow a/b; or not",
    "give --exclude-namespace kyverno": f"{ASK} exclude kyverno",
    "give --adopt-kyverno to take it over": f"{ASK} have it take it over",
    "give --ttl-kind Job.batch": f"{ASK} let that label delete the kind Job.batch",
    "a policy's own: give --read-only to the container": "a policy's own: give --read-only to the container",
}


@pytest.mark.parametrize("message", MESSAGES)
def test_a_flag_becomes_whom_to_ask(message):
    assert without_flags(message) == MESSAGES[message]


def test_failures_on_pages_name_no_flag(author):
    cluster, error = (
        only_cluster(),
        "there is no cluster; start the workers with --kubeconfig or --in-cluster",
    )
    job = Job.objects.create(
        cluster=cluster, name="scan", state="failed", error=error, finished_at=timezone.now()
    )
    detail = "the webhook has no address; give --webhook-url or --webhook-service"
    Registration.objects.create(cluster=cluster, state="failed", detail=detail)
    for path in ("jobs/job/", f"jobs/job/{job.pk}/change/", "findings/scan/", "findings/finding/"):
        text = author.get(f"/admin/{path}").text
        assert (f"{ASK} connect it" in text, "--kubeconfig" in text) == (True, False), path
    for path in ("", "registration/registration/"):
        text = author.get(f"/admin/{path}").text
        assert (f"{ASK} give it an address" in text, "--webhook-url" in text) == (True, False), path


def test_no_plugins_page_names_a_flag(author):
    for name in catalogue():
        page = author.get("/admin/store/chain/plugins/", {"name": name})
        told = page.text.partition('<h2 class="gh-wrap">')[2].partition("All plugins")[0]
        assert (name in told, re.findall(r"(?<![\w-])--[a-z][\w-]+", told)) == (True, []), name
