"""pcp ib sa beside saquery, with the same OpenSM and the same stand-in for RMPP."""
import statistics

from ..rig import process
from ..rig.fabric import Fabric
from ..rig.topology import fat_tree
from .measure import compare, median_ms, pinned_fabric, report

PROGRAM = process.BUILD / "pcp-ib"


def serve_whole_tables(fabric: Fabric) -> None:
    fabric.stop_manager()
    (fabric.directory / "control.rmpp").mkdir()
    fabric.start_manager(shimmed=True)
    process.wait_for(lambda: fabric.tool("saquery", "CPI", check=False), "an answer")


def run() -> None:
    topology = fat_tree(leaves=64, hosts_per_leaf=32, spines=32)
    print(f"pcp ib sa, on a fat tree of {len(topology.ports()):,} ports")
    with pinned_fabric(topology) as fabric:
        serve_whole_tables(fabric)
        commands: dict[str, list[object]] = {
            "saquery": ["saquery"], "text": [PROGRAM, "sa", "node"],
            "wide": [PROGRAM, "sa", "node", "--wide"]}
        for command in commands.values():
            listed = fabric.tool(*command)
            if not all(f"{node.guid:016x}" in listed for node in topology.nodes.values()):
                raise RuntimeError(f"{command} left nodes out")
        # In turns, so that a busy moment slows all alike.
        rounds = [[median_ms(lambda: fabric.tool(*command), 1) for command in commands.values()]
                  for _ in range(41)]
    took = {name: statistics.median(times) for name, times in zip(commands, zip(*rounds))}
    compare("pcp-ib sa node, against saquery", took["text"], took["saquery"], 1)
    report("pcp-ib sa node --wide", f"{took['wide']:8.2f} ms")
