"""The serializers and fields that several resources share."""

from collections.abc import Collection, Iterable
from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from admission.base.errors import Invalid, PolicyError, suggest
from admission.rule import Mode
from portal.api.errors import fields_of

MODES = [mode.value for mode in Mode]
MOST_ITEMS = 20_000


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name[:80] for name in given if name not in known][:20]:
        raise Invalid(
            PolicyError("there is no such field", fix=suggest(n, known), path=(n,)) for n in unknown
        )


class Output(serializers.Serializer[Any]):
    pass


class Input(serializers.Serializer[Any]):
    # Ignoring a misspelt `dry_run` would publish.
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict):
            refuse_unknown(data, self.fields)
        return super().to_internal_value(data)


@extend_schema_field(OpenApiTypes.OBJECT)
class ObjectField(serializers.JSONField):
    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict):
            raise serializers.ValidationError("give a JSON object")
        return data


def line(length: int = 500, about: str | None = None) -> serializers.CharField:
    return serializers.CharField(max_length=length, allow_blank=True, default="", help_text=about)


def text(about: str) -> serializers.CharField:
    return serializers.CharField(allow_blank=True, trim_whitespace=False, default="", help_text=about)


def number(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=0, max_value=2**31 - 1, **options)


def numbers(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=number(), max_length=MOST_ITEMS, **options)


def strings(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), **options)


class WhereSerializer(Input):
    cluster = line(63, "It is needed if you have several clusters.")


class NoteSerializer(Input):
    note = line()


class CommentSerializer(Input):
    comment = line()


class ErrorSerializer(Output):
    place = serializers.CharField(help_text="The file, line and document, as far as they are known.")
    line = serializers.IntegerField(allow_null=True)
    path = serializers.ListField(help_text="The keys and indexes that lead to the field.")
    cause = serializers.CharField()
    fix = serializers.CharField()
    message = serializers.CharField(help_text="All of that as one sentence.")

    def to_representation(self, instance: PolicyError) -> dict[str, Any]:
        return fields_of(instance)


class ProblemSerializer(Output):
    errors = ErrorSerializer(many=True)  # type: ignore[assignment]
