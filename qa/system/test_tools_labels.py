"""Labels of adapters and monitored ports. test_fabric.py has those of the fabric."""
import json
import re

from qa.rig import sysfs
from qa.rig.process import wait_for

from .test_manners import mads

OURS = "device port link_layer node_name peer_name peer_port".split()


def labels(pmcd, metric):
    text = pmcd.tool("pminfo", "-l", "infiniband." + metric).stdout
    return {name: {key: value for key, value in json.loads(found).items() if key in OURS}
            for name, found in re.findall(r'or "(.*?)"\] labels (.*)', text)}


def test_labels_cause_no_mad_and_name_the_peer_once_it_is_known(fabric, start):
    pmcd = start(fabric)
    own = dict(device="ibsim0", port=1, link_layer="InfiniBand", node_name="node1")
    pmcd.values("port.node_desc")
    before = mads(fabric, fabric.host[1])
    for _ in range(10):
        # pminfo fetches the value too, so this is a metric that needs no reading.
        assert labels(pmcd, "port.select") == {"ibsim0:1": own}
    assert labels(pmcd, "hca.numports") == {"ibsim0": dict(device="ibsim0", node_name="node1")}
    # A background sweep may come between, but not one for each request.
    assert mads(fabric, fabric.host[1]) - before < 10
    assert fabric.control.fabric.nodes[0].smps == 0
    pmcd.values("port.peer.name")
    cabled = {"ibsim0:1": dict(own, peer_name="leaf1", peer_port=1)}
    assert labels(pmcd, "port.in.bytes") == cabled
    fabric.console(f"Unlink {fabric.host[1].id}")
    wait_for(lambda: not pmcd.values("port.peer.name"), "the peer to go")
    assert labels(pmcd, "port.select") == cabled


def test_a_listed_port_has_no_device_and_one_that_is_not_found_has_nothing(fabric, start):
    pmcd = start(fabric, fabric["leaf2"][3].listing("far") + "lost 0x1234 1 via ibsim0:1\n")
    pmcd.values("port.node_desc")
    found = labels(pmcd, "port.in.bytes")
    assert found["far"] == dict(port=3, link_layer="InfiniBand", node_name="leaf2")
    assert not found.get("lost")


def test_a_device_s_texts_stay_text(capture, start):
    port = sysfs.plug(capture.devices, 'ro"ce\\', "mlx5_core", guid=0x10)
    (port.parents[1] / "node_desc").write_bytes(b'="a"\\ \x1b[2J\xff\n')
    pmcd = start(capture)
    pmcd.values("port.state")
    adapter = dict(device='ro"ce\\', node_name='="a"\\  [2J\ufffd')
    assert list(labels(pmcd, "hca.numports").values()) == [adapter]
    assert list(labels(pmcd, "port.state").values()) == [
        dict(adapter, port=1, link_layer="Ethernet")]
