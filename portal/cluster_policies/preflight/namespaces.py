"""Namespaces that the old engine is never asked about. They kept working while it was down."""

from collections.abc import Iterator

from admission.base.errors import describe
from admission.cluster.no_cluster import NAME_LABEL
from admission.documents.identity import Identity
from admission.kube.selectors import LabelSelector, labels_of
from admission.policies.family import Predecessor
from admission.registration.claims import selected_names
from admission.registration.configurations import predecessors_namespaces
from admission.releases.exclusions import Exclusions
from admission.releases.predecessors import predecessor_of
from admission.values import JsonObject, dig, dig_map
from portal.cluster_policies.preflight.checklist import Answer
from portal.cluster_policies.preflight.survey import Survey, title_of
from portal.store.server_flags import known_exclusions


def namespaces(survey: Survey) -> Answer:
    labels = {
        (name := one["metadata"]["name"]): {NAME_LABEL: name} | labels_of(one)
        for one in survey.objects("v1", "namespaces")
    }
    found: list[str] = []
    for engine in survey.engines:
        found += _obstacles(survey, engine, survey.hooks_of(engine), labels)
    return Answer(found)


def _obstacles(
    survey: Survey, engine: Predecessor, hooks: list[JsonObject], labels: dict[str, JsonObject]
) -> Iterator[str]:
    options, exclusions = known_exclusions(survey.context.cluster), _exclusions_for(survey, engine)
    selectors = [LabelSelector.model_validate(dig_map(hook, "namespaceSelector")) for hook in hooks]
    followed = [selector for one in exclusions if one.home and (selector := one.judged.namespace_selector)]
    by_name = [pair for one in exclusions for pair in selected_names(one.judged)]
    homes = {str(home) for hook in hooks if (home := dig(hook, "clientConfig", "service", "namespace"))}
    spared = predecessors_namespaces(survey.release, survey.discovery, options)
    for name, own in sorted(labels.items()):
        if name in options.exclusions or any((name in listed) != wanted for listed, wanted in by_name):
            continue
        is_judged = not selectors or any(selector.matches(own) for selector in selectors)
        if not is_judged or not all(selector.matches(own) for selector in followed):
            cause = f"{engine.name} is never asked about it, and Gatehouse would be"
        elif name in homes and name not in spared:
            cause = f"{engine.name} could not start there again while Gatehouse is down"
        else:
            continue
        yield describe(f"Namespace {name}", cause, f"give --exclude-namespace {name}")
    if not any(one.home for one in exclusions):
        yield from _unfollowed(survey, engine, (homes | {engine.namespace}) & labels.keys())


def _exclusions_for(survey: Survey, engine: Predecessor) -> list[Exclusions]:
    """Those that lift the engine's kinds of policy."""
    groups = (one.group for one in survey.listable if predecessor_of(one.group) is engine)
    policy = Identity(next(groups, ""), "", "", "")
    return [
        one for one in survey.release.exemptions if isinstance(one, Exclusions) and one.covers("", policy, "")
    ]


def _unfollowed(survey: Survey, engine: Predecessor, homes: set[str]) -> Iterator[str]:
    for home in sorted(homes):
        for config_map in survey.objects("v1", "configmaps", home):
            if engine.exclusions_in(dig_map(config_map, "data")) != engine.exclusions_in({}):
                fix = f"give --{engine.name.lower()}-config {home}/{config_map['metadata']['name']}"
                yield describe(title_of(config_map), "its exclusions are not followed", fix)
