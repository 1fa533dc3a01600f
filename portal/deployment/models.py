"""The token in the hooks' paths."""

from django.db import models
from django.utils import timezone

from admission.cluster.hook_token import new_token
from portal.clusters.models import OnePerCluster


class HookToken(OnePerCluster):
    """No page, route or export shows it."""

    current = models.CharField(max_length=64, default=new_token)
    following = models.CharField(max_length=64, default=new_token)
    """Chosen ahead, so that every relay has passed it on before it is registered."""
    key = models.CharField(max_length=64, default=new_token)
    """Signs the tokens to come, so that a webhook knows them while its relay is away."""
    previous = models.CharField(max_length=64, blank=True)
    is_registered = models.BooleanField(default=False)
    """Until then, hooks may still have the previous one."""
    url = models.TextField(blank=True)
    made_at = models.DateTimeField(default=timezone.now)
    failed_at = models.DateTimeField(null=True)
    """When a call may last have failed, which shows the token to a user."""

    def __str__(self) -> str:
        return "The hooks' token"
