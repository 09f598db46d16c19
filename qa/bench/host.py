"""Ports in sysfs, beside Debian's prometheus-node-exporter."""
import http.client
import statistics
import time
from pathlib import Path
from typing import Callable

from ..rig import process
from ..rig.pmcd import PREFIX, Pmcd, free_port
from ..rig.sysfs import COUNTERS, Capture, plug
from .measure import compare, cpu_seconds, fetch_ms, median_ms, pmlogger_ms, report, resident_mb

EXPORTER = process.BUILD / "tools/prometheus-node-exporter/usr/bin/prometheus-node-exporter"
# Every file in counters/, and the three that describe the link, as the exporter reads them.
SAME = [f"port.{leaf}" for leaf in """in.bytes out.bytes in.packets out.packets in.ucast_packets
    out.ucast_packets in.mcast_packets out.mcast_packets out.wait in.errors.drop in.errors.filter
    in.errors.local in.errors.remote out.errors.drop out.errors.filter total.errors.link
    total.errors.recover total.errors.integrity total.errors.vl15 total.errors.overrun
    total.errors.symbol state phystate rate""".split()]
PAUSE_MS = 100


def cpu_ms(pids: list[int], action: Callable[[], object], rounds: int) -> float:
    """For each of the action's rounds, with whatever the processes do in the background."""
    before = sum(map(cpu_seconds, pids))
    action()
    return (sum(map(cpu_seconds, pids)) - before) * 1000 / rounds


def exporter(capture: Capture, ports: int, rounds: int) -> tuple[float, float, float]:
    """Its CPU time and its wall time for a scrape, and its peak memory."""
    port, times = free_port(), []
    server = process.start(
        [EXPORTER, "--collector.disable-defaults", "--collector.infiniband",
         "--web.disable-exporter-metrics", f"--path.sysfs={capture.directory}/sys",
         f"--web.listen-address=127.0.0.1:{port}"], capture.directory / "exporter.log", {})
    connection = http.client.HTTPConnection("127.0.0.1", port)

    def scrape() -> None:
        for _ in range(rounds):
            time.sleep(PAUSE_MS / 1000)
            began = time.perf_counter()
            connection.request("GET", "/metrics")
            text = connection.getresponse().read()
            times.append((time.perf_counter() - began) * 1000)
            if text.count(b"\nnode_infiniband_port_data_received_bytes_total{") != ports:
                raise RuntimeError("a scrape lacked values")

    try:
        process.wait_for(lambda: "Listening" in (capture.directory / "exporter.log").read_text(),
                         "the exporter")
        return (cpu_ms([server.pid], scrape, rounds), statistics.median(times),
                resident_mb(server.pid, peak=True))
    finally:
        process.stop(server)


def side_by_side(ports: int, rounds: int, has_targets: bool) -> None:
    with Capture(Path("/dev/shm")) as capture:
        for number in range(ports):
            plug(capture.devices, f"mlx5_{number}", "mlx5_core",
                 files={"board_id": "MT_0000000838", "hca_type": "MT4129"},
                 port_files={name: 7**(index % 3) + (number * 10**11 if "_data" in name else 0)
                             for index, name in enumerate(COUNTERS)})
        their_cpu, their_wall, their_size = exporter(capture, ports, rounds)
        with Pmcd(capture) as pmcd:
            fetch_ms(pmcd, SAME, ports, rounds=1)
            pids, wall = [pmcd.agent_pid, pmcd.pid], []
            cpu = cpu_ms(pids, lambda: wall.append(fetch_ms(pmcd, SAME, ports, rounds, PAUSE_MS)),
                         rounds + 1)
            agent_size, pmcd_size = (resident_mb(pid, peak=True) for pid in pids)
            compare(f"{ports} ports, CPU of the agent and pmcd", cpu, their_cpu, 2 * has_targets)
            compare(f"{ports} ports, time of one collection", wall[0], their_wall)
            report(f"{ports} ports, peak resident: agent + pmcd",
                   f"{agent_size:.1f} + {pmcd_size:.1f} MB against {their_size:.1f} MB",
                   "less" * has_targets, agent_size + pmcd_size < their_size)
            for what, taken in {
                    "pminfo -f of everything": median_ms(
                        lambda: pmcd.tool("pminfo", "-f", "infiniband")),
                    "pmval of one counter": median_ms(
                        lambda: pmcd.tool("pmval", "-r", "-s", 1, PREFIX + SAME[0])),
                    "pmlogger, 10 samples": pmlogger_ms(pmcd, SAME, 10)}.items():
                report(f"{ports} ports, {what}", f"{taken:8.2f} ms")


def run() -> None:
    print("Ports in a sysfs tree in memory: this agent against prometheus-node-exporter")
    for ports, rounds in (9, 150), (256, 100), (2560, 15):
        side_by_side(ports, rounds, has_targets=ports <= 256)
