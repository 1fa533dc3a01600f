"""What Kyverno refuses as senseless is a warning of its own class, which the policy hook refuses."""

import pytest

from admission.base.errors import Senseless
from admission.documents.document import Document
from admission.releases.document_kinds import compile_document
from admission.values import format_path
from tests.admission.policies.kyverno.policies import deny, exception, policy

DENY = "validate: {deny: {}}"
LABEL = "mutate: {patchStrategicMerge: {metadata: {labels: {a: b}}}}"
TARGET = "{apiVersion: v1, kind: ConfigMap, name: a, namespace: shop}"
MAP = "apiVersion: v1, kind: ConfigMap, name: a"
ROLE = "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: a"
ROLES = "rbac.authorization.k8s.io/v1/ClusterRole"
OVERRIDES = [{"action": "Audit", "namespaces": ["shop"]}, {"action": "Enforce", "namespaces": ["shop"]}]
CHIP = {"any": [{"resources": {"kinds": ["Pod"]}, "subjects": [{"kind": "User", "name": "chip"}]}]}
RULE = "spec.rules[0]"
FIRST_KIND = f"{RULE}.match.any[0].resources.kinds[0]"


def tenants(*rules, **spec):
    return policy(*rules, kind="Policy", metadata={"namespace": "shop"}, **spec)


def matching(resources, body=DENY):
    return f"match: {{any: [{{resources: {{{resources}}}}}]}}\n{body}"


def excusing(exclusion):
    return policy(f"validate: {{podSecurity: {{level: baseline, exclude: [{{{exclusion}}}]}}}}")


def targeting(target=TARGET, value="b"):
    return f"mutate: {{targets: [{target}], patchStrategicMerge: {{data: {{a: '{value}'}}}}}}"


SENSELESS = {
    "never runs": (policy(DENY, admission=False, background=False), "spec.admission"),
    "generates with no admission": (
        policy(f"generate: {{{MAP}, namespace: shop, data: {{}}}}", admission=False),
        "spec.admission",
    ),
    "retired field": (
        policy(DENY, generateExistingOnPolicyUpdate=True),
        "spec.generateExistingOnPolicyUpdate",
    ),
    "two timeouts": (
        policy(DENY, webhookTimeoutSeconds=5, webhookConfiguration={"timeoutSeconds": 9}),
        "spec.webhookTimeoutSeconds",
    ),
    "two failure policies": (
        policy(DENY, failurePolicy="Fail", webhookConfiguration={"failurePolicy": "Ignore"}),
        "spec.failurePolicy",
    ),
    "both actions": (
        policy(DENY, validationFailureActionOverrides=OVERRIDES),
        "spec.validationFailureActionOverrides[1].namespaces",
    ),
    "overrides in a Policy": (
        tenants(DENY, validationFailureActionOverrides=OVERRIDES[:1]),
        "spec.validationFailureActionOverrides",
    ),
    "scanned subresource": (policy(matching("kinds: [Pod/exec]")), FIRST_KIND),
    "scanned kind of a subresource": (policy(matching("kinds: [Scale]")), FIRST_KIND),
    "cluster-wide kind in a Policy": (tenants(matching("kinds: [Node]")), FIRST_KIND),
    "other namespace in a Policy": (
        tenants(matching("kinds: [Pod], namespaces: [bank]")),
        f"{RULE}.match.any[0].resources.namespaces",
    ),
    "variable in a match": (policy(matching("kinds: [Pod], names: ['{{ a }}']")), f"{RULE}.match.any[0]"),
    "all excluded": (
        policy(f"exclude: {{any: [{{resources: {{kinds: [Pod]}}}}]}}\n{DENY}"),
        f"{RULE}.exclude",
    ),
    "hidden variable": (
        policy(f"context: [{{name: request, variable: {{value: 1}}}}]\n{DENY}"),
        f"{RULE}.context[0].name",
    ),
    "undeclared variable": (policy(deny("{{ limits.data.max }}")), f"{RULE}.validate.deny.conditions"),
    "element with no loop": (policy(deny("{{ element.name }}")), f"{RULE}.validate.deny.conditions"),
    "target in its own address": (
        policy(targeting(TARGET.replace("shop", "'{{ target.data.home }}'"))),
        f"{RULE}.mutate.targets[0].namespace",
    ),
    "no such operation": (
        policy(deny("{{ request.operation }}", "AnyIn", ["CREATE", "delete"])),
        f"{RULE}.validate.deny.conditions",
    ),
    "existing with no targets": (policy(LABEL, mutateExistingOnPolicyUpdate=True), f"{RULE}.mutate"),
    "containers with no images": (
        excusing("controlName: Capabilities"),
        f"{RULE}.validate.podSecurity.exclude[0]",
    ),
    "pod with images": (
        excusing("controlName: Sysctls, images: ['*']"),
        f"{RULE}.validate.podSecurity.exclude[0].images",
    ),
    "values of no field": (
        excusing("controlName: Sysctls, values: [a]"),
        f"{RULE}.validate.podSecurity.exclude[0]",
    ),
    "generated nowhere": (policy(f"generate: {{{MAP}, data: {{}}}}"), f"{RULE}.generate"),
    "cluster-wide object in a namespace": (
        policy(f"generate: {{foreach: [{{list: '[`1`]', {ROLE}, namespace: shop, data: {{}}}}]}}"),
        f"{RULE}.generate.foreach[0].namespace",
    ),
    "cluster-wide object by a Policy": (
        tenants(f"generate: {{{ROLE}, data: {{}}}}"),
        f"{RULE}.generate.kind",
    ),
    "anchor in data": (
        policy(f"generate: {{{MAP}, namespace: shop, data: {{data: {{+(a): b}}}}}}"),
        f"{RULE}.generate.data",
    ),
    "clones of two scopes": (
        policy(f"generate: {{namespace: a, cloneList: {{namespace: b, kinds: [v1/Secret, {ROLES}]}}}}"),
        f"{RULE}.generate.cloneList.kinds",
    ),
    "clones from nowhere": (
        policy("generate: {namespace: a, cloneList: {kinds: [v1/Secret]}}"),
        f"{RULE}.generate.cloneList",
    ),
    "cluster-wide clones from a namespace": (
        policy(f"generate: {{cloneList: {{namespace: b, kinds: [{ROLES}]}}}}"),
        f"{RULE}.generate.cloneList.namespace",
    ),
    "scanned exception for a user": (exception(match=CHIP), "spec.match"),
    "exception for no container": (
        exception(podSecurity=[{"controlName": "Host Ports"}]),
        "spec.podSecurity[0]",
    ),
}

SOUND = {
    "scans only": policy(DENY, admission=False),
    "subresource at admission": policy(matching("kinds: [Pod/exec]"), background=False),
    "mutated subresource": policy(matching("kinds: [Pod/binding]", LABEL)),
    "custom kind in a Policy": tenants(matching("kinds: [example.com/v1/Node]")),
    "part excluded": policy(f"exclude: {{any: [{{resources: {{kinds: [Pod], names: [a]}}}}]}}\n{DENY}"),
    "undeclared variable with a default": policy(deny("{{ limit || request.name }}")),
    "escaped variable": policy(deny("\\{{ limit }}")),
    "target in the patch": policy(targeting(value="{{ target.data.b }}")),
    "background as an operation's default": policy(
        deny("{{ request.operation || 'BACKGROUND' }}", value="BACKGROUND")
    ),
    "user in a scanned policy": policy(deny("{{ request.userInfo.username }}")),
    "blank bodies of an old export": policy(f"{DENY}\nmutate: {{}}\ngenerate: {{}}", admission=False),
    "exception for a user at admission": exception(match=CHIP, background=False),
}


def places(document):
    warnings = compile_document(Document(document)).warnings
    return [format_path(one.path) for one in warnings if isinstance(one, Senseless)]


@pytest.mark.parametrize(("document", "place"), SENSELESS.values(), ids=SENSELESS)
def test_a_senseless_part_is_named_and_the_document_still_compiles(document, place):
    assert places(document) == [place]


@pytest.mark.parametrize("document", SOUND.values(), ids=SOUND)
def test_its_sound_neighbour_is_not(document):
    assert places(document) == []
