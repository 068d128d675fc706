"""A scriptable mock model that speaks OpenAI chat, Anthropic messages and OpenAI responses, streamed or not.

    with MockModel(lambda request: Answer("Hello.")) as model:
        ...  # send requests to model.url, then read model.requests

Streams are paced. A gateway reads an unpaced one as a single chunk, and then seems to hold back what it would not.
"""

import contextlib
import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import urlsplit

Json = dict[str, Any]
Event = tuple[str | None, Json | str]
"""A server-sent event's name and data."""


@dataclass(frozen=True)
class Request:
    path: str
    body: Json

    @property
    def model(self) -> str:
        return str(self.body.get("model", "mock"))

    @property
    def history(self) -> list[Json]:
        return list(self.body.get("messages") or self.body.get("input") or [])

    @property
    def offers_tools(self) -> bool:
        """Agents also ask for titles and summaries, and offer no tools then."""
        return bool(self.body.get("tools")) or any(row.get("type") == "additional_tools" for row in self.history)


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Json | str
    """A string is the input of a free-form tool, which only the responses API has."""
    id: str = field(default_factory=lambda: new_id("call"))

    @property
    def text(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass(frozen=True)
class Answer:
    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    status: int = 200
    """Anything else answers with an error."""
    stalls: bool = False
    """Send the headers, and then nothing until the model is closed."""
    chunk_size: int = 40

    def chunks(self, text: str) -> list[str]:
        return [text[start : start + self.chunk_size] for start in range(0, len(text), self.chunk_size)]


@dataclass(frozen=True)
class BinaryStream:
    content_type: str
    frames: Iterator[bytes]


Protocol = Callable[[Request, Answer], Json | Iterator[Event] | BinaryStream]
"""Renders an answer, as one document or as a stream."""


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


def chat(request: Request, answer: Answer) -> Json | Iterator[Event]:
    head = {"id": new_id("chatcmpl"), "created": int(time.time()), "model": request.model}
    usage = {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}
    finish_reason = "tool_calls" if answer.tool_calls else "stop"

    def tool_call(call: ToolCall, arguments: str) -> Json:
        return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}

    def chunk(delta: Json, reason: str | None = None, **more: Json) -> Event:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return None, {**head, "object": "chat.completion.chunk", "choices": [choice], **more}

    def events() -> Iterator[Event]:
        yield chunk({"role": "assistant", "content": ""})
        for piece in answer.chunks(answer.text):
            yield chunk({"content": piece})
        for index, call in enumerate(answer.tool_calls):
            yield chunk({"tool_calls": [{"index": index, **tool_call(call, "")}]})
            for piece in answer.chunks(call.text):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield chunk({}, finish_reason, usage=usage)
        yield None, "[DONE]"

    if request.body.get("stream"):
        return events()
    message: Json = {"role": "assistant", "content": answer.text or None}
    if answer.tool_calls:
        message["tool_calls"] = [tool_call(call, call.text) for call in answer.tool_calls]
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}


def _event(kind: str, **fields: object) -> Event:
    return kind, {"type": kind, **fields}


def message(request: Request, answer: Answer) -> Json:
    blocks: list[Json] = [{"type": "text", "text": answer.text}] if answer.text else []
    blocks += [{"type": "tool_use", "id": it.id, "name": it.name, "input": it.arguments} for it in answer.tool_calls]
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "usage": {"input_tokens": 10, "output_tokens": 10},
        "content": blocks,
        "stop_reason": "tool_use" if answer.tool_calls else "end_turn",
        "stop_sequence": None,
    }


def message_events(request: Request, answer: Answer) -> Iterator[Event]:
    whole = message(request, answer)
    yield _event("message_start", message={**whole, "content": [], "stop_reason": None})
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty = {**block, "text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in answer.chunks(block["text"])]
        else:
            empty = {**block, "input": {}}
            pieces = answer.chunks(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield _event("content_block_start", index=index, content_block=empty)
        for delta in deltas:
            yield _event("content_block_delta", index=index, delta=delta)
        yield _event("content_block_stop", index=index)
    stop = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield _event("message_delta", delta=stop, usage=whole["usage"])
    yield _event("message_stop")


def messages(request: Request, answer: Answer) -> Json | Iterator[Event]:
    return message_events(request, answer) if request.body.get("stream") else message(request, answer)


def responses(request: Request, answer: Answer) -> Json | Iterator[Event]:
    part = {"type": "output_text", "text": answer.text, "annotations": []}
    items: list[Json] = []
    if answer.text:
        items.append({"type": "message", "id": new_id("msg"), "role": "assistant", "content": [part]})
    for call in answer.tool_calls:
        kind, name = (
            ("custom_tool_call", "input") if isinstance(call.arguments, str) else ("function_call", "arguments")
        )
        items.append({"type": kind, "id": new_id("fc"), "call_id": call.id, "name": call.name, name: call.text})
    whole = {
        "id": new_id("resp"),
        "object": "response",
        "created_at": int(time.time()),
        "model": request.model,
        "status": "completed",
        "output": [{**item, "status": "completed"} for item in items],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20},
    }

    def item_events(index: int, item: Json) -> Iterator[Event]:
        place = {"item_id": item["id"], "output_index": index}
        started = {**item, "status": "in_progress"}
        if item["type"] == "message":
            place["content_index"] = 0
            yield _event("response.output_item.added", output_index=index, item={**started, "content": []})
            yield _event("response.content_part.added", **place, part={**part, "text": ""})
            for piece in answer.chunks(answer.text):
                yield _event("response.output_text.delta", **place, delta=piece)
            yield _event("response.output_text.done", **place, text=answer.text)
            yield _event("response.content_part.done", **place, part=part)
        else:
            name = "input" if "input" in item else "arguments"
            yield _event("response.output_item.added", output_index=index, item={**started, name: ""})
            for piece in answer.chunks(item[name]):
                yield _event(f"response.{item['type']}_{name}.delta", **place, delta=piece)
            yield _event(f"response.{item['type']}_{name}.done", **place, **{name: item[name]})
        yield _event("response.output_item.done", output_index=index, item={**item, "status": "completed"})

    def events() -> Iterator[Event]:
        yield _event("response.created", response={**whole, "status": "in_progress", "output": [], "usage": None})
        for index, item in enumerate(items):
            yield from item_events(index, item)
        yield _event("response.completed", response=whole)

    return events() if request.body.get("stream") else whole


PROTOCOLS: Mapping[str, Protocol] = {"/chat/completions": chat, "/messages": messages, "/responses": responses}
"""By the end of the path, without its query."""


class MockModel:
    """Answers each request with what `script` returns for it. The script may be replaced between requests."""

    def __init__(
        self, script: Callable[[Request], Answer], *, pace: float = 0.02, protocols: Mapping[str, Protocol] = PROTOCOLS
    ) -> None:
        self.script = script
        self.requests: list[Request] = []
        self._pace = pace
        self._protocols = protocols
        self._closed = threading.Event()
        serve = self._serve

        class Handler(BaseHTTPRequestHandler):
            disable_nagle_algorithm = True

            def do_POST(self) -> None:
                # A client may hang up in the middle of a stream.
                with contextlib.suppress(ConnectionError):
                    serve(self)

            def log_message(self, format: str, *args: object) -> None:
                pass

        self._server = _Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, handler: BaseHTTPRequestHandler) -> None:
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        path = urlsplit(handler.path).path
        protocol = next((it for ending, it in self._protocols.items() if path.endswith(ending)), None)
        if protocol is None:
            return _send_error(handler, 404)
        request = Request(path, json.loads(body))
        self.requests.append(request)
        answer = self.script(request)
        if answer.status != 200:
            return _send_error(handler, answer.status)
        rendered = protocol(request, answer)
        if isinstance(rendered, dict) and not answer.stalls:
            return _send_json(handler, 200, rendered)

        if isinstance(rendered, dict):
            rendered = BinaryStream("application/json", iter(()))
        elif not isinstance(rendered, BinaryStream):
            rendered = BinaryStream("text/event-stream", map(_encode_event, rendered))
        handler.send_response(200)
        handler.send_header("Content-Type", rendered.content_type)
        handler.end_headers()
        if answer.stalls:
            self._closed.wait()
            return None
        for frame in rendered.frames:
            handler.wfile.write(frame)
            time.sleep(self._pace)
        return None


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


def _encode_event(event: Event) -> bytes:
    name, data = event
    label = f"event: {name}\n" if name else ""
    return f"{label}data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()


def _send_json(handler: BaseHTTPRequestHandler, status: int, document: Json) -> None:
    body = json.dumps(document).encode()
    handler.send_response(status)
    handler.send_header("Content-Type", "application/json")
    handler.send_header("Content-Length", str(len(body)))
    handler.end_headers()
    handler.wfile.write(body)


def _send_error(handler: BaseHTTPRequestHandler, status: int) -> None:
    _send_json(handler, status, {"type": "error", "error": {"type": "api_error", "message": f"mock error {status}"}})
