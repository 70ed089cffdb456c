"""A scripted, recording stand-in for model APIs. Standard library only.

It listens on 127.0.0.1 and picks the dialect from the request path:

    .../messages                      Anthropic Messages   (Claude Code, OpenCode, Pi)
    .../responses                     OpenAI Responses     (Codex)
    .../chat/completions              OpenAI Chat          (CodeBuddy, OpenCode)
    ...:streamGenerateContent         Gemini               (Gemini CLI)

    with MockModel([{"tool": "Bash", "input": {"command": "ls"}},
                    {"answer": {"ok": True}}]) as mock:
        ...                            # point the CLI at mock.url
        assert mock.requests[0]["tools"] == ["StructuredOutput"]

A script is a list of steps. Each model request uses up the first step that
applies to it; when none is left the reply is the text "mock: script exhausted".

    {"text": "hi"}                     assistant text
    {"tool": NAME, "input": {...}}     a tool call, whether or not it was offered.
                                       Responses only: a string input makes a
                                       custom_tool_call; "namespace" is passed on.
    {"answer": {...}}                  the structured answer: a StructuredOutput
                                       call if that tool was offered, else JSON text
    {"error": NAME}                    auth, rate_limit, usage_limit, overloaded
                                       or context, in the dialect's own shape
    {"status": 418, "body": {...}}     any other HTTP reply

Modifiers, for any step:

    "match": "text"     applies only if the raw request body contains the text
    "then": FUNCTION    call it with the request; what it returns is merged into the step
    "times": N          use the step N times (default 1; -1 means always)
    "delay": SECONDS    wait before replying
    "stall": SECONDS    send the first event, wait, then drop the connection
    "headers": {...}    extra response headers
    "usage": [IN, OUT]  token counts to report (default [100, 10])

Every request is recorded in .requests
with: n, time, method, path, api, model, tools, step, headers, raw and body. "tools"
names every tool offered, wherever the dialect puts it.
Anything that is not a model request gets a 404 and uses no step.
"""

import gzip
import json
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWER_TOOL = "StructuredOutput"


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def detect_api(path):
    path = path.split("?")[0]
    for suffix, api in (
        ("/messages", "anthropic"),
        ("/responses", "responses"),
        ("/chat/completions", "chat"),
        (":generateContent", "gemini"),
        (":streamGenerateContent", "gemini"),
    ):
        if path.endswith(suffix):
            return api
    return None


def tool_names(tools, prefix=""):
    for tool in tools or []:
        if tool.get("type") == "namespace":
            yield from tool_names(tool.get("tools"), f"{prefix}{tool['name']}.")
        elif "functionDeclarations" in tool:
            yield from tool_names(tool["functionDeclarations"], prefix)
        elif tool:
            name = tool.get("name") or tool.get("function", {}).get("name")
            yield prefix + (name or tool.get("type") or next(iter(tool)))


def offered_tools(body):
    """Names of all tools in a request, including Codex's additional_tools items."""
    names = list(tool_names(body.get("tools")))
    for item in body.get("input") or []:
        if isinstance(item, dict) and item.get("type") == "additional_tools":
            names += tool_names(item.get("tools"))
    return names


# Each dialect turns a step into (stream events, the equivalent unstreamed body).


def anthropic_reply(step, model, tokens_in, tokens_out):
    if "tool" in step:
        block = {
            "type": "tool_use",
            "id": new_id("toolu"),
            "name": step["tool"],
            "input": step.get("input", {}),
        }
        empty, stop = {**block, "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        block = {"type": "text", "text": step["text"]}
        empty, stop = {**block, "text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": step["text"]}
    usage = {"input_tokens": tokens_in, "output_tokens": tokens_out}
    message = {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "stop_reason": None,
        "usage": {**usage, "output_tokens": 0},
    }
    events = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]
    return events, {**message, "content": [block], "stop_reason": stop, "usage": usage}


def responses_reply(step, model, tokens_in, tokens_out):
    if "tool" in step:
        item = {"call_id": new_id("call"), "name": step["tool"]}
        arguments = step.get("input", {})
        if isinstance(arguments, str):
            item.update(type="custom_tool_call", input=arguments)
        else:
            item.update(type="function_call", arguments=json.dumps(arguments))
        if "namespace" in step:
            item["namespace"] = step["namespace"]
    else:
        item = {
            "type": "message",
            "id": new_id("msg"),
            "role": "assistant",
            "content": [{"type": "output_text", "text": step["text"]}],
        }
    head = {"id": new_id("resp"), "model": model}
    whole = {
        **head,
        "status": "completed",
        "output": [item],
        "usage": {
            "input_tokens": tokens_in,
            "output_tokens": tokens_out,
            "total_tokens": tokens_in + tokens_out,
        },
    }
    return [
        {"type": "response.created", "response": head},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ], whole


def chat_reply(step, model, tokens_in, tokens_out):
    message, stop = {"role": "assistant", "content": step.get("text")}, "stop"
    if "tool" in step:
        call = {"name": step["tool"], "arguments": json.dumps(step.get("input", {}))}
        message["tool_calls"] = [
            {"index": 0, "id": new_id("call"), "type": "function", "function": call}
        ]
        stop = "tool_calls"
    head = {
        "id": new_id("chatcmpl"),
        "object": "chat.completion.chunk",
        "created": int(time.time()),
        "model": model,
    }
    usage = {
        "prompt_tokens": tokens_in,
        "completion_tokens": tokens_out,
        "total_tokens": tokens_in + tokens_out,
    }
    last = {"index": 0, "finish_reason": stop}
    events = [
        {**head, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**head, "choices": [{**last, "delta": {}}], "usage": usage},
        "[DONE]",
    ]
    return events, {
        **head,
        "object": "chat.completion",
        "usage": usage,
        "choices": [{**last, "message": message}],
    }


def gemini_reply(step, model, tokens_in, tokens_out):
    if "tool" in step:
        part = {"functionCall": {"name": step["tool"], "args": step.get("input", {})}}
    else:
        part = {"text": step["text"]}
    whole = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "modelVersion": model,
        "usageMetadata": {
            "promptTokenCount": tokens_in,
            "candidatesTokenCount": tokens_out,
            "totalTokenCount": tokens_in + tokens_out,
        },
    }
    return [whole], whole


REPLIES = {
    "anthropic": anthropic_reply,
    "responses": responses_reply,
    "chat": chat_reply,
    "gemini": gemini_reply,
}

# name -> (HTTP status, error type, message). Modelled on the vendors' errors, not captured.
OPENAI_ERRORS = {
    "auth": (401, "invalid_api_key", "Incorrect API key provided"),
    "rate_limit": (429, "rate_limit_exceeded", "Rate limit reached"),
    "usage_limit": (429, "usage_limit_reached", "The usage limit has been reached"),
    "overloaded": (503, "server_is_overloaded", "The server is overloaded"),
    "context": (
        400,
        "context_length_exceeded",
        "Your input exceeds the context window of this model.",
    ),
}
ERRORS = {
    "responses": OPENAI_ERRORS,
    "chat": OPENAI_ERRORS,
    "anthropic": {
        "auth": (401, "authentication_error", "invalid x-api-key"),
        "rate_limit": (429, "rate_limit_error", "Rate limit exceeded"),
        "usage_limit": (
            400,
            "invalid_request_error",
            "Your credit balance is too low to access the Anthropic API.",
        ),
        "overloaded": (529, "overloaded_error", "Overloaded"),
        "context": (
            400,
            "invalid_request_error",
            "prompt is too long: 1200000 tokens > 1000000 maximum",
        ),
    },
    "gemini": {
        "auth": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
        "rate_limit": (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted"),
        "usage_limit": (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota"),
        "overloaded": (503, "UNAVAILABLE", "The model is overloaded."),
        "context": (
            400,
            "INVALID_ARGUMENT",
            "The input token count (1200000) exceeds the "
            "maximum number of tokens allowed (1048576).",
        ),
    },
}


def error_reply(api, name):
    status, kind, message = ERRORS[api][name]
    if api == "anthropic":
        return status, {"type": "error", "error": {"type": kind, "message": message}}
    if api == "gemini":
        error = {"code": status, "status": kind, "message": message}
        if name == "usage_limit":
            error["details"] = [
                {
                    "@type": "type.googleapis.com/google.rpc.QuotaFailure",
                    "violations": [{"quotaId": "GenerateRequestsPerDay"}],
                }
            ]
        return status, {"error": error}
    return status, {"error": {"type": kind, "code": kind, "message": message}}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def serve(self):
        # The client goes away when a test ends it.
        with suppress(ConnectionError):
            self.reply()

    do_GET = do_HEAD = do_POST = serve

    def read_body(self):
        if "chunked" in self.headers.get("Transfer-Encoding", ""):
            raw = b""
            while size := int(self.rfile.readline().split(b";")[0], 16):
                raw += self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
        else:
            raw = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        if self.headers.get("Content-Encoding") == "gzip":
            raw = gzip.decompress(raw)
        return raw.decode("utf-8", "replace")

    def reply(self):
        mock = self.server.mock
        request = mock.record(self.command, self.path, self.headers, self.read_body())
        api, step = request["api"], request["step"]
        if "Upgrade" in self.headers:  # Codex then leaves WebSockets alone
            self.protocol_version = "HTTP/1.1"
            return self.send_json(426, {})
        if step is None:
            return self.send_json(404, {"error": {"message": "mock: not a model request"}})
        if "then" in step:
            step = {**step, **(step["then"](request) or {})}
        headers = step.get("headers", {})
        mock.stopping.wait(step.get("delay", 0))
        if "status" in step:
            return self.send_json(step["status"], step.get("body", {}), headers)
        if "error" in step:
            status, body = error_reply(api, step["error"])
            if (api, step["error"]) == ("responses", "context"):  # reported inside the stream
                return self.send_events([{"type": "response.failed", "response": body}], headers)
            return self.send_json(status, body, headers)
        return self.send_answer(request, step, headers)

    def send_answer(self, request, step, headers):
        api, mock = request["api"], self.server.mock
        if "answer" in step and ANSWER_TOOL in request["tools"]:
            step = {**step, "tool": ANSWER_TOOL, "input": step["answer"]}
        elif "answer" in step:
            step = {**step, "text": json.dumps(step["answer"])}
        events, whole = REPLIES[api](
            {"text": "", **step}, request["model"], *step.get("usage", (100, 10))
        )
        if "stall" in step:
            self.send_events([] if api == "gemini" else events[:1], headers)
            mock.stopping.wait(step["stall"])
        elif request["body"].get("stream") or ":stream" in self.path:
            self.send_events(events, headers)
        else:
            self.send_json(200, whole, headers)

    def send_head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def send_json(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self.send_head(
            status,
            {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})},
        )
        if self.command != "HEAD":
            self.wfile.write(data)

    def send_events(self, events, headers):
        self.send_head(200, {"Content-Type": "text/event-stream", **headers})
        for event in events:
            if isinstance(event, str):
                frame = f"data: {event}\n\n"
            else:
                name = f"event: {event['type']}\n" if "type" in event else ""
                frame = f"{name}data: {json.dumps(event)}\n\n"
            self.wfile.write(frame.encode())


class MockModel:
    """The server. Use it as a context manager; see the module docstring."""

    def __init__(self, script=()):
        self.requests = []
        self.stopping = threading.Event()
        self._lock = threading.Lock()
        self.load(script)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def load(self, script):
        """Replace whatever is left of the script."""
        with self._lock:
            self._steps = [[step.get("times", 1), step] for step in script]

    @property
    def model_requests(self):
        return [request for request in self.requests if request["api"]]

    def _take_step(self, raw):
        for entry in self._steps:
            uses_left, step = entry
            if uses_left and step.get("match", "") in raw:
                entry[0] -= 1
                return step
        return {"text": "mock: script exhausted"}

    def record(self, method, path, headers, raw):
        """Note one request, choose its step and return the record."""
        try:
            body = json.loads(raw)
        except ValueError:
            body = raw
        api = detect_api(path) if method == "POST" and isinstance(body, dict) else None
        model = body.get("model") if api else None
        if api == "gemini":
            model = path.split("/models/")[-1].split(":")[0]
        with self._lock:
            request = {
                "n": len(self.requests),
                "time": time.time(),
                "method": method,
                "path": path,
                "api": api,
                "model": model,
                "tools": offered_tools(body) if api else [],
                "step": self._take_step(raw) if api else None,
                "headers": {name.lower(): value for name, value in headers.items()},
                "raw": raw,
                "body": body,
            }
            self.requests.append(request)
        return request

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc):
        self.stopping.set()
        self._server.shutdown()
        self._server.server_close()
