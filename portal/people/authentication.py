"""How the API knows a token's user."""

from django.contrib.auth.models import User
from django.utils import timezone
from rest_framework import authentication
from rest_framework.exceptions import AuthenticationFailed

from portal.people.access import access_of
from portal.people.models import Token
from portal.people.tokens import digest_of, note_use


class TokenAuthentication(authentication.TokenAuthentication):
    """`Authorization: Bearer SECRET`. `access_of(request.user)` then tells of the token's source too."""

    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        token = Token.objects.select_related("user__profile").filter(digest=digest_of(key)).first()
        if token is None:
            raise AuthenticationFailed("The token is unknown or revoked; make one under API tokens.")
        if token.expires_at <= timezone.now():
            raise AuthenticationFailed(f"The token expired on {token.expires_at:%Y-%m-%d}; make another.")
        if not access_of(token.user).can_view:
            raise AuthenticationFailed("The token's user is switched off or has no role.")
        note_use(token)
        token.user.token_in_use = token  # type: ignore[attr-defined]
        return token.user, token
