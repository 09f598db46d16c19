"""Hosts with several adapters, which come and go."""
import shutil

import pytest

from qa.rig.process import wait_for

SYMBOL = "port.total.errors.symbol"


def colons(guid):
    return ":".join(f"{guid:016x}"[at:at + 4] for at in range(0, 16, 4))


def plug(pmcd, name, guid, ports=1, layer="InfiniBand", **more):
    """Adds a device to the sysfs tree that ibsim's library keeps for the agent."""
    files = {"node_type": "1: CA", "node_guid": colons(guid), **more}
    for number in range(1, ports + 1):
        files.update({f"ports/{number}/{file}": text for file, text in {
            "state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "400 Gb/sec (4X NDR)",
            "link_layer": layer, "gids/0": f"fe80:0000:0000:0000:{colons(guid + number)}"}.items()})
    for file, text in files.items():
        (pmcd.directory / name / file).parent.mkdir(parents=True, exist_ok=True)
        (pmcd.directory / name / file).write_text(text + "\n")
    return (pmcd.directory / name).rename(
        pmcd.directory / f"sys-{pmcd.agent_pid}/sys/class/infiniband" / name)


def test_adapters_come_and_go(fabric, start):
    pmcd = start(fabric)
    pmcd.values(SYMBOL)
    twins = {f"twin{number}": fabric[f"node{number}"] for number in range(2, 9)}
    for count, (name, node) in enumerate(twins.items(), 1):
        fabric.set_counter(node[1], "SymbolErrorCounter", count)
        plug(pmcd, name, node.guid)
    ethernet = [plug(pmcd, f"a_roce_device_with_a_long_name_{number}", 0, layer="Ethernet")
                for number in range(40)]
    plug(pmcd, "many", 0x100, ports=12, layer="Ethernet")
    plug(pmcd, "hfi1_0", 0x200, **{"device/uevent": "DRIVER=hfi1"})
    wait_for(lambda: len(pmcd.values("port.state")) == 61, "the new ports", seconds=25)

    found = pmcd.fetch("hca", "port", "switch")
    assert len(found["hca.type"]) == 50
    assert found["hca.numports"]["many"] == 12
    assert list(found["hca.fw_ver"]) == ["ibsim0"]
    assert found["port.rate"]["many:12"] == 400
    assert found[SYMBOL] == {"ibsim0:1": 0, **{f"twin{n}:1": n - 1 for n in range(2, 9)}}
    assert found["port.peer.port"] == {"ibsim0:1": 1, **{f"twin{n}:1": n for n in range(2, 9)}}
    assert "Warning" not in pmcd.log()

    # Eight ports lead to one switch, and it is read once.
    switch = fabric.control.node(fabric["leaf1"][0])
    gets = switch.gets
    pmcd.values("switch.in.bytes")
    assert switch.gets - gets == fabric["leaf1"].port_count

    for device in *ethernet, ethernet[0].with_name("twin8"):
        shutil.rmtree(device)
    wait_for(lambda: len(pmcd.values("hca.type")) == 9, "their removal", seconds=25)
    wait_for(lambda: len(pmcd.values(SYMBOL)) == 7, "the removal of twin8")


def test_one_port_listed_through_two_adapters_is_counted_once(fabric, start):
    port = fabric["leaf2"][8]
    pmcd = start(fabric, port.listing("first") + port.listing("second", via="TWIN2:1"))
    assert list(pmcd.values(SYMBOL)) == ["first"]
    assert "TWIN2:1" in pmcd.log()
    plug(pmcd, "twin2", fabric["node2"].guid)
    wait_for(lambda: len(pmcd.values(SYMBOL)) == 2, "the second path")
    fabric.control.traffic(port, 1e9)
    for _ in range(100):
        fabric.control.add(port, PortRcvErrors=100)
        pmcd.fetch("port.total")
    fabric.control.traffic(port, 0)
    found = pmcd.fetch("port.in.errors.local", "port.out.bytes")
    assert found["port.in.errors.local"] == {"first": 10000, "second": 10000}
    assert found["port.out.bytes"]["second"] == pytest.approx(
        4 * fabric.perfquery(port, wide=True)["PortXmitData"])

    for total in 51000, 92000:
        fabric.control.add(port, PortRcvErrors=41000)
        assert pmcd.values("port.in.errors.local") == {"first": total, "second": total}
        wait_for(lambda: fabric.perfquery(port)["PortRcvErrors"] == 0, "the clear")
        assert pmcd.values("port.in.errors.local") == {"first": total, "second": total}
