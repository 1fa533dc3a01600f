"""A constraint as a step: one rule for the objects that it matches, and one for each expansion to them."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import orjson

from admission.base.errors import PolicyError, suggest
from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES
from admission.documents.document import Document
from admission.documents.schema import parse
from admission.kube.read_paths import NOTHING, ReadPaths, joined
from admission.kube.review import Phase, Review
from admission.policies.gatekeeper.actions import MODES, Actions
from admission.policies.gatekeeper.engines import Binding
from admission.policies.gatekeeper.expansion import Expansion
from admission.policies.gatekeeper.ignore_label import GUARDS, LABEL_PATHS
from admission.policies.gatekeeper.inventory import Inventory, may_read
from admission.policies.gatekeeper.linked import Linked, linked_from
from admission.policies.gatekeeper.matching import MatchSpec
from admission.policies.gatekeeper.namespaces import leaving_out
from admission.policies.gatekeeper.parameters import PARAMETERS
from admission.policies.gatekeeper.providers import secrets_of
from admission.policies.gatekeeper.requests import WEBHOOK, Point, bare_request, point_of, request_of
from admission.rule import PASS, Companion, Match, Mode, Outcome, Program, Rule, Status, Violation
from admission.targets import WRITES, Target
from admission.values import Json, dig_map

_POD_SUBRESOURCES = ("ephemeralcontainers", "resize")


class NeedsCluster(PolicyError):
    """A warning that does not bear on a suite."""


class ConstraintSpec(Actions):
    match: MatchSpec = MatchSpec()
    parameters: Any = None


def compile_constraint(document: Document) -> Program:
    spec = parse(ConstraintSpec, document.body.get("spec") or {}, "spec")

    def link(companions: Sequence[Companion]) -> Program:
        return _Constraint(document, spec, linked_from(companions)).program(unlinked)

    unlinked = Program(
        (),
        link=link,
        annotations=dig_map(document.body, "metadata", "annotations"),
        warnings=(*spec.warnings(), *spec.match.warnings(("spec", "match"))),
        guards=GUARDS,
    )
    return unlinked


class _Constraint:
    def __init__(self, document: Document, spec: ConstraintSpec, linked: Linked) -> None:
        if (template := linked.templates.get(document.kind)) is None:
            fix = "import the template, or remove this constraint with it"
            if (near := suggest(document.kind, linked.templates)).endswith("?"):
                fix = f"{fix}; or {near}"
            raise PolicyError(
                f"no ConstraintTemplate defines the kind {document.kind}", fix=fix, path=("kind",)
            )
        self.spec, self.linked, self.template, self.code = spec, linked, template, template.code
        parameters, self.unknown_fields = template.schema.apply(spec.parameters)
        self.strings = self.code.strings | set(_strings_in(parameters))
        self.modes = spec.modes(is_cel=self.code.is_cel)
        self.left_out = leaving_out(linked.config, "webhook")
        self.message = self.code.message or f"the object violates this {document.kind}"
        reader = hashlib.sha256(orjson.dumps([template.digest, parameters], option=orjson.OPT_SORT_KEYS))
        synced = tuple(kind for kind in linked.config.synced if may_read(self.code.data_paths, kind))
        named = {name: one for name, one in linked.providers.items() if name in self.strings}
        self.binding = Binding(
            document.body | {"spec": {} if parameters is None else {"parameters": parameters}},
            Inventory(synced, linked.config.excluded("sync"), reader.hexdigest()[:16], self.code.data_fields),
            (named or linked.providers) if self.code.calls_providers else {},
        )

    def program(self, unlinked: Program) -> Program:
        match, expander = self.spec.match, self.linked.expander
        expansions = [
            one
            for one in expander.expansions
            if match.source != "Original" and match.has_kind(one.made.group, one.made.kind)
        ]
        own = self._rule()
        ancestors = [one for last in expansions for one in expander.ancestry(last)]
        mutators = [mutator for one in ancestors for mutator in expander.mutators_of(one)]
        providers = self.linked.providers.values() if own.hosts or any(m.external for m in mutators) else ()
        return replace(
            unlinked,
            rules=(own, *(self._expanded_rule(own, one) for one in expansions)),
            failure_policy=self.code.failure_policy,
            warnings=(*unlinked.warnings, *self.unknown_fields, *self._warnings()),
            uses=self.linked.identities(
                self.template, *self.linked.configs, *ancestors, *mutators, *providers
            ),
        )

    def _warnings(self) -> Iterator[PolicyError]:
        if self.spec.parameters is None and self.template.schema.expects_parameters:
            cause = "there are no parameters, so the template's defaults and required fields do not apply"
            yield PolicyError(cause, fix="add `parameters: {}`", path=PARAMETERS[:1])
        if self.code.data_paths and not self.binding.inventory.synced:
            cause = "in a cluster data.inventory holds nothing that its template reads"
            yield NeedsCluster(cause, fix="name those kinds in a SyncSet, or in the Config")
        if self.code.calls_providers and not self.binding.providers:
            yield NeedsCluster("its template calls external_data, and there is no Provider", fix="import one")

    def _rule(self) -> Rule:
        match, code, binding, check = self.spec.match, self.code, self.binding, self.code.check
        paths = code.paths | match.paths | (LABEL_PATHS if match.has_kind("", "Namespace") else NOTHING)
        return Rule(
            "",
            Phase.VALIDATE,
            () if match.source == "Generated" else self._targets(),
            lambda review, door: check(binding, request_of(review), review, door),
            self._matching(match.miss if match.looks_at_object else None),
            message=self.message,
            paths=paths,
            reads=code.reads | binding.inventory.reads | {NAMESPACES},
            hosts=frozenset(provider.host for provider in binding.providers.values()),
            secrets=secrets_of(binding.providers.values()),
            needs_user=code.paths.can_reveal(("userInfo",)),
            scans_as_nobody=True,
            **self._acting(self.modes),
        )

    def _targets(self) -> tuple[Target, ...]:
        """Gatekeeper sees a DELETE only where people have set that up, for a template that expects one."""
        match, operations = self.spec.match, self.template.operations
        if not operations:
            tests_operation = self.code.paths.depends_on(("operation",))
            operations = WRITES | {"CONNECT"} | (self.strings & {"DELETE"} if tests_operation else set())
        targets = match.targets(operations)
        # Otherwise the engine shows the rule those writes as updates of the Pod, if they bear on it.
        if (
            ("subResource",) in self.code.paths.values
            and match.has_kind("", "Pod")
            and "UPDATE" in operations
        ):
            update = frozenset({"UPDATE"})
            targets += match.narrowed(
                *(Target("", "*", "pods", "*", one, update) for one in _POD_SUBRESOURCES)
            )
        return targets

    def _acting(self, modes: dict[Point, Mode]) -> dict[str, Any]:
        def pick_mode(review: Review, door: Door) -> Mode:
            return modes[point_of(review)]

        is_even = WEBHOOK in modes and len(set(modes.values())) == 1
        return {"mode": modes.get(WEBHOOK, Mode.AUDIT), "pick_mode": None if is_even else pick_mode}

    def _matching(self, miss: Match | None) -> Match:
        modes, left_out = self.modes, self.left_out
        is_everywhere = len(modes) == len(Point)

        def match(review: Review, door: Door) -> str | None:
            if not is_everywhere and (point := point_of(review)) not in modes:
                return f"it has no action for the enforcement point {point}"
            return left_out(review, door) or (miss(review, door) if miss else None)

        return match

    def _expanded_rule(self, own: Rule, last: Expansion) -> Rule:
        match, expander, binding, check = self.spec.match, self.linked.expander, self.binding, self.code.check
        ancestry = expander.ancestry(last)

        def matched(review: Review, door: Door) -> list[Review]:
            children = (child.review for child in expander.expand(review, door) if child.by is last)
            return [child for child in children if not match.miss_generated(child, door)]

        def miss(review: Review, door: Door) -> str | None:
            return (
                None if matched(review, door) else f"it does not match the {last.made.kind} that is implied"
            )

        def evaluate(review: Review, door: Door) -> Outcome:
            outcomes = [check(binding, bare_request(c.subject), c, door) for c in matched(review, door)]
            violations = tuple(
                Violation(f"[Implied by {last.name}] {violation}")
                for outcome in outcomes
                for violation in outcome.violations
            )
            return Outcome(Status.FAIL, violations) if violations else PASS

        mutators = [mutator for one in ancestry for mutator in expander.mutators_of(one)]
        named = {mutator.external.provider for mutator in mutators if mutator.external}
        asked = [provider for name, provider in self.linked.providers.items() if name in named]
        parents = sorted({gvk for one in ancestry for gvk in one.parents})
        targets = [Target(group, version, kind=kind) for group, version, kind in parents]
        modes = dict.fromkeys(self.modes, MODES[last.action]) if last.action else self.modes
        return replace(
            own,
            name=last.name,
            # The scope is about the child, which need not share its parent's.
            targets=match.model_copy(update={"scope": "*"}).narrowed(*targets),
            evaluate=evaluate,
            match=self._matching(miss),
            paths=self._in_parents(self.code.paths | match.paths, last, ()),
            hosts=own.hosts.union(provider.host for provider in asked),
            secrets=own.secrets | secrets_of(asked),
            needs_user=False,
            **self._acting(modes),
        )

    def _in_parents(self, paths: ReadPaths, expansion: Expansion, below: tuple[Expansion, ...]) -> ReadPaths:
        expander = self.linked.expander
        own = expansion.in_parent(joined((paths, *(one.paths for one in expander.mutators_of(expansion)))))
        above = (one for one in expander.expansions if one.made in expansion.parents and one not in below)
        return joined((own, *(self._in_parents(own, one, (*below, expansion)) for one in above)))


def _strings_in(value: Json) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) in (dict, list):
        for item in value.values() if type(value) is dict else value:
            yield from _strings_in(item)
