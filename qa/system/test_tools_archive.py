"""What pmlogconf's groups record, and what pmchart and pcp ib make of it."""
import re
from types import SimpleNamespace

import pytest

from qa.rig import process
from qa.rig.fabric import Fabric
from qa.rig.host import SHARE, Host
from qa.rig.process import wait_for
from qa.rig.topology import fat_tree

from .test_cli import ends, pick, rows
from .test_manners import mads

CANVAS, FIRST_PLOT = bytes.fromhex("6ca2c9"), bytes.fromhex("ffff00")


def groups(configuration):
    """Whether each group is enabled."""
    return dict(re.findall(r"^#\+ (?:\S*/)?([\w-]+):([yn]):", configuration, re.M))


def assert_the_fabric_was_left_alone(fabric):
    """ibsim's ports could all be wider, so health asks the far end what it supports."""
    switch = fabric["leaf1"]
    assert {port.node for port in fabric.topology.ports() if mads(fabric, port)} == {
        fabric.host, switch}
    assert fabric.control.node(switch[0]).gets == 0


def test_the_default_group_leaves_the_fabric_alone_and_keeps_its_fault(fabric, cleanup):
    host = cleanup.enter_context(Host(fabric, "node1"))
    assert groups(host.configure_logger(lambda _: 0.1)) == dict(ports="y", cabling="n", drivers="n")
    fabric.control.add(fabric.host[1], PortRcvErrors=900)
    host.run("pmlogger", "-c", "config.default", "-s", 5, "archive")
    assert_the_fabric_was_left_alone(fabric)
    assert host.run("pmlogcheck", "archive").stderr == ""
    archive = host.directory / "archive"
    assert pick(rows("errors", "-a", archive, status=2), "node port counter") == [
        ("ibsim0", 1, "PortRcvErrors")]
    assert pick(rows("links", "-a", archive), "state gbps") == [("Active", 100)]


def test_the_default_group_keeps_events(fabric, cleanup):
    host = cleanup.enter_context(Host(fabric, "node1"))
    host.configure_logger(lambda _: 0.1)
    logger = host.spawn("pmlogger", "-c", "config.default", "archive")
    cleanup.callback(process.stop, logger)

    def replay():
        return host.run("pmevent", "-a", "archive", "infiniband.events.records", check=False).stdout

    wait_for(lambda: re.search(r"samples: +all\n\d", replay()), "the first sample")
    fabric.console(f"Unlink {fabric.host[1].id}")
    wait_for(lambda: 'events.kind "link_down"' in replay(), "the event")


def test_the_fabric_s_groups_join_a_configuration_that_was_made_without_them(fabric, cleanup):
    host = cleanup.enter_context(Host(fabric, "node1"))
    host.run("pmlogconf", "-c", "-d", SHARE / "pmlogconf", "config.default")
    host.stop()
    host.flags.append("--fabric")
    host.start()
    assert groups(host.configure_logger())["fabric-health"] == "y"


def test_every_group_names_only_metrics_that_exist(fabric, start):
    names = {line.strip() for path in (SHARE / "pmlogconf").iterdir()
             for line in path.read_text().splitlines() if line.startswith("\t")}
    assert "infiniband.port.peer" in names
    assert start(fabric).tool("pminfo", *names).stderr == ""


@pytest.fixture(scope="module")
def recorded():
    """An archive of every default group, while node1 has a bad link and node9 is the busiest."""
    with Fabric(fat_tree(2, 8, 1)) as fabric, Host(fabric, "admin", flags=["--fabric"]) as host:
        wait_for(lambda: host.value("sweep.ports.answered") == 36, "the first sweep", 30)
        configuration = host.configure_logger(lambda seconds: 0.2 if seconds < 3600 else 2)
        for port in fabric.topology.ports():
            fabric.control.traffic(port, 9e9 if port == fabric["node9"][1] else 4e9)
        fabric.control.flow(fabric.host[1], SymbolErrorCounter=700, PortXmitWait=7e4,
                            PortXmitDiscards=7)
        fabric.control.add(fabric.host[1], SymbolErrorCounter=500)
        host.run("pmlogger", "-c", "config.default", "-T", "6sec", "archive")
        yield SimpleNamespace(fabric=fabric, host=host, configuration=configuration,
                              archive=host.directory / "archive")


def test_pcp_ib_replays_the_fabric_s_groups(recorded, tmp_path):
    assert {name for name, state in groups(recorded.configuration).items() if state == "y"} == {
        "ports", "fabric-health", "fabric-traffic", "fabric-links"}
    assert recorded.host.run("pmlogcheck", recorded.archive).stderr == ""
    source = "-a", recorded.archive
    [row] = rows("errors", *source, status=2)
    assert (ends([row]), row["rule"]) == ([("node1", 1, "leaf1", 1)], "bad_link")
    assert pick(rows("links", *source), "state gbps") == [("Active", 100)] * 18
    [row] = rows("top", *source, "-t", 4, "-s", 1, "-n", 1)
    assert {row["node"], row["peer"]} == {"node9", "leaf2"}
    assert sorted(row[f"{way}_bytes_per_second"] for way in ("in", "out")) == pytest.approx(
        [4e9, 9e9], rel=0.2)
    text = recorded.fabric.tool("ibnetdiscover")
    (tmp_path / "same").write_text(text)
    (tmp_path / "faster").write_text(text.replace("4xEDR", "4xHDR"))
    assert rows("diff", *source, tmp_path / "same") == []
    assert pick(rows("diff", *source, tmp_path / "faster", status=1), "change") == [
        ("slower",)] * 18


def charts_in(picture):
    """For each chart, three pixels of each row, from top to bottom."""
    _, size, _, pixels = picture.read_bytes().split(b"\n", 3)
    width, height = map(int, size.split())
    charts, is_inside = [], False
    for y in range(height):
        row = [pixels[3 * (y * width + x):][:3] for x in (width // 4, width // 2, width * 3 // 4)]
        # The window is grey, white and black, and the canvas and the plots are not.
        was_inside, is_inside = is_inside, any(len(set(pixel)) > 1 for pixel in row)
        if is_inside and not was_inside:
            charts.append([])
        if is_inside:
            charts[-1].append(row)
    return [chart for chart in charts if len(chart) > 40]


@pytest.mark.parametrize("view", sorted(path.name for path in (SHARE / "pmchart").iterdir()))
def test_each_chart_of_a_view_has_a_plot_that_fits_its_axis(recorded, tmp_path, view):
    picture = tmp_path / "view.ppm"
    assert recorded.host.export_chart(view, recorded.archive, picture, "-g", "600x700",
                                      "-O", "+5", "-t", 0.4, "-s", 10, "-v", 7) == ""
    charts = charts_in(picture)
    assert len(charts) == (SHARE / "pmchart" / view).read_text().count("\nchart ")
    for chart in charts:
        upper_half = {pixel for row in chart[:len(chart) // 2] for pixel in row}
        # Beyond an axis that is stuck, a line is not drawn and a stack fills the chart.
        assert upper_half not in ({CANVAS}, {FIRST_PLOT})
