"""port.hw.* and hca.hw.*, whose names come from the drivers."""
import re

from qa.rig import process
from qa.rig.process import wait_for
from qa.rig.sysfs import plug, write

# Two names whose numbers collide.
ONE, OTHER = "novel10", "novel2119"


def pmids(pmcd):
    text = pmcd.tool("pminfo", "-m", "infiniband.port.hw", "infiniband.hca.hw").stdout
    return dict(re.findall(r"infiniband\.(\S+) PMID: (\S+)", text))


def test_every_file_but_lifespan_is_a_metric_with_a_legal_name(capture, start):
    odd = {"never_seen": 2**64 - 1, "9 lives.é": 2, "SwLinkUp,32": 3, "SwLinkUp_32": 4}
    plug(capture.devices, "opa", "hfi1", files={"hw_counters/lifespan": 10, "hw_counters/Own": 5},
         port_files={f"hw_counters/{name}": count for name, count in odd.items()})
    plug(capture.devices, "other", "mlx5_core", port_files={"hw_counters": None})
    pmcd = start(capture)
    assert pmcd.fetch("port.hw", "hca.hw") == {
        "port.hw.never_seen": {"opa:1": 2**64 - 1}, "port.hw.n9_lives___": {"opa:1": 2},
        "port.hw.SwLinkUp_32": {"opa:1": 3}, "port.hw.SwLinkUp_32_2": {"opa:1": 4},
        "hca.hw.Own": {"opa": 5}}
    assert "infiniband.hca.hw.Own" in pmcd.tool("pminfo", "-f", pmids(pmcd)["hca.hw.Own"]).stdout


def test_help_and_descriptors(capture, start):
    plug(capture.devices, "bnxt", "bnxt_en", port_files={"hw_counters/novel": 0})
    pmcd = start(capture)

    def about(name):
        return pmcd.tool("pminfo", "-dtT", f"infiniband.port.hw.{name}").stdout

    assert re.search(r"\[Bytes received\].*64-bit unsigned.*counter  Units: byte.*"
                     r"Source: sysfs hw_counters/rx_bytes", about("rx_bytes"), re.S)
    assert re.search(r"own counter novel\].*counter  Units: count", about("novel"), re.S)
    assert "Semantics: instant" in about("active_qps")


def test_a_level_may_fall_and_a_count_may_wrap(capture, start):
    port = plug(capture.devices, "bnxt", "bnxt_en")
    pmcd = start(capture)
    for raw, total in (2**32 - 10, 2**32 - 10), (5, 2**32 + 5), (2, 2**32 + 7):
        write(port, {"hw_counters/active_qps": raw, "hw_counters/rx_pkts": raw})
        found = pmcd.fetch("port.hw")
        assert found["port.hw.active_qps"] == {"bnxt:1": raw}
        assert found["port.hw.rx_pkts"] == {"bnxt:1": total}


def test_pmids_survive_restarts_and_new_names(capture, start):
    port = plug(capture.devices, "roce", "mlx5_core", port_files={f"hw_counters/{OTHER}": 1})
    pmcd = start(capture)
    before = pmids(pmcd)
    # Archives hold this number, so no release may change it.
    assert before["port.hw.out_of_buffer"] == "91.1456.776"
    pmcd.stop()
    write(port, {f"hw_counters/{ONE}": 2, "hw_counters/aardvark": 3})
    pmcd.start()
    after = pmids(pmcd)
    assert before.items() < after.items()
    assert len(set(after.values())) == len(after)
    assert pmcd.value(f"port.hw.{ONE}", "roce:1") == 2

    # Without the state file, only those that collide can differ.
    elsewhere = pmids(start(capture))
    assert {name for name in after if after[name] != elsewhere[name]} == {
        f"port.hw.{ONE}", f"port.hw.{OTHER}"}


def test_pmlogger_takes_up_the_names_of_a_new_device(capture, start, cleanup):
    plug(capture.devices, "roce", "mlx5_core")
    pmcd = start(capture)
    (pmcd.directory / "logged").write_text("log mandatory on 200 msec { infiniband.port.hw }\n")
    logger = process.start(["pmlogger", "-h", pmcd.host, "-c", "logged", "-l", "pmlogger.log",
                            "archive"], pmcd.directory / "pmlogger.out", {})
    cleanup.callback(process.stop, logger)
    plug(capture.devices, "efa0", "efa", port_files={"hw_counters/rx_drops": 77})
    wait_for(lambda: '"efa0:1"] value 77' in process.run(
        ["pmdumplog", "archive", "infiniband.port.hw.rx_drops"], pmcd.directory, {},
        check=False).stdout, "the new name in the archive", pause=0.5)
    process.stop(logger)
    assert process.run(["pmlogcheck", "archive"], pmcd.directory, {}).stdout == ""
