"""Hosts with several adapters, which come and go."""
import shutil

import pytest

from qa.rig import sysfs
from qa.rig.control import Trait
from qa.rig.process import wait_for
from qa.rig.topology import fat_tree

HOME = "ibsim0:1"
SYMBOL = "port.total.errors.symbol"


def devices_of(pmcd):
    """The sysfs tree that ibsim's library keeps for the agent."""
    return pmcd.directory / f"sys-{pmcd.agent_pid}/sys/class/infiniband"


def plug_twin(pmcd, name, guid):
    sysfs.plug(devices_of(pmcd), name, "mlx4_core", guid, port_files={"counters": None})


def test_adapters_come_and_go(fabric, start):
    pmcd = start(fabric)
    pmcd.values(SYMBOL)
    twins = {f"twin{number}": fabric[f"node{number}"] for number in range(2, 9)}
    for count, (name, node) in enumerate(twins.items(), 1):
        fabric.set_counter(node[1], "SymbolErrorCounter", count)
        plug_twin(pmcd, name, node.guid)
    ethernet = [sysfs.plug(devices_of(pmcd), f"a_roce_device_with_a_long_name_{number}",
                           "rxe").parents[1] for number in range(40)]
    sysfs.plug(devices_of(pmcd), "many", "rxe", 0x100, ports=12)
    sysfs.plug(devices_of(pmcd), "opa", "hfi1", 0x200)
    wait_for(lambda: len(pmcd.values("port.state")) == 61, "the new ports", seconds=25)

    found = pmcd.fetch("hca", "port", "switch")
    assert len(found["hca.type"]) == 50
    assert found["hca.numports"]["many"] == 12
    assert list(found["hca.ca_type"]) == ["ibsim0"]
    assert [name for name, source in found["port.source"].items() if source == "mad"] == [
        "ibsim0:1", *(f"{name}:1" for name in twins)]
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
    plug_twin(pmcd, "twin2", fabric["node2"].guid)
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


def with_counter_files(pmcd, **values):
    """Gives the simulated port a counters/, and waits until the agent has seen it."""
    port = devices_of(pmcd) / "ibsim0/ports/1"
    sysfs.write(port, {**sysfs.COUNTERS, **{f"counters/{name}": n for name, n in values.items()}})
    sysfs.write(port, {"hw_counters/seen": 1})
    wait_for(lambda: "port.hw.seen" in pmcd.fetch("port.hw"), "a rescan")
    return port


def test_sysfs_stands_in_for_mads_without_a_spike_and_no_error_is_lost(fabric, start):
    own = fabric["node1"][1]
    fabric.control.add(own, PortXmitData=10**6, SymbolErrorCounter=7)
    pmcd = start(fabric)
    port = with_counter_files(pmcd, port_xmit_data=10**15, symbol_error=5000)

    def read(source):
        def once():
            found = pmcd.fetch("port.source", "port.out.bytes", SYMBOL)
            return found["port.source"][HOME] == source and all(found.values()) and (
                found["port.out.bytes"][HOME], found[SYMBOL][HOME])
        return wait_for(once, f"values from {source}")

    sent, errors = read("mad")
    assert (sent, errors) == (pytest.approx(4e6, rel=0.01), 7)
    fabric.control.node(own).traits = Trait.SILENT
    fabric.control.add(own, SymbolErrorCounter=2)
    sysfs.write(port, {"counters/symbol_error": 5002})
    assert read("sysfs") == (pytest.approx(sent, abs=10**4), 7)
    sent = read("sysfs")[0]

    fabric.control.add(own, PortXmitData=1000, SymbolErrorCounter=3)
    sysfs.write(port, {"counters/port_xmit_data": 10**15 + 1000, "counters/symbol_error": 5005})
    assert read("sysfs") == (sent + 4000, 10)
    fabric.control.node(own).traits = Trait.NONE
    assert read("mad") == (pytest.approx(sent + 4000, abs=10**4), 12)

    # A burst that sysfs cannot vouch for is made up later, even after a restart.
    fabric.control.node(own).traits = Trait.SILENT
    fabric.control.add(own, PortXmitData=10**9, SymbolErrorCounter=1)
    sent = read("sysfs")[0]
    pmcd.stop()
    fabric.control.node(own).traits = Trait.NONE
    pmcd.start()
    assert read("mad") == (pytest.approx(sent + 4 * 10**9, abs=10**4), 13)


@pytest.mark.parametrize("fault", ["no LID", "no right to open"])
def test_sysfs_serves_a_port_that_cannot_be_sent_mads(new_fabric, start, fault):
    fabric = new_fabric(fat_tree(1, 2, 0), managed=fault != "no LID")
    fabric.control.fabric.device_gone = fault != "no LID"
    pmcd = start(fabric)
    pmcd.values("port.state")
    with_counter_files(pmcd, port_rcv_data=1000, link_downed=3)
    found = pmcd.fetch("port.source", "port.in.bytes", "port.total.errors.link", "port.phystate")
    assert [values[HOME] for values in found.values()] == ["sysfs", 4000, 3, "Link Up"]
    assert pmcd.log().count("cannot open") == (fault != "no LID")


def test_no_mad_goes_to_a_port_of_unknown_kind_or_a_capture(fabric, start, capture):
    pmcd = start(fabric)
    pmcd.values(SYMBOL)
    # One whose link layer cannot be read may be Ethernet too.
    (devices_of(pmcd) / "ibsim0/ports/1/link_layer").mkdir()
    wait_for(lambda: pmcd.value("port.source", HOME) == "sysfs", "a rescan")
    sent = pmcd.value("sweep.mads")
    pmcd.fetch("hca", "port", "switch")
    assert pmcd.value("sweep.mads") == sent > 0

    sysfs.plug(capture.devices, "ibsim0", "mlx4_core", fabric.host.guid)
    captured = start(fabric, environment={**fabric.environment(), **capture.environment()})
    found = captured.fetch("hca", "port", "switch")
    assert found["port.source"] == {HOME: "sysfs"}
    assert not found["hca.res.qp"]
    assert captured.value("sweep.mads") == 0
    assert not (captured.directory / f"sys-{captured.agent_pid}").exists()
