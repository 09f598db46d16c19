"""Each feature through each tool that users call, as whole commands, on fabrics of three sizes."""
from typing import Callable, Iterator

from ..rig import process
from ..rig.fabric import Fabric
from ..rig.host import Host
from ..rig.pmcd import PREFIX
from ..rig.servers import Pmproxy
from ..rig.topology import Topology, fat_tree, tree_of_pods
from .fabric import await_fabric
from .measure import median_ms, pinned_fabric, pmlogger_ms, report
from .sa import serve_whole_tables

FEATURES = {"a local counter": "port.in.bytes", "local health": "health.port.level",
            "the manager": "sm.state", "event counts": "events.count",
            "a fabric counter": "fabric.port.in.bytes", "fabric link rates": "fabric.port.rate",
            "fabric health": "health.fabric.port.level"}
# For commands that take two samples. It is part of their time.
INTERVAL = "0.1"
BAD_LINKS = 8
Actions = Iterator[tuple[str, Callable[[], object]]]


def clients(host: Host, proxy: Pmproxy, name: str) -> Actions:
    yield "pminfo", lambda: host.tool("pminfo", "-f", name)
    yield "pmval", lambda: host.tool("pmval", "-r", "-s", 1, name)
    yield "pmrep", lambda: host.tool("pmrep", "-r", "-s", 1, "-o", "csv", name)
    yield "/metrics", lambda: proxy.get("/metrics", names=name)


def commands(fabric: Fabric, host: Host) -> Actions:
    def ib(*words: object) -> Callable[[], None]:
        def once() -> None:
            result = host.run("pcp", process.BUILD / "pcp-ib", *words,
                              environment=fabric.environment(), check=False)
            if result.stderr or not result.stdout:
                raise RuntimeError(f"pcp ib {words} gave {result.returncode}: {result.stderr}")
        return once

    far = fabric.topology.hosts()[-1]
    saved = fabric.directory / "saved"
    saved.write_text(fabric.tool("ibnetdiscover"))
    yield "errors", ib("errors")
    yield "errors --all", ib("errors", "--all")
    yield "links", ib("links")
    yield "links --json", ib("links", "--json")
    yield "links --dot", ib("links", "--dot")
    yield "top", ib("top", "-s", 1, "-t", INTERVAL)
    yield "watch", ib("watch", far.name, "-s", 1, "-t", INTERVAL)
    yield "diff", ib("diff", saved)
    yield "clear", ib("clear")
    serve_whole_tables(fabric)
    yield "sa node", ib("sa", "node")
    yield "sa path", ib("sa", "path", far[1].lid)
    yield "sa route", ib("sa", "route", fabric.host[1].lid, far[1].lid)


def measure(topology: Topology) -> None:
    ports = topology.ports()
    print(f"Every interface, on {len(ports):,} ports")
    # Long enough that the agent must sweep again.
    rest = max(0.1, len(ports) / 30_000)
    with pinned_fabric(topology) as fabric, Host(fabric, "admin", flags=["--fabric"]) as host:
        for port in ports[::len(ports) // BAD_LINKS]:
            fabric.control.flow(port, SymbolErrorCounter=50)
        await_fabric(host, fabric)
        with Pmproxy(host) as proxy:
            for feature, name in FEATURES.items():
                if not host.values(name):
                    raise RuntimeError(f"{name} has no values")
                pause = rest if "fabric" in name else 0.1
                took = {tool: median_ms(action, 3, pause)
                        for tool, action in clients(host, proxy, PREFIX + name)}
                took["pmlogger"] = pmlogger_ms(host, [name], 1)
                report(feature, ", ".join(f"{tool} {ms:.0f}" for tool, ms in took.items()) + " ms")
        for command, action in commands(fabric, host):
            report(f"pcp ib {command}", f"{median_ms(action, 3, rest):8.0f} ms")


def run() -> None:
    measure(fat_tree(leaves=4, hosts_per_leaf=8, spines=2))
    measure(tree_of_pods(pods=4, radix=36))
    measure(tree_of_pods(pods=12, radix=48))
