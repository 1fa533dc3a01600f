"""The views behind the policy hooks and the probe. They run no step, and record no decision."""

import base64
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import orjson
from rest_framework.request import Request

from admission.base.errors import Invalid, LookupFailed, PolicyError, Senseless
from admission.base.limits import Deadline
from admission.cluster.queries import Get
from admission.documents.document import Document
from admission.documents.kinds import Role
from admission.engine.compiled import Compiled
from admission.engine.release import Release
from admission.engine.reply import WARNING_ROOM, fitted_warnings, one_line, refusal
from admission.kube.review import Phase, Review
from admission.registration import hidden, names
from admission.registration.policy_kinds import POLICY_KINDS, document_of, missing_defaults
from admission.releases.document_kinds import compile_document
from admission.releases.linking import compile_release
from admission.values import JsonObject
from admission.webhook.body import read_review
from admission.webhook.views import AdmissionView, Reply, review_reply

DEFINER_SECONDS = 2.0


class _SideView(AdmissionView):
    def post(self, request: Request) -> Reply:
        version, admission_request = read_review(request._request.META["wsgi.input"])
        review = Review(admission_request, self.phase)
        return review_reply(version, {"uid": review.uid, "allowed": True} | self.answer(review))

    def answer(self, review: Review) -> JsonObject:
        raise NotImplementedError


class VerifyView(_SideView):
    phase = Phase.MUTATE

    def answer(self, review: Review) -> JsonObject:
        return _adding({"/message": names.PROBE_ANSWER} if review.dry_run and review.object else {})


class DefaultPolicyView(_SideView):
    phase = Phase.MUTATE

    def answer(self, review: Review) -> JsonObject:
        defaults = missing_defaults(_applied(review) or {})
        return _adding({f"/spec/{key}": value for key, value in defaults.items()})


class CheckPolicyView(_SideView):
    phase = Phase.VALIDATE

    def answer(self, review: Review) -> JsonObject:
        if (obj := _applied(review)) is None:
            return {}
        document = document_of(obj)
        # An object that was stored invalid must still be able to lose its finalizers.
        if review.old_object and document_of(review.old_object) == document:
            return {}
        try:
            compiled = compile_document(document)
            if senseless := _newly_senseless(compiled, review.old_object):
                raise Invalid(senseless)
            self._check_with_definer(document)
        except Invalid as invalid:
            return refusal(review.uid, "\n".join(one_line(str(e)) for e in invalid.errors), 400, "BadRequest")
        texts = [*map(str, compiled.warnings), *self._warnings(compiled)]
        warnings = fitted_warnings(texts, WARNING_ROOM[self.phase], "about this policy")
        return {"warnings": warnings} if warnings else {}

    def _check_with_definer(self, document: Document) -> None:
        """A constraint with its template, as the cluster has that: a new one is not in the release yet."""
        if (identity := POLICY_KINDS[document.group, document.kind].crd.defined_by) is None:
            return
        kind = POLICY_KINDS[identity.group, identity.kind]
        query = Get(f"{kind.group}/{kind.versions[0]}", kind.resource, identity.namespace, identity.name)
        try:
            found = self.replica.cluster.answer(query, Deadline(DEFINER_SECONDS))
        except LookupFailed:
            return  # it is checked again before it is published
        if found:
            compile_release([document_of(found), document], previous=self.replica.release)

    def _warnings(self, compiled: Compiled) -> Iterator[str]:
        options = self.replica.registration
        if compiled.role is Role.EXCEPTION and (
            why := options.why_no_exceptions(compiled.document.namespace)
        ):
            yield why
        elif compiled.role is Role.POLICY:
            live = self.replica.release or Release()
            # What it lacks by itself, such as a GlobalContextEntry, may be applied next.
            with suppress(Invalid):
                steps = compile_release([compiled.document]).steps
                yield from map(str, hidden(Release(steps=steps, exemptions=live.exemptions), options))


def _applied(review: Review) -> JsonObject | None:
    """The object, unless the request is for a status or for no policy."""
    route = review.route
    return review.object if (route.group, route.kind) in POLICY_KINDS and not route.subresource else None


def _newly_senseless(compiled: Compiled, old: JsonObject | None) -> list[PolicyError]:
    """What the stored object has already does not block a change to the rest of it."""
    found: list[PolicyError] = [one for one in compiled.warnings if isinstance(one, Senseless)]
    if found and old:
        with suppress(Invalid):
            known = Counter(one.cause for one in compile_document(document_of(old)).warnings)
            added = Counter(one.cause for one in found) - known
            return [one for one in found if one.cause in added]
    return found


def _adding(values: JsonObject) -> JsonObject:
    patch = [{"op": "add", "path": path, "value": value} for path, value in values.items()]
    return (
        {"patchType": "JSONPatch", "patch": base64.b64encode(orjson.dumps(patch)).decode()} if patch else {}
    )
