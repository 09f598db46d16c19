"""Private pmproxy, Redis and Prometheus servers. They listen on loopback or a Unix socket only."""
import contextlib
import http.client
import json
import os
import pwd
import shutil
import socket
import tempfile
import urllib.parse
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence, TypeVar

from . import process
from .host import Host
from .pmcd import free_port

PROMETHEUS = process.BUILD / "tools/prometheus/usr/bin"
S = TypeVar("S", bound="Server")


class Server:
    def __init__(self, parent: Path, name: str) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=parent))
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self: S) -> S:
        return self

    def __exit__(self, *_: object) -> None:
        process.stop(self._process)

    def _start(self, command: Sequence[object], environment: Mapping[str, str] = {}) -> None:
        self._process = process.start(command, self.directory / "output", environment)
        process.wait_for(self._is_listening, str(command[0]), 30)

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def get(self, path: str, **parameters: object) -> bytes:
        # urllib would ask pmproxy to close the connection, which it may do before it has sent all.
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.request("GET", f"{path}?{urllib.parse.urlencode(parameters)}")
            reply = connection.getresponse()
            body = reply.read()
        if reply.status != http.HTTPStatus.OK:
            raise RuntimeError(f"{path} {parameters} gave {reply.status}: {body!r}\n"
                               + (self.directory / "output").read_text(errors="replace"))
        return body


class Redis(Server):
    def __init__(self, parent: Path) -> None:
        super().__init__(parent, "redis")
        # Debian's redis-server package holds only this link, and a service that we do not want.
        program = self.directory / "redis-server"
        program.symlink_to(shutil.which("redis-check-rdb") or "/usr/bin/redis-check-rdb")
        self._start([program, "--bind", "127.0.0.1", "--port", self.port, "--save", ""])


class Pmproxy(Server):
    """Serves /metrics from `host`, and feeds `redis` with what appears below `archives`."""

    def __init__(self, host: Host, redis: Optional[Redis] = None) -> None:
        super().__init__(host.directory, "pmproxy")
        self.archives = self.directory / "pmlogger"
        (self.archives / host.name).mkdir(parents=True)
        self.settings = self.directory / "pmproxy.conf"
        feeds = "true" if redis else "false"
        self.settings.write_text(
            "[pmproxy]\npcp.enabled = false\nredis.enabled = false\nsecure.enabled = false\n"
            f"[redis]\nenabled = {feeds}\n" + (f"servers = {redis.address}\n" if redis else "") +
            f"[discover]\nenabled = {feeds}\n"
            "exclude.metrics = proc.*,acct.*,infiniband.*fabric.port.*\n"
            f"[pmseries]\nenabled = {feeds}\n[pmsearch]\nenabled = false\n")
        self._start(
            [process.pcp_config("PCP_BINADM_DIR") + "/pmproxy", "-f", "-A",
             "-U", pwd.getpwuid(os.geteuid()).pw_name, "-c", self.settings, "-i", "127.0.0.1",
             "-p", self.port, "-s", self.directory / "socket", "-l", "-"],
            {**host.client_environment, "PCP_ARCHIVE_DIR": str(self.archives),
             "PCP_DERIVED_CONFIG": ""})


class Prometheus(Server):
    def __init__(self, parent: Path, configuration: str) -> None:
        super().__init__(parent, "prometheus")
        (self.directory / "prometheus.yml").write_text(configuration)
        self._start([PROMETHEUS / "prometheus", "--config.file=prometheus.yml",
                     "--storage.tsdb.path=data", f"--web.listen-address={self.address}"])
        process.wait_for(lambda: b"Server is ready" in (self.directory / "output").read_bytes(),
                         "Prometheus", 30)

    def ask(self, path: str, **parameters: object) -> Any:
        return json.loads(self.get("/api/v1/" + path, **parameters))["data"]

    def query(self, expression: str) -> list[tuple[dict[str, str], float]]:
        """The labels and the present value of each series."""
        return [(series["metric"], float(series["value"][1]))
                for series in self.ask("query", query=expression)["result"]]
