"""Import and export. A file arrives as its text; its name is only a label, and nothing is opened."""

from dataclasses import replace
from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from admission.base.errors import Invalid, PolicyError
from admission.documents.document import Document
from admission.documents.reader import read_text
from admission.releases.document_kinds import is_policy, mistakes_in
from admission.rule import Mode
from portal.api import shapes
from portal.api.base import Endpoint, checked
from portal.clusters.context import context_of
from portal.clusters.models import only_cluster
from portal.people.access import Access, NotPermitted
from portal.store import importing
from portal.store.exporting import export_text


class FileSerializer(shapes.Input):
    name = shapes.line(4096, "For the place of a mistake.")
    line = serializers.IntegerField(
        min_value=1, max_value=2**31 - 1, default=1, help_text="Where `text` began."
    )
    text = shapes.text("YAML or JSON. Documents that are no policy, chain or exception are left out.")
    documents = serializers.ListField(
        child=shapes.ObjectField(),
        required=False,
        help_text="In place of those in `text`, which then serves only to find lines.",
    )


class FilesSerializer(shapes.Input):
    files = serializers.ListField(child=FileSerializer(), max_length=shapes.MOST_ITEMS)
    mode = serializers.ChoiceField(shapes.MODES, allow_null=True, default=None)
    source = shapes.line(63, "If given, it must be the token's.")  # type: ignore[assignment]
    prune = serializers.BooleanField(default=False)

    def validate_mode(self, mode: str | None) -> Mode | None:
        return Mode(mode) if mode else None


class ImportSerializer(FilesSerializer):
    clear_modes = serializers.BooleanField(default=False)
    publish = serializers.BooleanField(default=False)
    note = shapes.text("For the release.")
    dry_run = serializers.BooleanField(default=False)


class ImportedSerializer(shapes.Output):
    lines = shapes.strings()
    warnings = shapes.strings()
    summary = serializers.CharField()
    release = serializers.IntegerField(source="release.number", allow_null=True)
    approval = serializers.IntegerField(
        source="approval.pk", allow_null=True, help_text="If it waits for one."
    )
    waiting = serializers.BooleanField(help_text="Stored, and waiting for an approval or the end of a pin.")


class Import(Endpoint):
    @extend_schema(request=ImportSerializer, responses=ImportedSerializer)
    def post(self, request: Request) -> Response:
        """Store documents as drafts, and perhaps publish them: all or nothing."""
        given = self.given(ImportSerializer)
        documents = documents_in(given.pop("files"), given.pop("source"), self.access)
        context = context_of(only_cluster())
        report = importing.import_documents(context, documents, importing.Request(**given), self.access)
        return self.reply(ImportedSerializer, report)


class _WhichSerializer(shapes.Input):
    release = serializers.CharField(required=False, help_text="A number, or `live`. By default the drafts.")


class Export(Endpoint):
    @extend_schema(parameters=[_WhichSerializer], responses={(200, "application/yaml"): str})
    def get(self, request: Request) -> HttpResponse:
        """Every policy, chain and exception, in a form that an import reads back."""
        release = checked(_WhichSerializer, request.query_params.dict()).get("release")
        return HttpResponse(
            export_text(only_cluster(), release, self.access), "application/yaml; charset=utf-8"
        )


def documents_in(files: list[dict[str, Any]], source: str, access: Access) -> list[Document]:
    """`source` is the one that the caller means to speak for. Raises Invalid."""
    if source not in ("", access.source):
        fix = f"use a token that an administrator has made for the source {source!r}"
        raise NotPermitted(
            f"this token is for {f'the source {access.source!r}' if access.source else 'no source'}", fix
        )
    documents: list[Document] = []
    errors: list[PolicyError] = []
    for file in files:
        contents = read_text(file["text"], file["name"], file["line"])
        errors += contents.errors
        read = [document for document in contents.documents if is_policy(document)]
        if "documents" not in file:
            documents += read
        elif len(read) == len(file["documents"]):
            # Marked as edited, or an approver would be shown a text that is not what runs.
            pairs = zip(read, file["documents"], strict=True)
            documents += (replace(document, body=body, edited=True) for document, body in pairs)
        else:
            documents += (Document(body, file["name"]) for body in file["documents"])
    if errors:
        raise Invalid([*errors, *mistakes_in(documents)])
    return documents
