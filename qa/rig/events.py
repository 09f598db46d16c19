"""A client of the event stream, through PCP's own pmevent."""
import re

from . import process
from .pmcd import PREFIX, Pmcd


def parse_events(text: str) -> list[dict[str, str]]:
    """The records in the output of pmevent or pmdumplog, each by the last names of its metrics."""
    return [dict(re.findall(r'infiniband\.events\.(\w+)\b.*? (?:value )?"?([^"\n]*)"?$', record,
                            re.M))
            for record in re.split(r"--- event record.*", text)[1:]]


class Events:
    def __init__(self, pmcd: Pmcd) -> None:
        self._output = pmcd.directory / "pmevent.out"
        self._client = process.start(
            ["stdbuf", "-oL", "pmevent", "-v", "-h", pmcd.host, "-t", "100msec",
             PREFIX + "events.records"], self._output, {})
        process.wait_for(lambda: re.search("No values|event records", self.text()),
                         "pmevent's first fetch")

    def __enter__(self) -> "Events":
        return self

    def __exit__(self, *_: object) -> None:
        process.stop(self._client)

    def text(self) -> str:
        return self._output.read_text(errors="replace")

    def sentences(self, kind: str) -> list[str]:
        return [event["text"] for event in parse_events(self.text())
                if event.get("kind") == kind and "text" in event]

    def wait(self, kind: str, *sentences: str, seconds: float = 25) -> None:
        """Until each of these is the start of some event of the kind."""
        def have_come() -> bool:
            seen = self.sentences(kind)
            return all(any(text.startswith(start) for text in seen) for start in sentences)

        try:
            process.wait_for(have_come, f"{kind} events", seconds, pause=0.05)
        except TimeoutError as error:
            raise AssertionError(f"{sentences} are not in {self.sentences(kind)}") from error
