"""Between Django's validation errors and ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import forms
from django.core.exceptions import ValidationError
from django.db import transaction

from admission.base.errors import Invalid, PolicyError, describe


@contextmanager
def field_errors(field: str = "") -> Iterator[None]:
    """Raises Invalid in place of a ValidationError. `field` is for one that names none."""
    try:
        yield
    except ValidationError as error:
        found = {field: error.messages} if field else error.message_dict
        raise Invalid(PolicyError(text, path=(name,)) for name in found for text in found[name]) from None


@contextmanager
def rehearsal(form: forms.BaseForm) -> Iterator[None]:
    """Takes back what a service writes, so that a form refuses exactly what saving would."""
    try:
        with transaction.atomic():
            yield
            transaction.set_rollback(True)
    except Invalid as invalid:
        for error in invalid.errors:
            field = str(error.path[0]) if error.path and error.path[0] in form.fields else None
            form.add_error(field, describe("", error.cause, error.fix))
