import re
import time

import pytest

from admission.plugins.kit.api_defaults import essence
from tests.admission.plugins.examples import Example, messages
from tests.admission.plugins.kit.constraints.common import TOKEN
from tests.admission.plugins.tables.service_account import (
    EXAMPLES,
    IN_VOLUME,
    MOUNTED,
    Late,
    account,
    row,
)
from tests.admission.plugins.world import pod_with
from tests.support.engine import chain, mutate, release_of


def test_a_token_volume_is_added_once():
    after = row({}).mutated("ServiceAccount").object["spec"]
    (volume,) = after["volumes"]
    assert re.fullmatch("kube-api-access-[a-z0-9]{5}", volume["name"])
    assert volume["projected"]["defaultMode"] == 420
    assert essence(volume["projected"]["sources"]) == TOKEN
    assert after["containers"][0]["volumeMounts"] == [MOUNTED["volumeMounts"][0] | {"name": volume["name"]}]
    assert not Example(pod_with(**after), cluster=account()).mutated("ServiceAccount").patch


def test_wording():
    assert messages(EXAMPLES["missing account"].validated("ServiceAccount")) == [
        "spec.serviceAccountName: the namespace 'shop' has no service account 'ci'; create it first"
    ]
    assert messages(EXAMPLES["annotation 1"].validated("ServiceAccount")) == [
        f"{IN_VOLUME[0]}: the service account 'default' does not list the Secret 'key'; add it to the account's secrets"
    ]


WAITS = {  # name: (account, the read that finds it, the namespace's age, mode, passes, reads)
    "it appears": ("default", 3, 0, "enforce", True, 3),
    "ten tries": ("default", 11, 0, "enforce", False, 10),
    "another account": ("ci", 2, 0, "enforce", False, 1),
    "an older namespace": ("default", 2, 61, "enforce", False, 1),
    "an audit holds up nothing": ("default", 2, 0, "audit", False, 1),
}


@pytest.mark.parametrize("name, read, age, mode, passes, reads", WAITS.values(), ids=list(WAITS))
def test_a_new_namespaces_default_account_is_waited_for(monkeypatch, name, read, age, mode, passes, reads):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    cluster, release = Late(name, read, age), release_of(chain({"plugin": "ServiceAccount", "mode": mode}))
    [result] = mutate(release, pod_with(serviceAccountName=name), cluster).results
    assert (result.status, cluster.reads) == ("pass" if passes else "fail", reads)
