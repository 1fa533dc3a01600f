"""Charges that were allowed but may not be stored yet. Replicas share them in a ConfigMap."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta

import orjson

from admission.cluster.door import Door
from admission.cluster.queries import Get, Read, Write
from admission.kube.review import Review
from admission.plugins.kit.quota.charges import Quota
from admission.plugins.kit.resources import Amounts, amounts
from admission.values import JsonObject, dig, dig_map


def ledger_name(quota: Quota) -> str:
    return f"gatehouse-quota-{hashlib.sha256(f'{quota.name} {quota.resource}'.encode()).hexdigest()[:16]}"


def ledger_reads(namespace: str) -> list[Read]:
    return [Read("v1", "configmaps", namespace=namespace, verb=verb) for verb in ("get", "create", "update")]


@dataclass
class Ledger:
    """One for each quota and resource. An entry is keyed by the object and the version that it replaces."""

    namespace: str
    name: str
    stored: JsonObject | None

    @classmethod
    def open(cls, quota: Quota, namespace: str, door: Door) -> "Ledger":
        name = ledger_name(quota)
        return cls(namespace, name, door.ask(Get("v1", "configmaps", namespace, name)))

    def pending(self, review: Review, objects: list[JsonObject], now: datetime) -> list[Amounts]:
        """The charges of other requests that these objects do not show yet."""
        versions = {dig(one, "metadata", "uid"): dig(one, "metadata", "resourceVersion") for one in objects}
        return [
            amounts(entry["charge"])
            for key, entry in self._entries(now).items()
            for uid, _, replaces in (key.partition("@"),)
            if key != _key(review) and versions.get(uid, replaces) == replaces
        ]

    def add(self, review: Review, charge: Amounts, seconds: int, door: Door) -> bool:
        """False if another request came first. The ledger then shows what that one wrote."""
        until = door.now() + timedelta(seconds=seconds)
        entry = {"until": until.timestamp(), "charge": {key: str(amount) for key, amount in charge.items()}}
        # An entry stays to its end even once we see its object: another replica may not see it yet.
        entries = orjson.dumps(self._entries(door.now()) | {_key(review): entry}).decode()
        metadata = dig_map(self.stored, "metadata") or {"name": self.name, "namespace": self.namespace}
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"reserved": entries}}
        answer = door.write(Write("v1", "configmaps", self.namespace, self.name, orjson.dumps(body).decode()))
        self.stored = answer["object"]
        return bool(answer["written"])

    def _entries(self, now: datetime) -> JsonObject:
        entries = orjson.loads(dig(self.stored, "data", "reserved") or "{}")
        return {key: entry for key, entry in entries.items() if entry["until"] > now.timestamp()}


def _key(review: Review) -> str:
    uid = dig(review.object, "metadata", "uid") or review.uid
    return f"{uid}@{dig(review.old_object, 'metadata', 'resourceVersion') or ''}"
