"""pmrep, pcp-dstat and pcp-atop."""
import csv
import re

import pytest

from qa.rig import sysfs
from qa.rig.fabric import Fabric
from qa.rig.host import SHARE, Host
from qa.rig.process import wait_for
from qa.rig.topology import fat_tree

MIB = 2**20


def about(*values):
    return pytest.approx(list(values), rel=0.25)


@pytest.fixture(scope="module")
def host():
    """It receives 1000 MiB/s with 500 symbol errors a second, and sends 4000 MiB/s."""
    with Fabric(fat_tree(1, 2, 0)) as fabric, Host(fabric, "node1", flags=["--fabric"]) as host:
        wait_for(lambda: host.value("sweep.ports.answered") == 4, "the first sweep", 30)
        fabric.control.traffic(fabric["leaf1"][1], 1000 * MIB)
        fabric.control.traffic(fabric.host[1], 4000 * MIB)
        fabric.control.flow(fabric.host[1], SymbolErrorCounter=500)
        wait_for(lambda: host.value("health.port.rule", "ibsim0:1") == "bad_link", "the fault")
        yield host


def report(host, section):
    """The last row, by heading."""
    lines = host.run("pmrep", "-h", host.host, "-c", SHARE / "pmrep/infiniband.conf", "-s", 2,
                     section).stdout.splitlines()
    return dict(zip(lines[0].split(), lines[-1].split()[1:]))


def test_pmrep(host):
    row = report(host, ":ib")
    assert (row["PORT"], row["state"], row["finding"]) == ("ibsim0:1", "Active", "bad_link")
    assert [float(row[key]) for key in ("inMiB/s", "outMiB/s")] == about(1000, 4000)
    row = report(host, ":ib-errors")
    assert [float(row[key]) for key in ("symbol/s", "down/s")] == about(500, 0)
    assert report(host, ":ib-fabric").items() >= dict(ok="3", critical="1", silent="0").items()


def test_dstat(host):
    (host.directory / ".pcp").mkdir()
    (host.directory / ".pcp/dstat").symlink_to(SHARE / "dstat")
    host.run("pcp", "-h", host.host, "dstat", "--ib", "--ib-packets", "--ib-errors",
             "--output", "dstat.csv", 1, 2)
    *_, header, _, last = csv.reader((host.directory / "dstat.csv").read_text().splitlines())
    row = dict(zip(header, map(float, last)))
    assert [row[key] for key in (
        "ib/ibsim0:1:recv", "ib/ibsim0:1:send", "ibpkt/ibsim0:1:recv", "iberr/ibsim0:1:symb")
    ] == about(1000 * MIB, 4000 * MIB, 256000, 500)


def test_atop(host):
    text = host.run("pcp", "-h", host.host, "atop", "-P", "IFB", 1, 2).stdout
    name, lid, lanes, rate, received, sent, _, _ = re.findall("^IFB .*", text, re.M)[-1].split()[6:]
    assert (name, lid, lanes, rate) == ("ibsim0:1", "2", "4", "100")
    assert [int(sent) / int(received)] == about(4)


def test_a_description_stays_one_quoted_cell_of_pmrep_s_csv(capture, start):
    port = sysfs.plug(capture.devices, "mlx5_0", "mlx5_core", guid=0x10)
    (port.parents[1] / "node_desc").write_bytes(b'=a,"b"\\\r\x1b[2J\xff\n')
    pmcd = start(capture)
    wait_for(lambda: pmcd.values("port.state"), "the port")
    text = pmcd.tool("pmrep", "-o", "csv", "-s", 1, "infiniband.port.node_desc",
                     "infiniband.port.rate").stdout
    _, (_, name, rate) = csv.reader(text.splitlines())
    assert name.isprintable() and name.endswith("[2J\ufffd") and rate == "400"
