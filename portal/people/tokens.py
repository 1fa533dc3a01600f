"""API tokens. Only a digest is stored, so a token is shown once."""

import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from admission.base.errors import Invalid, PolicyError
from admission.values import JsonObject
from portal.base.validation import field_errors
from portal.people.access import Access, NotPermitted
from portal.people.changes import record
from portal.people.models import Role, Token

PREFIX = "gatehouse_"
DEFAULT_DAYS = 90
MOST_DAYS = 366


def digest_of(secret: str) -> str:
    """A fast hash is enough for 256 random bits."""
    return hashlib.sha256(secret.encode()).hexdigest()


def visible_tokens(access: Access) -> QuerySet[Token]:
    tokens = Token.objects.select_related("user")
    return tokens if access.can_administer else tokens.filter(user__username=access.name)


def make_token(
    user: User, name: str, *, by: Access, days: int = DEFAULT_DAYS, source: str = "", reviewed: bool = False
) -> tuple[Token, str]:
    """The token and its secret. Anyone may make a plain one of their own."""
    by.require(Role.VIEWER, "make tokens")
    if by.token:
        raise NotPermitted("a token cannot make one that outlives it", "make it in the portal")
    if user.username != by.name or source or reviewed:
        by.require(Role.ADMINISTRATOR, "make a token for another user or for a source")
    if not 1 <= days <= MOST_DAYS:
        raise Invalid([PolicyError(f"a token lasts from 1 to {MOST_DAYS} days", path=("days",))])
    if reviewed and not source:
        raise Invalid(
            [PolicyError("only a source can be reviewed elsewhere", fix="name one", path=("source",))]
        )
    secret = PREFIX + secrets.token_urlsafe(32)
    token = Token(user=user, name=name.strip(), digest=digest_of(secret), source=source, reviewed=reviewed)
    token.expires_at = token.created_at + timedelta(days=days)
    with field_errors():
        token.clean_fields(exclude=("used_at",))
    with transaction.atomic():
        token.save()
        record(by, "added", "token", token, after=_state(token))
    return token, secret


def revoke(token: Token, *, by: Access) -> None:
    if token.user.username != by.name:
        by.require(Role.ADMINISTRATOR, "revoke another user's token")
    with transaction.atomic():
        record(by, "removed", "token", token, _state(token))
        token.delete()


def note_use(token: Token) -> None:
    """To the minute, so that reading does not write each time."""
    now = timezone.now()
    if token.used_at is None or now - token.used_at > timedelta(minutes=1):
        Token.objects.filter(pk=token.pk).update(used_at=now)


def _state(token: Token) -> JsonObject:
    expires = token.expires_at.isoformat(timespec="seconds")
    return {"expires": expires, "source": token.source, "reviewed elsewhere": token.reviewed}
