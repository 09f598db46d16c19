"""A private pmcd that is a whole host's: it has a name, and PCP's own agents beside ours."""
import re
import subprocess
from pathlib import Path
from typing import Any, Callable, Mapping

from . import process
from .pmcd import Machine, Pmcd

SHARE = process.ROOT / "share"
# pmproxy needs the first, and pcp-atop and pcp-dstat the others.
DOMAINS = {"pmcd": 2, "linux": 60, "proc": 3}


class Host(Pmcd):
    def __init__(self, fabric: Machine, name: str, **options: Any) -> None:
        super().__init__(fabric, **options)
        self.name = name
        for path in "var/config/pmda", "tmp/pmlogger", "tmp/pmie":
            (self.directory / path).mkdir(parents=True)
        # A client then finds this pmcd by default, keeps its files here, and listens on loopback.
        self.client_environment = {
            "PMCD_SOCKET": str(self.socket), "PMLOGGER_LOCAL": "1", "TZ": "UTC",
            "HOME": str(self.directory), "PCP_RUN_DIR": str(self.directory),
            "PCP_LOG_DIR": str(self.directory), "PCP_TMP_DIR": str(self.directory / "tmp")}

    def __enter__(self) -> "Host":
        self.start()
        return self

    def _configure(self) -> None:
        super()._configure()
        agents, spaces = map(process.pcp_config, ("PCP_PMDAS_DIR", "PCP_VAR_DIR"))
        with (self.directory / "pmcd.conf").open("a") as file:
            for name, domain in DOMAINS.items():
                file.write(f"{name} {domain} dso {name}_init {agents}/{name}/pmda_{name}.so\n")
        process.run([process.pcp_config("PCP_BINADM_DIR") + "/pmnsmerge", "-f",
                     *(f"{spaces}/pmns/root_{name}" for name in DOMAINS),
                     process.ROOT / "pmns/root", "pmns"], self.directory, {})

    def _launch(self, command: list[object]) -> "subprocess.Popen[bytes]":
        self.client_environment["PMCD_PORT"] = str(self.port)
        # pmcd's own -H does not reach the hostname label.
        return process.start(
            ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', self.name, *command,
             "-n", "pmns"], self.directory / "pmcd.out",
            {**self.client_environment, "PCP_VAR_DIR": str(self.directory / "var")})

    def start(self) -> None:
        super().start()
        process.wait_for(lambda: self.values("port.state"), "a port")

    def run(self, *command: object, environment: Mapping[str, str] = {},
            check: bool = True) -> "subprocess.CompletedProcess[str]":
        """Runs a program as a user of this host would."""
        return process.run(command, self.directory, {**self.client_environment, **environment},
                           check)

    def spawn(self, *command: object) -> "subprocess.Popen[bytes]":
        """The same in the background. Its output goes to a file named after it."""
        return process.start(command, self.directory / f"{command[0]}.out", self.client_environment)

    def configure_logger(self, pace: Callable[[int], float] = float) -> str:
        """Writes config.default from our pmlogconf groups, each interval's seconds put through
        `pace`. Returns what pmlogconf made."""
        def paced(found: "re.Match[str]") -> str:
            seconds = int(found[1] or 1) * (3600 if found[2] == "hour" else 60)
            return f"log advisory on {round(pace(seconds) * 1000)} msec {{"

        path = self.directory / "config.default"
        self.run("pmlogconf", "-c", "-h", self.host, "-d", SHARE / "pmlogconf", path)
        text = path.read_text()
        path.write_text(re.sub(r"log advisory on (?:default|(\d+) (minute|hour)s?) {", paced, text))
        return text

    def export_chart(self, view: str, archive: Path, picture: Path, *flags: object) -> str:
        """Returns pmchart's complaints. The namespace ends the pmtime that it leaves behind."""
        return self.run(
            "unshare", "--pid", "--fork", "--kill-child", "pmchart", "-a", archive,
            "-c", SHARE / "pmchart" / view, "-W", "-o", picture, *flags,
            environment={"PCP_STDERR": "", "QT_QPA_PLATFORM": "offscreen",
                         "QT_LOGGING_RULES": "*=false", "XDG_RUNTIME_DIR": str(self.directory)}
        ).stderr
