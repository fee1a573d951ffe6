"""The process that reads records for the API, so that the supervisor's interpreter stays free for the rig.

Each question is a line of JSON. Its answer is a line with the `errors`, and then the body in parts, each after its
length. An empty part ends it.
"""

import contextlib
import io
import json
import os
from pathlib import Path
from typing import Any, BinaryIO

from pydantic_core import to_json

from hil.errors import Mistake, Stop
from hil.records.export import Extract, chosen_columns
from hil.records.history import History
from hil.records.record import Record, record_of, summaries
from hil.runtime import pipe

PART = 1 << 18
PATIENCE = 60.0
"""Seconds that a download may stand still."""


class _Parts(io.RawIOBase):
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if part := memoryview(data).cast("B")[:PART]:
            self._stream.write(len(part).to_bytes(4, "big") + part)
        return len(part)


def _answer(folder: Path, history: History, stream: BinaryIO, job: str, **asked: Any) -> None:
    with contextlib.ExitStack() as stack:
        try:
            if job == "export":
                record = stack.enter_context(Record(record_of(asked["run"], folder)))
                part = asked["start"], asked["end"], asked["utc"]
                extract = Extract(record, chosen_columns(record, asked["names"]), *part)
            elif job == "runs":
                found = {"runs": summaries(folder)[0]}
            else:
                found = (history.of_run if "run" in asked else history.of_rig)(**asked)
        except Stop as stop:
            stream.write(pipe.line(errors=stop.messages, is_mistake=isinstance(stop, Mistake)))
            return
        stream.write(pipe.line(errors=[], run=record.id if job == "export" else None))
        with io.BufferedWriter(_Parts(stream), PART) as body:
            if job == "export":
                extract.write(body, asked["table"], asked["form"])
            else:
                body.write(to_json(found, inf_nan_mode="null"))
    stream.write(bytes(4))


def main() -> None:
    orders, end = pipe.inherit()
    os.nice(orders["nice"])
    history = History(folder := Path(orders["folder"]))
    # A fault in the middle of a body ends the process, so that the download breaks and cannot pass for whole.
    with contextlib.suppress(OSError, Stop), end.makefile("rb") as questions, end.makefile("wb") as stream:
        for line in questions:
            end.settimeout(PATIENCE)
            _answer(folder, history, stream, **json.loads(line))
            stream.flush()
            end.settimeout(None)


if __name__ == "__main__":
    main()
