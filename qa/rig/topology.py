"""Fabrics, and their text in ibnetdiscover's format, which ibsim reads."""
import re
from dataclasses import dataclass, field
from typing import Iterator


@dataclass(eq=False)
class Node:
    name: str
    guid: int
    is_switch: bool
    port_count: int
    lids: dict[int, int] = field(default_factory=dict)  # by port; a switch has only port 0's
    cables: dict[int, tuple["Port", str]] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return f"{'S' if self.is_switch else 'H'}-{self.guid:016x}"

    def __getitem__(self, number: int) -> "Port":
        return Port(self, number)


@dataclass(frozen=True)
class Port:
    node: Node
    number: int

    @property
    def guid(self) -> int:
        return self.node.guid + (0 if self.node.is_switch else self.number)

    @property
    def lid(self) -> int:
        return self.node.lids[0 if self.node.is_switch else self.number]

    @property
    def id(self) -> str:
        return f'"{self.node.id}"[{self.number}]'

    @property
    def instance(self) -> str:
        """Its name in fabric.port."""
        return f"0x{self.node.guid:016x}:{self.number}"

    def listing(self, name: str, via: str = "ibsim0:1") -> str:
        """Its line in a port list."""
        return f"{name} 0x{self.guid:016x} {self.number} via {via}\n"


class Topology:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self._last_lid = 0

    def __getitem__(self, name: str) -> Node:
        return self.nodes[name]

    def add(self, name: str, is_switch: bool, port_count: int, guid: int = 0) -> Node:
        """A name that is taken still describes the node, but does not find it."""
        base = 0x0002C90300100000 if is_switch else 0x0002C90301000000
        node = Node(name, guid or base + 16 * len(self.nodes), is_switch, port_count)
        for number in [0] if is_switch else range(1, port_count + 1):
            self._last_lid += 1
            node.lids[number] = self._last_lid
        self.nodes[node.id if name in self.nodes else name] = node
        return node

    def switch(self, name: str, port_count: int) -> Node:
        return self.add(name, True, port_count)

    def host(self, name: str, to: Port, speed: str = "4xEDR", port_count: int = 1) -> Node:
        node = self.add(name, False, port_count)
        self.cable(node[1], to, speed)
        return node

    @staticmethod
    def cable(one: Port, other: Port, speed: str = "4xEDR") -> None:
        one.node.cables[one.number] = (other, speed)
        other.node.cables[other.number] = (one, speed)

    def hosts(self) -> list[Node]:
        return [node for node in self.nodes.values() if not node.is_switch]

    def ports(self) -> list[Port]:
        """Every cabled port."""
        return [node[number] for node in self.nodes.values() for number in sorted(node.cables)]

    def text(self, with_lids: bool = True) -> str:
        return "".join(line + "\n" for node in self.nodes.values()
                       for line in _describe(node, with_lids))


def _describe(node: Node, with_lids: bool) -> Iterator[str]:
    if node.is_switch:
        yield f"switchguid=0x{node.guid:x}"
        yield (f'Switch {node.port_count} "{node.id}" # "{node.name}" '
               f"base port 0 lid {node.lids[0] * with_lids} lmc 0")
    else:
        yield f"caguid=0x{node.guid:x}"
        yield f'Ca {node.port_count} "{node.id}" # "{node.name}"'
    for number, (peer, speed) in sorted(node.cables.items()):
        own = "" if node.is_switch else f"lid {node.lids[number] * with_lids} lmc 0 "
        yield f'[{number}] {peer.id} # {own}"peer" lid {peer.lid * with_lids} {speed}'
    yield ""


def fat_tree(leaves: int, hosts_per_leaf: int, spines: int) -> Topology:
    """Two levels, with one cable from every leaf to every spine."""
    topology = Topology()
    tops = [topology.switch(f"spine{number}", leaves) for number in range(1, spines + 1)]
    for row in range(1, leaves + 1):
        leaf = topology.switch(f"leaf{row}", hosts_per_leaf + spines)
        for number, spine in enumerate(tops, hosts_per_leaf + 1):
            topology.cable(leaf[number], spine[row])
        for number in range(1, hosts_per_leaf + 1):
            topology.host(f"node{(row - 1) * hosts_per_leaf + number}", leaf[number])
    return topology


def tree_of_pods(pods: int, radix: int) -> Topology:
    """Three levels. Each pod is a fat tree, and each of its spines has a group of cores above."""
    topology, half = Topology(), radix // 2
    cores = [[topology.switch(f"core{group}-{number}", radix) for number in range(half)]
             for group in range(half)]
    for pod in range(1, pods + 1):
        spines = [topology.switch(f"spine{pod}-{group}", radix) for group in range(half)]
        for spine, group in zip(spines, cores):
            for number, core in enumerate(group, half + 1):
                topology.cable(spine[number], core[pod])
        for row in range(1, half + 1):
            leaf = topology.switch(f"leaf{pod}-{row}", radix)
            for number, spine in enumerate(spines, 1):
                topology.cable(leaf[half + number], spine[row])
                topology.host(f"node{pod}-{row}-{number}", leaf[number])
    return topology


def read_topology(text: str) -> Topology:
    """Takes the nodes and cables from ibnetdiscover's plain output, and gives them new LIDs."""
    topology, by_id, cables = Topology(), {}, []
    for line in text.splitlines():
        if node := re.match(r'(Switch|Ca)\s+(\d+) "(.-(\w+))"\s*# "(.*)"', line):
            kind, count, own_id, guid, name = node.groups()
            by_id[own_id] = topology.add(name, kind == "Switch", int(count), int(guid, 16))
        elif cable := re.match(r'\[(\d+)\].*?"(.-\w+)"\[(\d+)\].*\s(\d+x[A-Z]+)', line):
            cables.append((own_id, *cable.groups()))
    for one, number, other, far_number, speed in cables:
        topology.cable(by_id[one][int(number)], by_id[other][int(far_number)], speed)
    return topology
