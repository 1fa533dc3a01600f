"""A Kubernetes cluster, as the portal knows it."""

from django.db import models

FIRST_ID = 1
"""That of the cluster which every installation starts with."""


class Cluster(models.Model):
    name = models.CharField(max_length=63, unique=True, default="default")
    labels = models.JSONField(default=dict, blank=True)
    stage = models.PositiveSmallIntegerField(default=1)
    """A release reaches the clusters of a lower stage first."""
    uid = models.CharField(max_length=64, blank=True)
    """That of its namespace kube-system. Empty until a server has registered there."""
    address = models.TextField(blank=True)
    """Its apiserver's, when the uid was noted. It only helps people to tell which cluster is meant."""

    class Meta:
        ordering = ("stage", "name")
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=("uid",), condition=~models.Q(uid=""), name="one_row_per_cluster"),
        )

    def __str__(self) -> str:
        return self.name


def only_cluster() -> Cluster:
    """For a page, a route, a command, a process or a task. A service is passed its cluster instead."""
    return Cluster.objects.get_or_create(pk=FIRST_ID)[0]
