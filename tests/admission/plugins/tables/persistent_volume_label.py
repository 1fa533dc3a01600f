from admission.plugins.persistent_volume_label import REGION, ZONE
from tests.admission.plugins.examples import Example
from tests.admission.plugins.world import thing, updating

EBS, CSI = (
    {"awsElasticBlockStore": {"volumeID": "vol-1"}},
    {"csi": {"driver": "disk.example", "volumeHandle": "h"}},
)
CONFIG = {
    "rules": [
        {"volumeID": "vol-*", "zone": "a__b", "region": "r"},
        {"csiDriver": "disk.example", "storageClass": "fast", "zone": "c"},
        {"storageClass": "fast", "zone": "d"},
    ]
}
RULED, OWN = {ZONE: "a__b", REGION: "r"}, {ZONE: "x", REGION: "y"}
PROVISIONED, FAST = {"pv.kubernetes.io/provisioned-by": "p"}, {"storageClassName": "fast"}
OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"


def within(key, *values):
    return {"key": key, "operator": "In", "values": list(values)}


def volume(spec, labels=None, *terms, annotations=None):
    affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": t} for t in terms]}}}
    metadata = {"labels": labels, "annotations": annotations}
    return thing("v1", "PersistentVolume", "disk", metadata, spec=spec | (affinity if terms else {}))


def row(before, after=None, **rest):
    return Example(before, CONFIG, becomes=after, **rest)


THERE, RACK = [within(ZONE, "a", "b"), within(REGION, "r")], within("rack", "1")

EXAMPLES = {
    "by ID, over the user's labels": row(volume(EBS, OWN), volume(EBS, RULED, THERE)),
    "the first rule": row(volume(CSI | FAST), volume(CSI | FAST, {ZONE: "c"}, [within(ZONE, "c")])),
    "by class": row(volume(FAST), volume(FAST, {ZONE: "d"}, [within(ZONE, "d")])),
    "no rule": row(volume(CSI)),
    "every term": row(volume(EBS, None, [RACK], []), volume(EBS, RULED, [RACK, *THERE], THERE)),
    "a term has a zone": row(volume(EBS, None, [RACK], THERE[:1]), volume(EBS, RULED, [RACK], THERE[:1])),
    "provisioned": row(
        volume(EBS, OWN, annotations=PROVISIONED),
        volume(EBS, OWN, [within(ZONE, "x"), within(REGION, "y")], annotations=PROVISIONED),
    ),
    "provisioned, with one label": row(
        volume(EBS, {ZONE: "x"}, annotations=PROVISIONED), volume(EBS, RULED, THERE, annotations=PROVISIONED)
    ),
    "placeholder": row(volume(FAST | {"gcePersistentDisk": {"pdName": "placeholder-for-provisioning"}})),
    "old label, no config": Example(
        volume(CSI, {OLD_ZONE: "x"}), becomes=volume(CSI, {OLD_ZONE: "x"}, [within(ZONE, "x")])
    ),
    "update": row(volume(EBS), request=updating(volume(EBS))),
    "a term has only another key": row(
        volume(FAST, None, THERE[1:]), volume(FAST, {ZONE: "d"}, [THERE[1], within(ZONE, "d")])
    ),
    "a term has the old key": row(
        volume(FAST, None, [within(OLD_ZONE, "d")]), volume(FAST, {ZONE: "d"}, [within(OLD_ZONE, "d")])
    ),
    "own labels, no rule": row(volume(CSI, OWN), volume(CSI, OWN, [within(ZONE, "x"), within(REGION, "y")])),
    **{
        kind: row(volume({kind: {field: "vol-1"}}), volume({kind: {field: "vol-1"}}, RULED, THERE))
        for kind, field in (
            ("gcePersistentDisk", "pdName"),
            ("azureDisk", "diskURI"),
            ("cinder", "volumeID"),
            ("vsphereVolume", "volumePath"),
            ("csi", "volumeHandle"),
        )
    },
}
