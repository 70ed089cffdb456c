"""A loopback endpoint that takes a model's place, and notes what a CLI sends to it."""

import gzip
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from prizm.agents.events import Event, dig, parse_event

ANSWER = "{}"
_MODEL_PATH = re.compile(
    r"(?:/(messages|responses|completions)|/([^/:]+):\w*[gG]enerateContent)(?:\?.*)?$"
)


class Sent(NamedTuple):
    """One request for a model."""

    model: str
    tools: list[str]
    # Every string in the request, joined.
    text: str


class Recorder(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.sent: list[Sent] = []

    def server_bind(self) -> None:
        # The inherited one looks up the host's name, which can take seconds.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


@contextmanager
def recording() -> Iterator[Recorder]:
    with Recorder() as recorder:
        threading.Thread(target=recorder.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield recorder
        finally:
            recorder.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: Recorder

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        # To this, a CLI that tried a WebSocket falls back to plain requests at once.
        self.protocol_version = "HTTP/1.1"
        with suppress(ConnectionError):
            self.send_error(426 if "Upgrade" in self.headers else 404)

    def do_POST(self) -> None:
        with suppress(ConnectionError):
            body = parse_event(self._body())
            asked = _MODEL_PATH.search(self.path)
            if not asked:
                self.send_error(404)
                return
            model = asked[2] or str(body.get("model"))
            tools = list(_tools_in(body)) if body else ["(an unreadable request)"]
            self.server.sent.append(Sent(model, tools, "\n".join(_strings_in(body))))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in _answer(asked[1], model):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            if asked[1] == "completions":
                self.wfile.write(b"data: [DONE]\n\n")

    def _body(self) -> bytes:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Transfer-Encoding") == "chunked":
            while length := int(self.rfile.readline(), 16):
                body += self.rfile.read(length + 2)[:-2]
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body


def _tools_in(value: Any) -> Iterator[str]:
    """Looks everywhere, because CLIs keep finding new places in a request for their tools."""
    if isinstance(value, list):
        for item in value:
            yield from _tools_in(item)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key in ("tools", "functions", "functionDeclarations", "mcp_servers"):
                for tool in inner if isinstance(inner, list) else []:
                    yield from _names_of(tool)
            else:
                yield from _tools_in(inner)


def _names_of(tool: Any) -> list[str]:
    if dig(tool, "tools") is not None or dig(tool, "functionDeclarations") is not None:
        return list(_tools_in(tool))
    name = dig(tool, "name") or dig(tool, "function", "name") or dig(tool, "type")
    return [str(name or tool)[:80]] if tool else []


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(inner)


def _answer(api: str | None, model: str) -> list[Event]:
    """The shortest stream that ends a turn well, since some CLIs save no turn that failed."""
    said = {"id": "probe", "type": "message", "role": "assistant"}
    usage = {"input_tokens": 0, "output_tokens": 0}
    match api:
        case "messages":
            message = {**said, "model": model, "content": [], "usage": usage}
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": ANSWER}
            return [
                {"type": "message_start", "message": message},
                {"type": "content_block_start", "index": 0, "content_block": block},
                {"type": "content_block_delta", "index": 0, "delta": delta},
                {"type": "content_block_stop", "index": 0},
                {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
                {"type": "message_stop"},
            ]
        case "responses":
            item = {**said, "content": [{"type": "output_text", "text": ANSWER}]}
            response = {"id": "probe", "model": model, "created_at": 0}
            ended = {**response, "status": "completed", "usage": {**usage, "total_tokens": 0}}
            return [
                {"type": "response.created", "response": response},
                {"type": "response.output_item.added", "output_index": 0, "item": item},
                {"type": "response.output_item.done", "output_index": 0, "item": item},
                {"type": "response.completed", "response": ended},
            ]
        case "completions":
            delta = {"role": "assistant", "content": ANSWER}
            choice = {"index": 0, "delta": delta, "finish_reason": "stop"}
            return [{"id": "probe", "model": model, "choices": [choice]}]
    content = {"role": "model", "parts": [{"text": ANSWER}]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]
