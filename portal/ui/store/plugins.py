"""The catalogue of plugins, for reading."""

import inspect
import re
import sys
from collections.abc import Iterator
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse

import admission.plugins
from admission.documents.yaml import dump_value
from admission.plugin import Plugin
from admission.plugins.kit.examples import example_configs
from admission.releases.installed_plugins import catalogue
from portal.people.models import Role
from portal.ui.page import page, require
from portal.ui.store.fields import with_code
from portal.ui.store.steps import StepForm

_LINK = re.compile(r"\[([^]]+)\]\([^)]+\)")
_ITEM = re.compile(r"^(?:-|\d+\.) ", re.MULTILINE)


def catalogue_view(request: HttpRequest) -> HttpResponse:
    require(request, Role.VIEWER)
    if name := request.GET.get("name"):
        return _plugin_page(request, name)
    query = request.GET.get("q", "")
    words, plugins = query.casefold().split(), catalogue().values()
    found = [one for one in plugins if all(w in f"{one.name} {one.summary}".casefold() for w in words)]
    return page(request, "store/plugins.html", "Plugins", plugins=found, query=query, total=len(plugins))


def _plugin_page(request: HttpRequest, name: str) -> HttpResponse:
    if (plugin := catalogue().get(name)) is None:
        raise Http404("There is no such plugin")
    config = example_configs().get(name)
    return page(
        request,
        "store/plugin.html",
        name,
        plugin=plugin,
        description=[part for part in _description(plugin) if part[1]],
        settings=StepForm(None, {"plugin": name}).config_fields(),
        example=dump_value([{"plugin": name} | ({"config": config} if config else {})]),
    )


def _description(plugin: Plugin[Any]) -> Iterator[tuple[str, Any]]:
    """Its module's docstring, as paragraphs, lists, tables and code."""
    modules = (one for name, one in list(sys.modules.items()) if name.startswith(admission.plugins.__name__))
    text = next((inspect.getdoc(one) for one in modules if vars(one).get("PLUGIN") is plugin), None)
    for part in _LINK.sub(r"\1", text or plugin.summary).split("\n\n"):
        if part.startswith("|"):
            rows = (line.strip("|").split(" | ") for line in part.splitlines() if not line.startswith("|-"))
            yield "table", [list(map(with_code, row)) for row in rows]
        elif part.startswith(("```", "    ")):
            yield "code", re.sub(r"```\w*\n?", "", part)
        else:
            lead, *items = _ITEM.split(part)
            yield "text", with_code(lead)
            yield "ol" if re.search(r"^1\. ", part, re.MULTILINE) else "ul", list(map(with_code, items))
