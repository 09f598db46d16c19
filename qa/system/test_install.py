"""Install, Remove and make install, against the system's pmcd in a sandbox."""
import re

import pytest

from qa.rig import process

HOME = "/var/lib/pcp/pmdas/infiniband"
PRELUDE = f"""
set -eux
cp -a {process.ROOT}/GNUmakefile {process.ROOT}/Install {process.ROOT}/Remove .
for part in scripts src pmns help; do cp -a {process.ROOT}/$part .; done
mkdir build
cp -a {process.BUILD}/obj {process.BUILD}/pmdaib build
line() {{ grep ^infiniband /etc/pcp/pmcd/pmcd.conf; }}
serves() {{ pminfo -f infiniband.control.hiwat | grep -q 'ERR_SYM"] value 32768'; }}
fails() {{ if "$@"; then false; fi; }}
"""


@pytest.fixture
def sandbox(tmp_path):
    """Runs a script in a copy of the built checkout."""
    def run(script):
        for name in "scratch", "checkout":
            (tmp_path / name).mkdir()
        return process.run(
            ["unshare", "--pid", "--fork", "--net", "--mount-proc", "--kill-child",
             process.ROOT / "qa/system/sandbox.sh", tmp_path / "scratch", "sh", "-c",
             PRELUDE + script], tmp_path / "checkout", {"MAKEFLAGS": ""}, seconds=240).stdout
    return run


def test_install_and_remove_from_a_checkout(sandbox):
    output = sandbox(f"""
        fails serves
        ./Install
        serves
        ./Install
        [ "$(line | wc -l)" -eq 1 ]
        mv build gone
        /etc/init.d/pmcd start
        serves
        [ "$(ps -o user= -C pmdaib)" = root ]
        pmstore -i ERR_RCV infiniband.control.hiwat 5
        pminfo -t infiniband.port.out.wait
        ./Remove
        fails line
        fails pminfo infiniband
        fails pgrep -x pmdaib
        fails test -e {HOME}
        ./Remove
    """)
    assert "[Ticks spent waiting to send (PortXmitWait)]" in output
    assert "warnings" not in output


def test_install_and_remove_after_make_install(sandbox):
    assert "metrics have gone away ... OK" in sandbox(f"""
        make install
        rm -r ./*
        cd {HOME}
        ./Install
        serves
        ./Remove
        fails serves
        ./Install
        serves
    """)


def test_taking_over_from_the_stock_agent(sandbox):
    output = sandbox(f"""
        cp -a {process.STOCK}/usr/lib/pcp/pmdas/infiniband /usr/lib/pcp/pmdas
        cp -a {process.STOCK}{HOME} {HOME}
        ls -l {HOME} >before
        echo 'kept 0x12 1 via mlx5_0:1' >/etc/ports
        # The stock installer refuses a host without adapters, and its agent ends at once there.
        sed '/^path=/,/^fi/d; s|^pmdaSetup|args="-c /etc/ports"; &|' {HOME}/Install >Install.stock
        (cd {HOME} && sh "$OLDPWD/Install.stock")
        line | grep -q 'pmdaib.*-c /etc/ports'
        fails pminfo infiniband.port.out.wait

        mkdir /etc/pcp/infiniband
        echo claer=none >/etc/pcp/infiniband/pmdaib.conf
        fails ./Install
        test -L {HOME}/pmdaib
        rm /etc/pcp/infiniband/pmdaib.conf

        ./Install
        line
        pminfo -f infiniband.control.query_timeout infiniband.port.out.wait
        cmp {process.STOCK_AGENT} /usr/lib/pcp/pmdas/infiniband/pmdaib
        ./Remove
        fails line
        rm -f {HOME}/help.dir {HOME}/help.pag
        ls -l {HOME} | cmp - before
    """)
    assert re.search(r"pmdaib\s+-d 91\s+-c /etc/ports\n", output)
    assert '"kept"] value 1000' in output


def test_make_install_honours_destdir(tmp_path):
    process.run(["make", f"BUILD={process.BUILD}", f"DESTDIR={tmp_path}", "install"], process.ROOT,
                {"MAKEFLAGS": ""})
    assert sorted(str(path) for path in tmp_path.rglob("*") if path.is_file()) == [
        f"{tmp_path}{process.pcp_config('PCP_BINADM_DIR')}/pcp-ib",
        *(f"{tmp_path}{HOME}/{name}"
          for name in ("Install", "Remove", "domain.h", "help", "pmdaib", "pmns", "root"))]
