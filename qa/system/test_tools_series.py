"""The recipe of docs/many-hosts.md: on each host pmlogger and pmproxy, and one Redis for all."""
import re

from qa.rig import process
from qa.rig.host import Host
from qa.rig.process import wait_for
from qa.rig.servers import Pmproxy, Redis


def test_one_query_answers_for_three_hosts(fabric, cleanup):
    redis = cleanup.enter_context(Redis(fabric.directory))
    errors = {"node1": 11, "node2": 22, "node9": 99}
    for name, count in errors.items():
        fabric.control.add(fabric[name][1], SymbolErrorCounter=count)
        host = cleanup.enter_context(Host(fabric, name, flags=["--fabric"] * (name == "node9"),
                                          environment=fabric.environment(fabric[name])))
        wait_for(lambda: name != "node9" or host.value("sweep.ports.answered"), "the first sweep")
        # ibsim's sysfs has no description, and pmlogger records the labels only once.
        host.values("port.node_desc")
        proxy = cleanup.enter_context(Pmproxy(host, redis))
        host.configure_logger(lambda _: 0.5)
        cleanup.callback(process.stop, host.spawn(
            "pmlogger", "-c", "config.default", proxy.archives / name / "today"))

    def pmseries(*arguments):
        return host.run("pmseries", "-c", proxy.settings, *arguments, check=False).stdout

    def symbol_errors(selector=""):
        """The last value of each series, by its host."""
        text = pmseries(f"infiniband.port.total.errors.symbol{selector}[samples:1]")
        return {match[1]: int(value)
                for series, value in re.findall(r"^(\w{40})\n +\[.*\] (\d+) ", text, re.M)
                if (match := re.search(r'"hostname":"(\w+)"', pmseries("-l", series)))}

    wait_for(lambda: symbol_errors() == errors, "every host's value", 60, pause=0.5)
    assert symbol_errors('{hostname == "node9"}') == {"node9": 99}
    assert symbol_errors('{node_name == "node2"}') == {"node2": 22}
    assert symbol_errors('{link_layer == "InfiniBand"}') == errors
    wait_for(lambda: "] 36" in pmseries("infiniband.health.fabric.count.ok[samples:1]"), "counts")
    assert "[" not in pmseries("infiniband.health.fabric.port.level[samples:1]")
