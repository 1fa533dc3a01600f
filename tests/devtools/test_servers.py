"""Each real part answers."""

import json

import psycopg
import pytest
from redis import Redis

from devtools.process import is_listening, wait_until

PODS = "/api/v1/namespaces/default/pods"


def pod(name, **spec):
    return {"metadata": {"name": name}, "spec": {"containers": [{"name": "app", "image": "app:1"}], **spec}}


def test_a_request_shows_status_body_and_warnings(control_plane):
    body = pod("rig", colour="red")
    reply = control_plane.request("POST", f"{PODS}?dryRun=All", body)
    assert (reply.status, reply.body["kind"]) == (201, "Pod")
    assert reply.warnings == ['unknown field "spec.colour"']


def test_kubectl_acts_as_either_user(control_plane):
    whoami = control_plane.kubectl("auth", "whoami", "-o", "json", user="dev", check=True)
    assert json.loads(whoami.stdout)["status"]["userInfo"]["groups"] == ["developers", "system:authenticated"]
    assert control_plane.request("GET", "/api/v1/secrets", user="dev").status == 403
    assert control_plane.kubectl("get", "secrets").returncode == 0


def test_mutating_admission_policies_are_served(control_plane):
    path = "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies"
    assert control_plane.request("GET", path).status == 200


def test_a_control_plane_keeps_its_data_until_it_ends(unstarted_control_plane):
    with unstarted_control_plane(controllers=True) as plane:
        assert plane.request("POST", PODS, pod("kept")).status == 201
        plane.restart()
        assert plane.request("GET", f"{PODS}/kept").body["spec"]["serviceAccountName"] == "default"
        processes = list(plane.processes)
    assert [process.popen.poll() is not None for process in processes] == [True] * 3
    assert not plane.folder.exists()
    assert not is_listening(plane.port)


def test_a_bad_flag_is_reported_from_the_log(new_control_plane):
    with pytest.raises(RuntimeError, match="unknown flag: --colour"):
        new_control_plane("--colour")


def test_postgres_keeps_each_database_apart_and_across_a_restart(postgres, postgres_server):
    with psycopg.connect(postgres) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 7")
    postgres_server.restart()
    with psycopg.connect(postgres) as connection:
        assert connection.execute("TABLE kept").fetchall() == [(7,)]
    with psycopg.connect(postgres_server.create_database()) as connection:
        assert connection.execute("SELECT to_regclass('kept')").fetchone() == (None,)


def test_redis_forgets_in_a_restart(redis, redis_server):
    with Redis.from_url(redis) as client:
        assert client.incr("count") == 1
    redis_server.restart()
    with Redis.from_url(redis) as client:
        assert client.get("count") is None


def test_the_peers_run_offline(kyverno, opa):
    assert "1.17.1" in kyverno("version").stdout
    assert opa("eval", "--format=raw", "--stdin-input", "input.a + 1", input='{"a": 2}').stdout == "3\n"


def test_a_page_reports_its_errors(page, console_errors):
    page.set_content("<h1>Hello</h1><script>console.error('logged'); throw Error('thrown')</script>")
    wait_until(lambda: page.inner_text("h1") == "Hello" and len(console_errors) == 2)
    assert [error.split()[0] for error in console_errors] == ["logged", "thrown"]
    console_errors.clear()


def test_a_real_part_marks_its_test(redis, request):
    assert request.node.get_closest_marker("servers")
