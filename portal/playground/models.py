"""A case that must keep its result. `stored_tests` does the writing."""

from django.db import models
from django.utils import timezone

from portal.store.models import Entry


class StoredTest(models.Model):
    """Its JSON is kept as text, because PostgreSQL's jsonb would reorder keys and refuse a NUL."""

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="tests", verbose_name="policy")
    revision = models.PositiveIntegerField()
    """The number of the policy's revision that gave the expected result."""
    name = models.CharField(max_length=500)
    namespace = models.CharField(max_length=317, blank=True)
    request_json = models.TextField()
    facts_json = models.TextField()
    """Both are redacted as in a decision's record."""
    verdict = models.CharField("expects", max_length=16)
    rules_json = models.TextField(blank=True, default="", db_default="")
    """Each rule's result. Where it is empty, as in older tests, those that `revision` gives count."""
    patch_json = models.TextField()
    author = models.CharField(max_length=253)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("entry_id", "id")

    def __str__(self) -> str:
        return self.name
