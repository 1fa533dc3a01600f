"""Webhook steps that the apiserver calls too, or that lead back to Gatehouse."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from urllib.parse import urlsplit

from admission.base.data_folder import DataDir
from admission.base.errors import LookupFailed
from admission.base.limits import Deadline
from admission.cluster.api import Api
from admission.kube.review import Phase
from admission.plugins.outside_webhooks.config import ClientConfig, Service
from admission.plugins.outside_webhooks.queries import Endpoint
from admission.plugins.outside_webhooks.rules import HookCheck
from admission.registration import names
from admission.registration.options import Options
from admission.rule import Rule
from admission.values import JsonObject, dig, dig_list, dig_map


class Overlaps:
    def __init__(
        self, options: Options, data: DataDir, open_api: Callable[[], Api] | None, deadline: Deadline
    ) -> None:
        self._options = options
        self._data = data
        self._open_api = open_api
        self._deadline = deadline

    def among(self, rules: list[Rule]) -> Iterator[tuple[str, str]]:
        """Causes, each with its fix."""
        try:
            for rule in rules:
                if isinstance(rule.evaluate, HookCheck):
                    yield from self._of(rule, rule.evaluate.endpoint)
        except LookupFailed as error:
            yield f"its webhooks were not compared with the apiserver's: {error}", ""

    def _of(self, rule: Rule, endpoint: Endpoint) -> Iterator[tuple[str, str]]:
        if self._is_our_own(endpoint):
            yield f"the webhook {rule.name} points back at Gatehouse, so every call of it fails", "remove it"
            return
        for phase, configuration, registered in self._registered:
            if phase is rule.phase and _target(registered) == _target(endpoint):
                what = f"{names.KINDS[phase]} {dig(configuration, 'metadata', 'name')}"
                yield (
                    f"the webhook {rule.name} is also registered with the apiserver, which calls it "
                    "whatever this step's mode and exceptions say",
                    f"once the step is live, take it out of the {what}",
                )
                return

    def _is_our_own(self, endpoint: Endpoint) -> bool:
        """By its address or, since a command may not be told that, by our CA and one of our paths."""
        place, path = _target(endpoint)
        options = self._options
        service = options.by_service
        if place == (f"{service.host}:{service.port}" if service else Endpoint(options.url).place):
            return True
        if path[1:].partition("/")[0] in tuple(Phase):
            with suppress(OSError):
                if (self._data.tls / "ca.crt").read_text().strip() in endpoint.ca_bundle:
                    return True
        return any(
            names.INSTALLATION_LABEL in dig_map(configuration, "metadata", "labels")
            for _, configuration, registered in self._registered
            if registered.place == place
        )

    @cached_property
    def _registered(self) -> list[tuple[Phase, JsonObject, Endpoint]]:
        if self._open_api is None:
            return []
        return [
            (phase, configuration, _endpoint(hook["clientConfig"]))
            for phase in Phase
            for configuration in self._open_api().page(names.path(phase), self._deadline).objects
            for hook in dig_list(configuration, "webhooks")
        ]


def _endpoint(client: JsonObject) -> Endpoint:
    """The apiserver has checked it."""
    service = client.get("service") and Service.model_construct(**client["service"])
    return Endpoint(ClientConfig.model_construct(url=client.get("url"), service=service).location)


def _target(endpoint: Endpoint) -> tuple[str, str]:
    return endpoint.place, urlsplit(endpoint.url).path
