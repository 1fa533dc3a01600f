"""One entry of `verifyImages`, and what it finds wrong with one image."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from admission.base.errors import EvaluationError, Invalid, LookupFailed
from admission.base.wildcard import wildcard_match
from admission.cluster.door import Door
from admission.documents.schema import parse
from admission.images.checking import registries_of, secret_names, spellings
from admission.images.queries import ANY_STATEMENT, Attestor, RegistryAccess, VerifyImage
from admission.images.reference import Reference
from admission.images.spec import ANY_SIGNER, NO_PROVIDERS
from admission.kube.review import Review
from admission.policies.kyverno.conditions import Conditions
from admission.policies.kyverno.findings import Wording, explain_conditions
from admission.policies.kyverno.scope import Scope, layer
from admission.policies.kyverno.site import Needs, Site
from admission.policies.kyverno.verify_images_spec import Quorum, Verification
from admission.values import JsonObject, dig_list, dig_map, without


@dataclass(frozen=True, slots=True)
class Demand:
    """A signature or an attestation that an image must have."""

    signers: Sequence[Quorum]
    type: str
    name: str = ""
    conditions: Sequence[Conditions] = ()


@dataclass(frozen=True, slots=True)
class Requirements:
    """An entry, with its variables filled in."""

    spec: Verification
    demands: Sequence[Demand]
    deny: Conditions | None
    wording: Wording

    @property
    def needs_registry(self) -> bool:
        return bool(self.demands or self.spec.mutate_digest or self.spec.required)

    def access(self, namespace: str) -> RegistryAccess:
        return self.spec.image_registry_credentials.access(namespace)

    def covers(self, image: Reference) -> bool:
        return _any_match(self.spec.patterns, list(spellings(image))) and not _any_match(
            self.spec.skip_image_references, list(spellings(image, exact=True))
        )


def _any_match(patterns: Sequence[str], texts: Sequence[str]) -> bool:
    return any(wildcard_match(pattern, text) for pattern in patterns for text in texts)


class Entry:
    def __init__(self, written: JsonObject, site: Site) -> None:
        self.spec = spec = parse(Verification, written, *site.path)
        # Conditions name the fields of a predicate, which nothing declares.
        loose = replace(site, needs=Needs())
        self._conditions = [
            [
                loose.conditions(one, "attestations", i, "conditions", j)
                for j, one in enumerate(each.conditions)
            ]
            for i, each in enumerate(spec.attestations)
        ]
        deny = spec.validation and spec.validation.deny
        self._deny = (
            loose.conditions(deny.conditions or [], "validate", "deny", "conditions") if deny else None
        )
        self._wording = Wording(site.message(spec.validation.message if spec.validation else "", "validate"))
        site.needs.variables |= loose.needs.variables
        attestations = [without(one, "conditions") for one in dig_list(written, "attestations")]
        self._template = site.template(without(written, "validate") | {"attestations": attestations})
        self._as_written = self._with(spec)
        self.attestors = [a for one in self._as_written.demands for s in one.signers for a in s.attestors()]
        credentials = spec.image_registry_credentials
        self.secrets = (*credentials.secrets, *(one.key_secret for one in self.attestors if one.key_secret))
        if self._as_written.needs_registry:
            homes = (one.repository for one in self.attestors if one.repository)
            site.needs.hosts |= registries_of((*spec.patterns, *homes))
            site.needs.secrets |= secret_names(self.secrets, site.namespace)
        if credentials.names_a_cloud:
            site.warn(*NO_PROVIDERS, "imageRegistryCredentials", "providers")
        if any(one.is_anyone for one in self.attestors):
            site.warn(*ANY_SIGNER)

    def requirements(self, scope: Scope, door: Door) -> Requirements:
        if self._template.is_constant:
            return self._as_written
        try:
            return self._with(parse(Verification, self._template.render(scope, door)))
        except Invalid as invalid:
            raise EvaluationError(f"with its variables filled in, {invalid.errors[0]}") from None

    def _with(self, spec: Verification) -> Requirements:
        signers = spec.signers()
        demands = [Demand(signers, ANY_STATEMENT if spec.type == "SigstoreBundle" else "")] if signers else []
        demands += (
            Demand(spec.signers(one), one.type or one.predicate_type, one.name, conditions)
            for one, conditions in zip(spec.attestations, self._conditions, strict=True)
        )
        return Requirements(spec, demands, self._deny, self._wording)


class Inspection:
    """Of one image, whose digest is known, under one entry."""

    def __init__(self, required: Requirements, image: Reference, access: RegistryAccess) -> None:
        self._required = required
        self.image = image
        self._access = access
        self._named: JsonObject = {}

    def queries(self) -> Iterator[VerifyImage]:
        for demand in self._required.demands:
            yield from (self._query(demand, one) for quorum in demand.signers for one in quorum.attestors())

    def refusal(self, review: Review, door: Door, scope: Scope) -> str:
        """Why the image does not pass, or nothing."""
        required, scope = self._required, layer(scope, {"image": self.image.fields()})
        for demand in required.demands:
            for quorum in demand.signers:
                if refusal := _shortfall(quorum, partial(self._judge, demand, review, door, scope)):
                    return refusal
        scope = layer(scope, self._named)
        if required.deny and required.deny.holds(scope, door):
            messages = (required.wording.message(scope, door), required.deny.message(scope, door))
            return (
                "; ".join(filter(None, messages)) or "its attestations meet the conditions of validate.deny"
            )
        return ""

    def _query(self, demand: Demand, attestor: Attestor) -> VerifyImage:
        is_read = bool(demand.conditions or (demand.name and self._required.deny))
        use_cache = self._required.spec.use_cache
        return VerifyImage(str(self.image), self._access, attestor, demand.type, is_read, use_cache)

    def _judge(self, demand: Demand, review: Review, door: Door, scope: Scope, attestor: Attestor) -> str:
        """Every statement of the type must meet the conditions, so a good scan cannot cover for a bad one."""
        answer = door.ask(self._query(demand, attestor))
        for statement in answer["statements"]:
            predicate = self._named[demand.name] = dig_map(statement, "predicate")
            for conditions in demand.conditions:
                if unmet := _unmet(conditions, review, door, layer(scope, predicate)):
                    return f"its attestation of the type {demand.type} does not meet the conditions: {unmet}"
        return str(answer["refusal"])


def _unmet(conditions: Conditions, review: Review, door: Door, scope: Scope) -> str:
    try:
        if conditions.holds(scope, door):
            return ""
        return (
            conditions.message(scope, door)
            or explain_conditions(conditions, review, door, scope)
            or "none holds"
        )
    except EvaluationError:
        # An error would let a predicate that lacks the field through, wherever errors are ignored.
        return "they cannot be evaluated on it, as when a field is missing"


def _shortfall(quorum: Quorum, judge: Callable[[Attestor], str]) -> str:
    """A failed lookup is raised only if its answer could change the verdict."""
    passed = 0
    refusals: list[str] = []
    unknown: list[LookupFailed] = []
    for member in quorum.members:
        try:
            refusal = _shortfall(member, judge) if isinstance(member, Quorum) else judge(member)
        except LookupFailed as error:
            unknown.append(error)
            continue
        if refusal:
            refusals.append(refusal)
        elif (passed := passed + 1) >= quorum.count:
            return ""
    if passed + len(unknown) >= quorum.count:
        raise unknown[0]
    reasons = "; ".join(dict.fromkeys(refusals))
    if len(quorum.members) == 1 == quorum.count:
        return reasons
    return f"{passed} of the {quorum.count} attestors needed vouch for it ({reasons or 'there are too few'})"
