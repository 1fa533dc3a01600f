"""Every plugin: the built-in ones, and those that installed packages add."""

import copy
import importlib
import logging
import pkgutil
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import admission.plugins
from admission.base.errors import PolicyError, suggest
from admission.cluster.door import Door
from admission.kube.review import Review
from admission.plugin import Action, Plugin, Yielded
from admission.values import JsonObject

ENTRY_POINT = "gatehouse.plugins"

log = logging.getLogger(__name__)


@cache
def catalogue() -> Mapping[str, Plugin[Any]]:
    plugins: dict[str, Plugin[Any]] = {}
    for plugin in (*map(_load, _modules()), *_installed()):
        if plugins.setdefault(plugin.name, plugin) is not plugin:
            log.error("Two plugins are named %s; the one from an installed package is left out", plugin.name)
    return dict(sorted(plugins.items()))


def find_plugin(name: str) -> Plugin[Any]:
    # Most files are named after their plugin, and importing all of them is a fifth of a command's start.
    module = re.sub(r"(?<=.)(?=[A-Z])", "_", name.rpartition("/")[2]).lower()
    if module in _modules() and (plugin := _load(module)).name == name:
        return plugin
    if name not in catalogue():
        raise PolicyError(f"there is no plugin {name!r}", fix=suggest(name, catalogue()))
    return catalogue()[name]


@cache
def _modules() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(admission.plugins.__path__) if not module.ispkg]


def _load(module: str) -> Plugin[Any]:
    plugin: Plugin[Any] = importlib.import_module(f"admission.plugins.{module}").PLUGIN
    return plugin


def _installed() -> Iterator[Plugin[Any]]:
    for entry in entry_points(group=ENTRY_POINT):
        try:
            plugin = entry.load()
            yield replace(plugin, mutate=_kept_apart(plugin.mutate), validate=_kept_apart(plugin.validate))
        except Exception:
            # A chain that names it is then refused; other chains are none the worse.
            log.exception("The plugin %s does not load", entry.name)


def _kept_apart(action: Action[Any] | None) -> Action[Any] | None:
    """Other people's code may change the shared object, or wait for something without the door."""
    if action is None:
        return None

    def run(review: Review, config: Any, door: Door) -> Iterable[Yielded]:
        copied = review.replace(**copy.deepcopy(review.request))
        door.deadline.step_aside()
        return action(copied, config, door)

    return run


def listing() -> list[JsonObject]:
    """For `gatehouse plugins -o json` and the API."""
    return [
        {
            "name": p.name,
            "phases": p.phases,
            "summary": p.summary,
            "config_schema": p.config.model_json_schema(),
        }
        for p in catalogue().values()
    ]
