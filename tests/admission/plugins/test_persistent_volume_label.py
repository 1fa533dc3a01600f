import pytest

from admission.base.errors import Invalid
from admission.releases.installed_plugins import catalogue
from tests.admission.plugins.examples import Example
from tests.admission.plugins.tables.persistent_volume_label import (
    EBS,
    volume,
)


def test_a_cloud_disk_with_no_zone_gives_a_warning():
    [warning] = Example(volume(EBS)).mutated("PersistentVolumeLabel").results[0].outcome.warnings
    assert warning.startswith("the disk's zone is not known")


@pytest.mark.parametrize("message, rule", [("sets nothing", {}), ("cannot be a label", {"zone": "a,b"})])
def test_mistake(message, rule):
    with pytest.raises(Invalid, match=message):
        catalogue()["PersistentVolumeLabel"].compile({"rules": [rule]})
