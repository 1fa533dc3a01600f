"""Which controllers a policy for Pods is extended to."""

from collections.abc import Iterator
from dataclasses import replace

from admission.base.errors import PolicyError, suggest
from admission.documents.schema import Spec, parse
from admission.kube import kinds
from admission.kube.workloads import TEMPLATE_PATHS
from admission.languages.kubernetes_cel.matching import MatchResources
from admission.targets import Target
from admission.values import JsonObject, dig, dig_list, dig_map

CONTROLLERS = {
    known.resource: known for group, kind in TEMPLATE_PATHS if group and (known := kinds.by_kind(group, kind))
}


class PodControllers(Spec):
    controllers: tuple[str, ...] = tuple(CONTROLLERS)


class Switch(Spec):
    enabled: bool = True


class Autogen(Spec):
    pod_controllers: PodControllers = PodControllers.model_construct()

    def extensions(self, scope: MatchResources) -> Iterator[tuple[Target, tuple[str, ...]]]:
        """Each controller, with the path of its pod template."""
        if not _is_for_all_pods(scope):
            return
        for name, controller in CONTROLLERS.items():
            if name in self.pod_controllers.controllers:
                target = replace(scope.targets[0], group=controller.group, resource=name)
                yield target, TEMPLATE_PATHS[controller.group, controller.kind]

    def warnings(self) -> tuple[PolicyError, ...]:
        path = ("spec", "autogen", "podControllers", "controllers")
        return tuple(
            PolicyError(
                f"{name!r} is no controller, so it is passed over", fix=suggest(name, CONTROLLERS), path=path
            )
            for name in self.pod_controllers.controllers
            if name not in CONTROLLERS and name != "none"
        )


def describe(policy: JsonObject) -> JsonObject:
    """For its status: the controllers, under Kyverno's keys. Expressions are moved as trees, not as text."""
    spec, configs = dig_map(policy, "spec"), dict[str, JsonObject]()
    written, targets = dig_map(spec, "matchConstraints"), dig_map(spec, "targetMatchConstraints")
    if dig(spec, "evaluation", "mode") == "JSON" or targets.get("resourceRules") or targets.get("expression"):
        return {"configs": configs}
    autogen = parse(Autogen, {"podControllers": dig(spec, "autogen", "podControllers")})
    # Kyverno's CRD demands these two of an ImageValidatingPolicy's status.
    demanded: JsonObject = {"attestors": [], "validations": []} if "Image" in policy["kind"] else {}
    for target, _ in autogen.extensions(parse(MatchResources, written)):
        known = CONTROLLERS[target.resource]
        empty = {"targets": [], "spec": {"matchConstraints": written | {"resourceRules": []}, **demanded}}
        config = configs.setdefault("cronjobs" if known.kind == "CronJob" else "defaults", empty)
        config["targets"].append(
            {key: getattr(known, key) for key in ("group", "version", "resource", "kind")}
        )
        config["spec"]["matchConstraints"]["resourceRules"].append(
            dig_list(written, "resourceRules")[0]
            | {"apiGroups": [known.group], "resources": [known.resource]}
        )
    return {"configs": configs}


def _is_for_all_pods(scope: MatchResources) -> bool:
    """Names, labels and exclusions are about the Pods, and need not hold for their controllers."""
    selector = scope.object_selector
    if len(scope.rules) != 1 or scope.exclude_rules or (selector and not selector.empty):
        return False
    rule = scope.rules[0]
    written = (rule.api_groups, rule.api_versions, rule.resources, rule.resource_names)
    return written == (("",), ("v1",), ("pods",), ())
