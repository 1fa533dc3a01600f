from tests.admission.plugins.examples import Example, manifest
from tests.admission.plugins.world import updating

RANGES = ("!192.0.2.1/32", "192.0.2.9/24", "2001:db8::/32")
FIRST, SECOND = "203.0.113.1", "203.0.113.2"
BALANCED = manifest("v1", "Service") | {
    "status": {"loadBalancer": {"ingress": [{"ip": FIRST}, {"ip": SECOND}]}}
}


def row(addresses, refused=(), ranges=RANGES, kind="LoadBalancer", ingress=False, **request):
    service = manifest("v1", "Service", {"type": kind, "externalIPs": addresses})
    config = {"externalIPNetworkCIDRs": list(ranges), "allowIngressIP": ingress}
    return Example(service, config, [f"spec.externalIPs[{index}]" for index in refused], request=request)


EXAMPLES = {
    "none": row([], ranges=()),
    "no range": row(["192.0.2.2"], [0], ()),
    "only a refused range": row(["192.0.2.2"], [0], RANGES[:1]),
    "allowed": row(["192.0.2.2", "2001:db8::1"]),
    "outside, refused and malformed": row([FIRST, "192.0.2.2", "192.0.2.1", "nowhere"], [0, 2, 3]),
    "a refused range that comes last": row(["192.0.2.1"], [0], RANGES[::-1]),
    "other spellings": row(["::ffff:192.0.2.1", "192.0.002.001"], [0, 1], (*RANGES, "::/0")),
    "an old address": row([FIRST], [0], **updating(row([FIRST]).manifest)),
    "a subresource": row([FIRST], [0], **updating(BALANCED, "status")),
    "the first ingress IP": row([FIRST, SECOND], [1], (), ingress=True, **updating(BALANCED)),
    "unless asked": row([FIRST], [0], **updating(BALANCED)),
    "of another type": row([FIRST], [0], kind="ClusterIP", ingress=True, **updating(BALANCED)),
    "in a new Service's own status": Example(
        BALANCED | {"spec": row([FIRST]).manifest["spec"]}, {"allowIngressIP": True}, ["spec.externalIPs[0]"]
    ),
}
