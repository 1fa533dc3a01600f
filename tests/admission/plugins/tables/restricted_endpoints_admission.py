from tests.admission.plugins.examples import Example
from tests.admission.plugins.openshift import by, right
from tests.admission.plugins.world import World, thing, updating

INSIDE, OUTSIDE = "10.128.0.7", "192.0.2.7"
FIRST = ["subsets[0].addresses[0].ip"]
ALLOWED = [right("create", "endpoints/restricted", name="web")]


def endpoints(*addresses, key="addresses", **port):
    subset = {key: [{"ip": address} for address in addresses], "ports": [port or {"port": 80}]}
    return thing("v1", "Endpoints", "web", {"namespace": "shop"}, subsets=[subset])


def sliced(address, port=80):
    fields = {"endpoints": [{"addresses": [address]}], "ports": [{"port": port}]}
    return thing("discovery.k8s.io/v1", "EndpointSlice", "web", {"namespace": "shop"}, **fields)


def row(subject, refused=(), grants=(), config=None, **request):
    config = {"restrictedCIDRs": ["10.128.0.0/14"], **(config or {})}
    return Example(subject, config, list(refused), request=request, cluster=World(grants=grants))


EXAMPLES = {
    "outside": row(endpoints(OUTSIDE, "not an address")),
    "the first offender": row(endpoints(INSIDE, "10.128.0.8"), FIRST),
    "with the right": row(endpoints(INSIDE), grants=ALLOWED),
    "not ready": row(endpoints(INSIDE, key="notReadyAddresses"), ["subsets[0].notReadyAddresses[0].ip"]),
    "leading zeros": row(endpoints("010.128.0.07"), FIRST),
    "mapped": row(endpoints(f"::ffff:{INSIDE}"), FIRST),
    "link-local": row(endpoints("169.254.0.9"), FIRST),
    "a port": row(endpoints(OUTSIDE, port=22623), ["subsets[0].ports[0].port"]),
    "a port, with the right": row(endpoints(OUTSIDE, port=22624), grants=ALLOWED),
    "the right to another name": row(endpoints(INSIDE), FIRST, [ALLOWED[0] | {"name": "other"}]),
    "over UDP": row(endpoints(OUTSIDE, port=22623, protocol="UDP")),
    "other ports": row(endpoints(OUTSIDE, port=22623), config={"restrictedPorts": []}),
    "unchanged": row(endpoints(INSIDE), **updating(endpoints(INSIDE))),
    "changed": row(endpoints(INSIDE, OUTSIDE), FIRST, **updating(endpoints(INSIDE))),
    "an update takes `create`": row(endpoints(INSIDE), grants=ALLOWED, **updating(endpoints())),
    "a slice": row(sliced(INSIDE), ["endpoints[0].addresses[0]"], ALLOWED),
    "with its own right": row(
        sliced(INSIDE), grants=[right("create", "endpointslices/restricted", "discovery.k8s.io", name="web")]
    ),
    "a slice's new port": row(sliced(OUTSIDE, 22624), ["ports[0].port"], **updating(sliced(OUTSIDE))),
    "an unchanged slice": row(sliced(INSIDE), **updating(sliced(INSIDE))),
    **{
        f"the {name} controller": row(
            sliced(INSIDE), **by(f"system:serviceaccount:kube-system:{name}-controller")
        )
        for name in ("endpoint", "endpointslice", "endpointslicemirroring")
    },
}
