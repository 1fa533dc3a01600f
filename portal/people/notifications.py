"""What the portal tells a person of others' answers to their work. It heads their pages until dismissed."""

from collections.abc import Iterable

from django.contrib.auth.models import User

from portal.people.models import Notification


def notify(names: Iterable[str], about: str, number: int, text: str) -> None:
    """`about` and `number` are a model's label and a row's id. Earlier news of that row is replaced."""
    retract(about, number)
    Notification.objects.bulk_create(
        Notification(user=user, about=about, number=number, text=text)
        for user in User.objects.filter(username__in=set(names))
    )


def retract(about: str, number: int) -> None:
    Notification.objects.filter(about=about, number=number).delete()


def with_reason(text: str, reason: str) -> str:
    return f"{text}: {reason}" if reason else f"{text}."
