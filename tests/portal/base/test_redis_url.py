"""REDIS_URL with TLS and with Sentinel, on real servers."""

import subprocess
import sys
from contextlib import ExitStack

import pytest
from celery import current_app
from kombu.exceptions import OperationalError

from admission.base.errors import PolicyError
from devtools.credentials import write_certificate
from devtools.environment import clean_environment
from devtools.gatehouse import COMMAND
from devtools.process import Process, wait_until
from devtools.redis import Redis, Sentinel
from portal.base.broker import QUICK_QUEUE, celery_app
from portal.base.redis_url import broker_settings

WORKER = """
import pathlib, django
from portal.base.broker import QUICK_QUEUE, celery_app
django.setup()
from portal.processes import workers

@celery_app().task(name="touch")
def touch(path):
    pathlib.Path(path).touch()

workers._consume("quick", QUICK_QUEUE)
"""


@pytest.fixture(scope="module")
def authorities(tmp_path_factory):
    return {name: write_certificate(tmp_path_factory.mktemp(name), name) for name in ("ours", "another")}


@pytest.fixture(scope="module")
def secured(installed, authorities):
    installed("redis-server")
    with Redis(password="hush", tls=authorities["ours"].parent) as server:
        yield server


@pytest.fixture
def app_for(settings):
    """The portal's Celery application, made anew for a URL."""

    def make(url, ca=""):
        settings.REDIS_BROKER = broker_settings(url, str(ca))
        app = celery_app.__wrapped__()
        return stack.enter_context(app)

    before = current_app._get_current_object()
    with ExitStack() as stack:
        yield make
    before.set_current()


def refusal(app):
    try:
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except OperationalError as error:
        return str(error)
    return None


CASES = {  # name: (host, query, the CA in the variable, the refusal)
    "an unknown CA": ("127.0.0.1", "", None, "self-signed certificate"),
    "another CA": ("127.0.0.1", "", "another", "self-signed certificate"),
    "its CA": ("127.0.0.1", "", "ours", None),
    "another name": ("localhost", "", "ours", "Hostname mismatch"),
    "its CA in the URL": ("127.0.0.1", "?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={ours}", None, None),
    "its CA in the URL, another name": ("localhost", "?ssl_ca_certs={ours}", None, "Hostname mismatch"),
    "the name is waived": ("localhost", "?ssl_check_hostname=false", "ours", None),
    "only the name is waived": ("localhost", "?ssl_check_hostname=false", None, "self-signed certificate"),
    "everything is waived": ("localhost", "?ssl_cert_reqs=none", None, None),
}


@pytest.mark.parametrize("host, query, ca, expected", CASES.values(), ids=list(CASES))
def test_the_certificate_is_verified(secured, authorities, app_for, host, query, ca, expected):
    url = secured.url.replace("127.0.0.1", host) + query.format(**authorities)
    found = refusal(app_for(url, authorities.get(ca, "")))
    assert expected in found if expected else found is None


def test_a_worker_says_why_it_cannot_connect_and_heeds_no_other_variable(secured, tmp_path):
    env = {"REDIS_URL": secured.url, "CELERY_BROKER_URL": f"{secured.url}?ssl_cert_reqs=none"}
    env |= {"GATEHOUSE_DATA_DIR": str(tmp_path), "CELERY_SKIP_CHECKS": "1"}
    with Process([sys.executable, "-c", WORKER], tmp_path / "log", env=env) as worker:
        wait_until(lambda: "certificate verify failed" in worker.output(), "the refusal")
        assert "hush" not in worker.output()


def test_tasks_run_again_after_a_sentinel_has_replaced_the_master(installed, authorities, app_for, tmp_path):
    installed("redis-server")
    ca = authorities["ours"]
    with ExitStack() as stack:
        master = stack.enter_context(Redis("repl-diskless-sync-delay 0", password="hush", tls=ca.parent))
        follows = f"replicaof 127.0.0.1 {master.port}", "masterauth hush"
        replica = stack.enter_context(Redis(*follows, password="hush", tls=ca.parent))
        with replica.client() as client:
            wait_until(lambda: client.info()["master_link_status"] == "up", "the replica")
        watches = f"monitor main 127.0.0.1 {master.port} 1", "auth-pass main hush"
        watches += ("down-after-milliseconds main 2000", "failover-timeout main 5000")
        sentinel = Sentinel(*(f"sentinel {line}" for line in watches), password="quiet", tls=ca.parent)
        with stack.enter_context(sentinel).client() as client:
            wait_until(lambda: client.sentinel_slaves("main"), "Sentinel to know the replica")
        with Sentinel() as stopped:
            hosts = f"127.0.0.1:{stopped.port},127.0.0.1:{sentinel.port}"
        url = f"sentinels://:hush@{hosts}/1?master_name=main&sentinel_password=quiet"
        for unverified in (app_for(url), app_for(url.replace("127.0.0.1", "localhost"), ca)):
            why = refusal(unverified)
            assert ("certificate verify failed" in why, "hush" in why, "quiet" in why) == (True, False, False)

        env = {"REDIS_URL": url, "GATEHOUSE_REDIS_CA": str(ca), "GATEHOUSE_DATA_DIR": str(tmp_path)}
        worker = Process(
            [sys.executable, "-c", WORKER], tmp_path / "log", env=env | {"CELERY_SKIP_CHECKS": "1"}
        )
        stack.enter_context(worker)
        app = app_for(url, ca)

        def done(file):
            app.send_task("touch", args=[str(file)], queue=QUICK_QUEUE)
            return file.exists()

        worker.wait_ready(lambda: done(tmp_path / "before"))
        master.stop()
        worker.wait_ready(lambda: done(tmp_path / "after"), ignore=(OperationalError,))
        assert "hush" not in worker.output()


def test_sentinel_without_tls(redis_server, app_for):
    with Sentinel(f"sentinel monitor main 127.0.0.1 {redis_server.port} 1") as sentinel:
        url = f"sentinel://127.0.0.1:{sentinel.port}/0?master_name="
        assert "No master found for 'other'" in refusal(app_for(f"{url}other"))
        app_for(f"{url}main").send_task("touch", queue="by-sentinel")
    with redis_server.client() as client:
        assert client.llen("by-sentinel") == 1


MISTAKES = {  # name: (URL, the CA, the error)
    "no scheme": ("hush@localhost:6379", "", "no URL of Redis"),
    "another broker": ("amqp://:hush@localhost", "", "no URL of Redis"),
    "a slash in the password": ("redis://:hush/hush@localhost/0", "", "percent-encoded"),
    "Celery's list": ("sentinel://:hush@localhost;sentinel://localhost", "", "HOST:26379,HOST:26379"),
    "a database's name": ("redis://:hush@localhost/main", "", "not the number of a database"),
    "no master": ("sentinel://:hush@localhost", "", "names no master"),
    "a misspelt parameter": ("sentinel://localhost?master_name=a&password=hush", "", "unknown parameter"),
    "two hosts": ("redis://:hush@localhost:1,localhost:2", "", "are for Sentinel"),
    "a CA without TLS": ("redis://:hush@localhost", __file__, "begin it with rediss://"),
    "a misspelt mode": ("rediss://:hush@localhost?ssl_cert_reqs=requird", "", "ssl_cert_reqs is unknown"),
    "no such CA": (
        "rediss://:hush@localhost",
        "nowhere.crt",
        "GATEHOUSE_REDIS_CA: nowhere.crt cannot be read",
    ),
    "a CA that is none": ("rediss://:hush@localhost", __file__, "holds no certificate"),
}


@pytest.mark.parametrize("url, ca, expected", MISTAKES.values(), ids=list(MISTAKES))
def test_mistakes(url, ca, expected):
    with pytest.raises(PolicyError, match=expected) as caught:
        broker_settings(url, ca)
    assert "hush" not in str(caught.value)


def test_a_mistake_stops_a_server_with_one_line(tmp_path):
    env = clean_environment(REDIS_URL="sentinel://127.0.0.1:1", GATEHOUSE_DATA_DIR=str(tmp_path))
    done = subprocess.run([*COMMAND, "worker"], env=env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert done.stderr.startswith("Error: REDIS_URL: it names no master")
