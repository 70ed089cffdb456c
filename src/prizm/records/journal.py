"""A task's journal: append-only JSON Lines, synced on every append."""

import json
import os
import threading
import time
from pathlib import Path

import msgspec

from prizm.errors import PrizmError
from prizm.lifecycle.events import FORMAT, AnyEvent, Created
from prizm.lifecycle.fold import apply, replay
from prizm.lifecycle.rules import admit
from prizm.records.redaction import redact_fields

_decoder = msgspec.json.Decoder(AnyEvent)


class _Header(msgspec.Struct):
    format: int


class Journal:
    """Reading is free to anyone. Appending is for the holder of the task's lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        content = path.read_bytes()
        # A last line without its newline is an append that a crash cut short.
        self.size = content.rfind(b"\n") + 1
        self.events = _decode(path, content[: self.size].split(b"\n")[:-1])
        self.task = replay(self.events)
        self.lock = threading.RLock()

    @classmethod
    def create(cls, path: Path, created: Created) -> Journal:
        draft = path.with_suffix(".new")
        draft.write_bytes(b"")
        _write(draft, 0, _encode(msgspec.structs.replace(created, seq=1, at=time.time())))
        draft.replace(path)
        return cls(path)

    def append(self, event: AnyEvent) -> AnyEvent:
        with self.lock:
            admit(self.task, event)
            # An event from another machine keeps the time at which it happened.
            at = event.at or time.time()
            line = _encode(msgspec.structs.replace(event, seq=self.task.seq + 1, at=at))
            # Applying what a replay would read keeps the two from ever differing.
            stored: AnyEvent = _decoder.decode(line)
            _write(self.path, self.size, line)
            self.size += len(line)
            self.events.append(stored)
            apply(self.task, stored)
            return stored


def _encode(event: AnyEvent) -> bytes:
    # File names need not be valid UTF-8, which msgspec's own encoder would refuse.
    text = json.dumps(
        redact_fields(msgspec.to_builtins(event)), ensure_ascii=False, separators=(",", ":")
    )
    return text.encode(errors="replace") + b"\n"


def _write(path: Path, expected_size: int, line: bytes) -> None:
    with path.open("r+b") as file:
        file.seek(expected_size)
        if b"\n" in file.read():
            raise PrizmError(
                f"Another process has written to {path}.", remedy="let one run finish first."
            )
        file.seek(expected_size)
        file.truncate()
        file.write(line)
        file.flush()
        os.fsync(file.fileno())


def _decode(path: Path, lines: list[bytes]) -> list[AnyEvent]:
    history: list[AnyEvent] = []
    try:
        if msgspec.json.decode(b"".join(lines[:1]), type=_Header).format > FORMAT:
            raise PrizmError(f"{path} was written by a newer Prizm.", remedy="upgrade Prizm.")
        for line in lines:
            event = _decoder.decode(line)
            if event.seq != len(history) + 1:
                raise msgspec.DecodeError(f"it has the sequence number {event.seq}")
            history.append(event)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise PrizmError(
            f"Line {len(history) + 1} of {path} is damaged: {error}",
            remedy="delete that line and those after it, or start afresh with "
            f"`prizm reset {path.parent.name}`.",
        ) from None
    return history
