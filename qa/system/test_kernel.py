"""The agent on a real kernel, with two Soft-RoCE devices at the ends of a veth pair.

The tests share one guest. Those that expect a total to equal the kernel's counter come before the
one that replaces a device.
"""
import contextlib
import json
import os
import re

import pytest

from qa.rig import process
from qa.rig.guest import PATIENCE, Guest, GuestPmcd

NEAR, FAR = "rxe0", "rxe_with_a_name_of_more_than_twenty_characters"
INTERFACES = {NEAR: "near", FAR: "far"}
ADDRESSES = {NEAR: "192.0.2.1", FAR: "192.0.2.2"}
PORTS = {device: f"{device}:1" for device in INTERFACES}
PACKETS = {"port.in.packets": "rcvd_pkts", "port.out.packets": "sent_pkts"}
RESOURCES = "pd", "cq", "qp", "cm_id", "mr", "ctx", "srq"


def wait_for(probe, what):
    return process.wait_for(probe, what, PATIENCE, pause=0.25)


def rdma(guest, arguments):
    return json.loads(guest.shell(f"rdma -j {arguments}"))


def connect_interfaces(guest):
    """An address counts as local only on arrival, so that packets really cross the pair."""
    guest.shell("ip link set lo up; ip link add near mtu 700 type veth peer name far mtu 700")
    for device, interface in INTERFACES.items():
        guest.shell(f"echo 1 >/proc/sys/net/ipv4/conf/{interface}/accept_local;"
                    f"ip address add {ADDRESSES[device]}/24 dev {interface};"
                    f"ip link set {interface} up;"
                    f"ip rule add priority 1 iif {interface} lookup local")
    guest.shell("ip rule delete priority 0")


def add(guest, device):
    guest.shell(f"rdma link add {device} type rxe netdev {INTERFACES[device]}")


def ping(guest, rounds):
    """Messages this long draw extra acknowledgements, so a port's two directions differ."""
    flags = ["-a", ADDRESSES[FAR], "-C", rounds, "-S", 60000]
    server = guest.start(["rping", "-s", *flags])
    wait_for(lambda: "LISTEN" in guest.shell("rdma resource show cm_id"), "rping to listen")
    guest.wait(guest.start(["rping", "-c", "-I", ADDRESSES[NEAR], *flags]))
    guest.stop(server)


def statistics(guest):
    """`rdma statistic`, by counter and instance."""
    links = {f"{link.pop('ifname')}:{link.pop('port')}": link for link in rdma(guest, "statistic")}
    return {name: {port: link[name] for port, link in links.items()} for name in links[PORTS[NEAR]]}


def instances(pmcd):
    """The names in the domains of devices and of ports, whether or not they have values."""
    text = pmcd.tool("pmprobe", "-f", "-I", "infiniband.hca.type", "infiniband.port.state").stdout
    return set(re.findall(r'"(.*?)"', text))


def agreed(pmcd, names, witness):
    """The values once agent and witness agree: a slow fetch omits some, and packets straggle."""
    found = expected = None

    def agree():
        nonlocal found, expected
        expected, found = witness(), pmcd.fetch(*names)
        return found == expected

    with contextlib.suppress(TimeoutError):
        process.wait_for(agree, "agreement", 30, pause=0.25)
    assert found and found == expected
    return found


@pytest.fixture(scope="module")
def machine():
    """The devices are added only after the agent has found that there are none."""
    with Guest() as guest:
        pmcd = GuestPmcd(guest, process.ROOT / os.environ.get(
            "PMDAIB_AGENT", process.BUILD / "pmdaib"))
        try:
            guest.boot()
            with pmcd:
                connect_interfaces(guest)
                assert not instances(pmcd)
                for device in INTERFACES:
                    add(guest, device)
                ping(guest, 10)
                wait_for(lambda: instances(pmcd) == {*PORTS, *PORTS.values()}, "the new devices")
                yield guest, pmcd
        finally:
            print(guest.console(), pmcd.log())
        assert not re.search("Sanitizer|runtime error|CRITICAL|assertion", pmcd.log())


@pytest.fixture
def guest(machine):
    yield machine[0]
    print(machine[0].console(), machine[1].log())


@pytest.fixture
def pmcd(machine, guest):
    return machine[1]


def test_devices_are_described_as_ibv_devinfo_does(guest, pmcd):
    infos = {device: dict(re.findall(r"(\w+):\t+(\S+)", guest.shell(f"ibv_devinfo -d {device}")))
             for device in INTERFACES}
    expected = {
        "hca.transport": {device: info["transport"] for device, info in infos.items()},
        "port.netdev_name": {PORTS[device]: name for device, name in INTERFACES.items()},
        "port.link_layer": {PORTS[device]: info["link_layer"] for device, info in infos.items()}}
    agreed(pmcd, expected, lambda: expected)


def test_ports_are_read_from_sysfs(pmcd):
    agreed(pmcd, ["port.source"], lambda: {"port.source": dict.fromkeys(PORTS.values(), "sysfs")})


def test_state_follows_the_interface(guest, pmcd):
    def expect(state):
        agreed(pmcd, ["port.state"], lambda: {"port.state": dict.fromkeys(PORTS.values(), state)})

    expect("Active")
    guest.shell("ip link set near down; ip link set far down")
    try:
        expect("Down")
    finally:
        guest.shell("ip link set near up; ip link set far up")
    expect("Active")


def test_packets_are_those_of_rdma_statistic(guest, pmcd):
    def witness():
        counters = statistics(guest)
        return {metric: counters[name] for metric, name in PACKETS.items()}

    before = agreed(pmcd, PACKETS, witness)
    assert before["port.in.packets"] != before["port.out.packets"]
    ping(guest, 2)
    assert agreed(pmcd, PACKETS, witness) != before
    # This kernel's driver counts no bytes.
    assert pmcd.values("port.in.bytes") == pmcd.values("port.out.bytes") == {}


def test_hardware_counters_are_those_of_rdma_statistic(guest, pmcd):
    def witness():
        return {f"port.hw.{name}": values for name, values in statistics(guest).items()}

    before = agreed(pmcd, ["port.hw"], witness)
    ping(guest, 2)
    assert agreed(pmcd, ["port.hw"], witness) != before


def test_connection_messages_are_those_of_sysfs(guest, pmcd):
    def witness():
        text = guest.shell("cd /sys/class/infiniband; grep . */ports/1/cm_*/*")
        counters = {}
        for device, group, message, count in re.findall(r"(.+)/ports/1/cm_(.+)/(.+):(.+)", text):
            counters.setdefault(f"port.cm.{group}.{message}", {})[PORTS[device]] = int(count)
        return counters

    requests = agreed(pmcd, ["port.cm"], witness)["port.cm.tx_msgs.req"]
    assert requests[PORTS[NEAR]] > requests[PORTS[FAR]]


def test_resources_are_those_of_rdma_resource(guest, pmcd):
    def witness():
        devices = rdma(guest, "resource show")
        return {f"hca.res.{name}": {device["ifname"]: device[name] for device in devices}
                for name in RESOURCES}

    def all_differ():
        return len({values[NEAR] for values in witness().values()} - {0}) == len(RESOURCES)

    idle = agreed(pmcd, ["hca.res"], witness)
    # Servers that wait for a client. This mix holds a different number of each resource.
    servers = [["ibv_srq_pingpong", "-d", NEAR, "-g", 1, "-q", 4, "-p", 7000],
               *(["ibv_rc_pingpong", "-d", NEAR, "-g", 1, "-p", port] for port in (7001, 7002)),
               *(["rping", "-s", "-a", ADDRESSES[NEAR], "-p", port] for port in (7003, 7004))]
    with contextlib.ExitStack() as stack:
        for server in servers:
            stack.callback(guest.stop, guest.start(server))
        wait_for(all_differ, "the servers to take their resources")
        agreed(pmcd, ["hca.res"], witness)
    agreed(pmcd, ["hca.res"], lambda: idle)


def test_device_is_removed_and_added_again(guest, pmcd):
    def totals():
        def read():
            found = [values.get(PORTS[NEAR]) for values in pmcd.fetch(*PACKETS).values()]
            return None not in found and found
        return wait_for(read, "the port's totals")

    def have_risen(since):
        changes = [now - then for now, then in zip(totals(), since)]
        assert min(changes) >= 0
        return min(changes) > 0

    before = totals()
    assert min(before) > 0
    # The kernel waits here for every user of the device to let go.
    guest.shell(f"rdma link delete {NEAR}")
    wait_for(lambda: instances(pmcd) == {FAR, PORTS[FAR]}, "the device's instances to go")

    add(guest, NEAR)
    ping(guest, 2)
    wait_for(lambda: have_risen(before), "the new device's packets")

    # Now with no pause in which the agent could count on noticing, and with fewer packets.
    before = totals()
    guest.shell(f"rdma link delete {NEAR}")
    add(guest, NEAR)
    ping(guest, 1)
    wait_for(lambda: have_risen(before), "the replacement's packets")


def test_no_mad_is_sent(guest, pmcd):
    assert guest.shell("cat /sys/class/infiniband_mad/umad*/ibdev").split().count(FAR) == 1
    pmcd.fetch("hca", "port", "switch")
    assert pmcd.value("sweep.mads") == 0


def test_log_has_no_warning(pmcd):
    assert "Log for" in pmcd.log()
    assert not re.search("Warning|Error", pmcd.log())
