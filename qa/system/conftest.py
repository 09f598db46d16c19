import contextlib
import os
import re

import pytest

from qa.rig import process
from qa.rig.fabric import Fabric
from qa.rig.pmcd import Pmcd
from qa.rig.sysfs import Capture
from qa.rig.topology import fat_tree


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def new_fabric(cleanup):
    return lambda *arguments, **options: cleanup.enter_context(Fabric(*arguments, **options))


@pytest.fixture
def fabric(new_fabric):
    """node1 to node8 on leaf1, and node9 to node16 on leaf2. The agent runs on node1."""
    return new_fabric(fat_tree(leaves=2, hosts_per_leaf=8, spines=1))


@pytest.fixture
def capture(cleanup):
    return cleanup.enter_context(Capture())


def finish(pmcd):
    pmcd.stop()
    print(pmcd.log())
    assert not re.search("Sanitizer|runtime error|CRITICAL|assertion", pmcd.log())


@pytest.fixture
def start(cleanup):
    """Starts an agent. `ports` is a list's text, or the hosts to list under their own names."""
    def start(fabric, ports=None, prepare=lambda pmcd: None, **options):
        if isinstance(ports, list):
            ports = "".join(fabric[name][1].listing(name) for name in ports)
        options.setdefault("program", process.ROOT / os.environ.get(
            "PMDAIB_AGENT", process.BUILD / "pmdaib"))
        pmcd = Pmcd(fabric, ports, **options)
        prepare(pmcd)
        cleanup.callback(finish, pmcd)
        pmcd.start()
        return pmcd
    return start


@pytest.fixture
def pmdaib(tmp_path):
    """Runs the agent by hand, with PCP's directories below tmp_path."""
    def run(*flags, environment={}):
        directories = {f"PCP_{name.upper()}_DIR": str(tmp_path / name)
                       for name in ("var", "sysconf", "pmdas")}
        return process.run([process.BUILD / "pmdaib", *flags], tmp_path,
                           {**directories, **environment}, check=False)
    return run


@pytest.fixture
def sweep(start):
    """Starts an agent with --fabric, and waits until it has read every port."""
    def sweep(fabric, ports=None, expected=None, **options):
        pmcd = start(fabric, ports, flags=["--fabric"], **options)
        count = expected or len(fabric.topology.ports())
        process.wait_for(lambda: pmcd.value("sweep.ports.answered") == count, "the first sweep", 30)
        return pmcd
    return sweep
