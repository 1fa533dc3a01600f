"""`validate.podSecurity`: the Pod Security Standards, less the controls that are excluded."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias, cast

from admission.base.errors import EvaluationError, suggest
from admission.base.wildcard import compile_wildcards
from admission.cluster.door import Door
from admission.engine.old_violations import Fault, wanted_faults
from admission.kube import kinds, pod_security
from admission.kube.pod_security import Breach
from admission.kube.review import Review
from admission.kube.workloads import TEMPLATE_PATHS_BY_KIND
from admission.languages.jmespath.text import to_text
from admission.policies.kyverno.body import NO_VARIABLES, Run
from admission.policies.kyverno.findings import Wording
from admission.policies.kyverno.scope import Scope
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import Exclusion, PodSecurity
from admission.rule import PASS, Outcome, Violation, failed, skipped
from admission.values import Json, dig_map, format_path

Excludes: TypeAlias = Callable[[Breach], bool]

_CONTROLS = frozenset(check.control for check in pod_security.CHECKS)
_ALSO_SET_ON_THE_POD = ("Running as Non-root", "Seccomp")
_NAMESAKE = skipped("this custom resource has no pod where the built-in kind of its name has one")
_LIFTED = skipped("exceptions lift every control that the pod breaks")


def compile_pod_security(
    spec: PodSecurity, wording: Wording, site: Site
) -> Callable[[Sequence[object]], Run]:
    """Gives the check under any exceptions, each of which is a result of `compile_exclusions`."""
    try:
        version = pod_security.parse_version(spec.version or "latest")
    except ValueError as error:
        raise site.mistake(str(error), "", "version") from None
    excluded = compile_exclusions(spec.exclude, site.at("exclude"))
    standard = f"{spec.level}:{spec.version or 'latest'}"

    def relaxed(details: Sequence[object]) -> Run:
        lifted = cast(Sequence[Excludes], details)

        def run(review: Review, door: Door, scope: Scope = NO_VARIABLES) -> Outcome:
            route = review.route
            if (template := site.template_path or TEMPLATE_PATHS_BY_KIND.get(route.kind)) is None:
                raise EvaluationError(f"podSecurity checks pods, and a {route.kind} holds none")
            pod = dig_map(review.subject, *template)
            if "containers" not in dig_map(pod, "spec") and not kinds.by_kind(route.group, route.kind):
                return _NAMESAKE
            breaches = pod_security.evaluate(pod, spec.level, version)
            if breaches and spec.level == "restricted" and (spec.exclude or lifted):
                # Excluding "Volume Types" leaves "HostPath Volumes", which it otherwise stands in for.
                found = {(breach.control, breach.path) for breach in breaches}
                baseline = pod_security.evaluate(pod, "baseline", version)
                breaches += (breach for breach in baseline if (breach.control, breach.path) not in found)
            if not (breaches := [breach for breach in breaches if not excluded(breach)]):
                return PASS
            if not (
                breaches := [breach for breach in breaches if not any(lifts(breach) for lifts in lifted)]
            ):
                return _LIFTED
            lead = wording.message(scope, door)
            if (faults := wanted_faults(review)) is not None:
                faults += (
                    Fault(
                        (breach.check, name),
                        (*template, *breach.path),
                        partial(_violation, breach, template, lead, standard),
                        value=None if breach.path[-1] in ("add", "drop") else list(breach.values),
                    )
                    for breach in breaches
                    # Each capability that is added is a violation by itself.
                    for name in (map(to_text, breach.values) if breach.path[-1] == "add" else [""])
                )
            return failed(*(_violation(breach, template, lead, standard) for breach in breaches))

        return run

    return relaxed


def compile_exclusions(exclusions: Sequence[Exclusion], site: Site) -> Excludes:
    tests = [_exclusion(exclusion, site.at(index)) for index, exclusion in enumerate(exclusions)]
    return lambda breach: any(test(breach) for test in tests)


def _exclusion(spec: Exclusion, site: Site) -> Excludes:
    if spec.control_name not in _CONTROLS:
        fix = suggest(spec.control_name, _CONTROLS)
        raise site.mistake(f"there is no control {spec.control_name!r}", fix, "controlName")
    image, allowed = compile_wildcards(spec.images), compile_wildcards(spec.values or ("*",))

    def has_its_values(breach: Breach) -> bool:
        """A field that is not set counts as the empty text, which only `*` and `""` match."""
        if breach.path[-1] == "drop" and spec.restricted_field and allowed("ALL"):
            return True  # it names the capability that need not be dropped
        texts = [_text_of(value) for value in breach.values] or [""]
        if breach.control == "Volume Types" and spec.restricted_field and breach.path[-1] != "hostPath":
            return True  # the field names the type, and such a source has no value to list
        return all(map(allowed, texts))

    def excludes(breach: Breach) -> bool:
        if breach.control != spec.control_name:
            return False
        if spec.images:
            is_its_part = breach.container is not None and image(breach.container.image)
        else:
            is_its_part = breach.container is None or (
                breach.control in _ALSO_SET_ON_THE_POD and not breach.values
            )
        return is_its_part and spec.restricted_field in ("", _field_of(breach)) and has_its_values(breach)

    return excludes


def _field_of(breach: Breach) -> str:
    return re.sub(r"\[[0-9]+\]", "[*]", format_path(breach.path))


def _text_of(value: Json) -> str:
    """Of a volume's source, only a host path can be named."""
    return str(value.get("path") or "") if type(value) is dict else to_text(value)


def _violation(breach: Breach, template: tuple[str, ...], lead: str, standard: str) -> Violation:
    cause = f'{breach.cause} (PodSecurity "{standard}", {breach.control})'
    return Violation(
        f"{lead.removesuffix('.')}: {cause}" if lead else cause,
        format_path((*template, *breach.path)),
        breach.fix,
    )
