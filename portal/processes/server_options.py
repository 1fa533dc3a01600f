"""Flags of the commands that keep running: serve, webhook, portal, relay and worker."""

import functools
import ipaddress
import logging.config
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import click

from admission.cluster.connection import Connection
from admission.registration.options import Options
from portal.base import process_logging
from portal.config import config
from portal.config.sections import ProcessLogging
from portal.flags.database import data_dir_option
from portal.flags.decorators import FILE, Command, stacked
from portal.flags.errors import BadInput
from portal.processes.ports_and_locks import Address
from portal.processes.webhook import WebhookOptions

OWN_KUBECONFIG = "default.yaml"
"""That of the cluster which every installation starts with."""

_PORT = click.IntRange(1, 65535)
_COUNT = click.IntRange(1, 256)


def _ip_address(_context: click.Context, _option: click.Parameter, text: str) -> str:
    try:
        return str(ipaddress.ip_address("127.0.0.1" if text == "localhost" else text.strip("[]")))
    except ValueError:
        raise click.BadParameter(f"{text!r} is no IP address; 0.0.0.0 stands for all of them") from None


def _urls(_context: click.Context, _option: click.Parameter, urls: tuple[str, ...]) -> tuple[str, ...]:
    for url in urls:
        try:
            parts = urlsplit(url)
            is_origin = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_origin = False
        if not is_origin or parts.path.strip("/") or parts.username:
            raise click.BadParameter(f"{url!r} is not like https://gatehouse.example.com, with no path")
    return urls


def server_options(function: Command) -> Command:
    """Adds --data-dir, --log-level and --log-format, and starts logging."""

    @data_dir_option
    @click.option(
        "--log-level", type=click.Choice(process_logging.LEVELS, case_sensitive=False), default="warning"
    )
    @click.option("--log-format", type=click.Choice(process_logging.FORMATS), default="text")
    @functools.wraps(function)
    def wrapper(log_level: str, log_format: Literal["text", "json"], **rest: Any) -> Any:
        config.logging = ProcessLogging.model_construct(log_level=log_level, log_format=log_format)
        logging.config.dictConfig(process_logging.logging_config())
        return function(**rest)

    return wrapper


def portal_options(function: Command) -> Command:
    """Adds the portal's flags. Its address arrives as `portal`, and its URLs go to the settings."""

    @click.option("--portal-port", type=_PORT, default=8000, help="The port of the pages and the API.")
    @click.option("--portal-address", default="127.0.0.1", callback=_ip_address, help="Its IP address.")
    @click.option(
        "--portal-url",
        multiple=True,
        metavar="URL",
        callback=_urls,
        help="Where browsers reach the portal, if not at that address. Repeatable.",
    )
    @functools.wraps(function)
    def wrapper(portal_port: int, portal_address: str, portal_url: tuple[str, ...], **rest: Any) -> Any:
        address = Address(portal_address, portal_port)
        urls = tuple(" ".join(portal_url).split()) or (f"http://{address.local}",)
        config.portal = config.portal.model_copy(update={"portal_url": urls})
        return function(portal=address, **rest)

    return wrapper


def webhook_options(drain_seconds: float) -> Callable[[Command], Command]:
    """Adds the webhook's flags, which arrive as `webhook`."""
    flags = stacked(
        click.option(
            "--webhook-port", type=_PORT, default=8443, help="The TLS port that the apiserver calls."
        ),
        click.option("--webhook-address", default="127.0.0.1", callback=_ip_address, help="Its IP address."),
        click.option("--status-port", type=_PORT, help="A plain port there, for probes and metrics only."),
        click.option("--workers", type=_COUNT, default=2, help="Webhook processes."),
        click.option(
            "--threads",
            type=_COUNT,
            default=32,
            help="Reviews at once in each, beside those that wait for other webhooks.",
        ),
        click.option(
            "--tls-name",
            multiple=True,
            metavar="HOST",
            help="Another name or address for the certificate made here. Repeatable.",
        ),
        click.option(
            "--client-ca", type=FILE, help="Accept only callers with a client certificate from this CA."
        ),
        click.option(
            "--drain-seconds",
            type=click.FloatRange(0, 3600),
            default=drain_seconds,
            help="The longest that a stopping webhook waits for calls to cease.",
        ),
    )

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def wrapper(**given: Any) -> Any:
            host, status_port = given.pop("webhook_address"), given.pop("status_port")
            options = WebhookOptions(
                address=Address(host, given.pop("webhook_port")),
                status_address=Address(host, status_port) if status_port else None,
                tls_names=given.pop("tls_name"),
                **{key: given.pop(key) for key in ("workers", "threads", "client_ca", "drain_seconds")},
            )
            return function(webhook=options, **given)

        return flags(wrapper)

    return decorate


def worker_options(least: int) -> Callable[[Command], Command]:
    count = click.IntRange(least, _COUNT.max)
    return stacked(
        click.option(
            "--job-workers", type=count, default=2, help="Processes for the log and other quick jobs."
        ),
        click.option("--slow-job-workers", type=count, default=1, help="Processes for scans and replays."),
    )


def status_options(function: Command) -> Command:
    """Adds the port of a command that has no other, which arrives as `status`."""

    @click.option("--status-port", type=_PORT, help="A plain port for probes and metrics.")
    @click.option("--status-address", default="127.0.0.1", callback=_ip_address, help="Its IP address.")
    @functools.wraps(function)
    def wrapper(status_port: int | None, status_address: str, **rest: Any) -> Any:
        return function(status=Address(status_address, status_port) if status_port else None, **rest)

    return wrapper


def _remember_move(_context: click.Context, _option: click.Parameter, uid: str | None) -> None:
    config.installation = config.installation.model_copy(update={"move_from": uid or ""})


move_option = click.option(
    "--move-from",
    metavar="UID",
    callback=_remember_move,
    expose_value=False,
    help="Take the database over from the cluster whose kube-system has this uid.",
)


def kubeconfig_dir_option(function: Command) -> Command:
    """Adds --kubeconfig-dir. Put it below `cluster_options`, whose `connection` it may fill in."""

    @click.option(
        "--kubeconfig-dir",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="A folder with NAME.yaml for each cluster of the fleet that is to be reached.",
    )
    @functools.wraps(function)
    def wrapper(kubeconfig_dir: Path | None, connection: Connection, **rest: Any) -> Any:
        folder = kubeconfig_dir and kubeconfig_dir.absolute()
        config.fleet = config.fleet.model_copy(update={"kubeconfig_dir": folder})
        if folder and not connection.has_cluster and (own := folder / OWN_KUBECONFIG).is_file():
            connection = replace(connection, kubeconfig=own, own=config.own)
        return function(connection=connection, **rest)

    return wrapper


def use_cluster(connection: Connection, registration: Options) -> None:
    """Refuses what could never work, and hands the rest on to jobs and pages. It calls no server."""
    config.use_connection(connection)
    config.registration = registration
    if not connection.has_cluster:
        return
    from admission.cluster.api import Api, BadConnection
    from admission.registration.reconcile import UnsafeRegistration, check_address

    try:
        with Api(connection) as api:
            if registration.has_address:
                check_address(api, registration)
    except (BadConnection, UnsafeRegistration) as error:
        raise BadInput(str(error)) from None
