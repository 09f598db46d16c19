"""What the agent asks of the fabric, and what it leaves alone."""
import time

from qa.rig.process import wait_for
from qa.rig.topology import fat_tree

SYMBOL = "port.total.errors.symbol"


def mads(fabric, port):
    node = fabric.control.node(port)
    return node.gets + node.sets + node.smps + node.queries


def test_by_default_only_the_own_port_is_asked_even_with_no_client(fabric, start):
    own = fabric["node1"][1]
    pmcd = start(fabric)
    pmcd.fetch("hca", "control", "port.in", "port.out", "port.total", "port.state")
    fabric.set_counter(own, "SymbolErrorCounter", 41000)
    wait_for(lambda: fabric.control.node(own).sets, "a background sweep", seconds=11)
    assert [port for port in fabric.topology.ports() if mads(fabric, port)] == [own]
    assert fabric.control.fabric.nodes[0].smps == 0
    pmcd.values("port.peer.name")
    assert fabric.control.fabric.nodes[0].smps > 0


def test_the_manager_is_asked_once_for_a_switch(fabric, start):
    pmcd = start(fabric, "".join(fabric["leaf2"][number].listing(f"p{number}")
                                 for number in range(1, 10)))
    for _ in range(5):
        assert len(pmcd.fetch(SYMBOL, "port.state")["port.state"]) == 9
    assert 1 <= fabric.control.node(fabric.manager_node[0]).queries <= 2


def test_a_fetch_asks_only_the_ports_and_the_attribute_that_it_needs(fabric, start):
    pmcd = start(fabric, ["node9", "node10"])
    pmcd.values(SYMBOL)
    time.sleep(0.1)
    before = [mads(fabric, fabric[name][1]) for name in ("node9", "node10")]
    pmcd.tool("pmval", "-r", "-s", 1, "-i", "node9", "infiniband." + SYMBOL)
    pmcd.fetch("hca", "control")
    assert [mads(fabric, fabric[name][1]) for name in ("node9", "node10")] == [
        before[0] + 1, before[1]]


def test_the_window_is_64_mads_and_2_for_each_node(new_fabric, start):
    fabric = new_fabric(fat_tree(4, 32, 2), latency_us=2000)
    ports = fabric.topology.ports()
    pmcd = start(fabric, "".join(port.listing(f"p{index}") for index, port in enumerate(ports)))
    wait_for(lambda: len(pmcd.values(SYMBOL)) == len(ports), "all ports")
    pmcd.fetch("port.total", "port.state")
    assert fabric.control.fabric.most_in_flight == 64
    # The manager's switch is also asked for addresses.
    assert {fabric.control.node(port).most_in_flight for port in ports
            if port.node is not fabric.manager_node} == {2}
