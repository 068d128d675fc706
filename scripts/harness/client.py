"""A client for LiteLLM's three routes, which takes one form of conversation and tells what came back."""

import contextlib
import http.client
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from .model import Json, ToolCall
from .services import LITELLM_PORT

Route = Literal["chat/completions", "messages", "responses"]
ROUTES: tuple[Route, ...] = ("chat/completions", "messages", "responses")
_WRITE_SCHEMA = {"type": "object", "properties": {"file_path": {"type": "string"}, "content": {"type": "string"}}}


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class ToolUse:
    """A past call, with its result."""

    call: ToolCall
    result: str


@dataclass(frozen=True)
class Conversation:
    system: str
    turns: Sequence[Message | ToolUse]
    has_write_tool: bool = True


@dataclass
class Received:
    status: int
    raw: str
    text: str = ""
    error: str = ""
    """From the body or from an event."""
    calls: dict[int, tuple[str, str]] = field(default_factory=dict)
    """Each tool call's name and arguments, by its index."""

    def extend_call(self, index: int, name: str = "", arguments: str = "") -> None:
        known_name, known_arguments = self.calls.get(index, ("", ""))
        self.calls[index] = (known_name or name, known_arguments + arguments)


@dataclass(frozen=True)
class Client:
    key: str
    model: str
    route: Route
    streams: bool
    port: int = LITELLM_PORT
    prefix: str = ""

    def __str__(self) -> str:
        return f"{self.model}, /v1/{self.route}, {'streamed' if self.streams else 'whole'}"

    def send(
        self, conversation: Conversation, *, fields: Json | None = None, headers: Mapping[str, str] | None = None
    ) -> Received:
        write, read = _DIALECTS[self.route]
        body = {"model": self.model, "stream": self.streams, **write(conversation), **(fields or {})}
        all_headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json", **(headers or {})}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=180)) as connection:
            connection.request("POST", f"{self.prefix}/v1/{self.route}", json.dumps(body), all_headers)
            response = connection.getresponse()
            received = Received(response.status, response.read().decode())

        documents = [received.raw]
        if response.headers.get_content_type() == "text/event-stream":
            lines = [
                line.removeprefix("data:").strip() for line in received.raw.split("\n") if line.startswith("data:")
            ]
            documents = [line for line in lines if line != "[DONE]"]
        for document in map(json.loads, documents):
            if error := document.get("error") or document.get("response", {}).get("error"):
                received.error += json.dumps(error)
            elif document.get("type") == "error":
                received.error += json.dumps(document)
            else:
                read(document, received)
        return received


def _write_chat(conversation: Conversation) -> Json:
    rows: list[Json] = [{"role": "system", "content": conversation.system}]
    for turn in conversation.turns:
        if isinstance(turn, Message):
            rows.append({"role": turn.role, "content": turn.text})
            continue
        call = {
            "id": turn.call.id,
            "type": "function",
            "function": {"name": turn.call.name, "arguments": turn.call.text},
        }
        rows.append({"role": "assistant", "content": None, "tool_calls": [call]})
        rows.append({"role": "tool", "tool_call_id": turn.call.id, "content": turn.result})
    tool = {"type": "function", "function": {"name": "Write", "parameters": _WRITE_SCHEMA}}
    return {"messages": rows, **_tools(conversation, tool)}


def _write_messages(conversation: Conversation) -> Json:
    rows: list[Json] = []
    for turn in conversation.turns:
        if isinstance(turn, Message):
            rows.append({"role": turn.role, "content": [{"type": "text", "text": turn.text}]})
            continue
        call = {"type": "tool_use", "id": turn.call.id, "name": turn.call.name, "input": turn.call.arguments}
        result = {"type": "tool_result", "tool_use_id": turn.call.id, "content": turn.result}
        rows += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    tool = {"name": "Write", "input_schema": _WRITE_SCHEMA}
    return {"system": conversation.system, "messages": rows, "max_tokens": 4096, **_tools(conversation, tool)}


def _write_responses(conversation: Conversation) -> Json:
    rows: list[Json] = []
    for turn in conversation.turns:
        if isinstance(turn, Message):
            part = {"type": "input_text" if turn.role == "user" else "output_text", "text": turn.text}
            rows.append({"type": "message", "role": turn.role, "content": [part]})
            continue
        call = turn.call
        rows.append({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.text})
        rows.append({"type": "function_call_output", "call_id": call.id, "output": turn.result})
    tool = {"type": "function", "name": "Write", "parameters": _WRITE_SCHEMA}
    return {"instructions": conversation.system, "input": rows, **_tools(conversation, tool)}


def _tools(conversation: Conversation, tool: Json) -> Json:
    return {"tools": [tool]} if conversation.has_write_tool else {}


def _read_chat(document: Json, received: Received) -> None:
    for choice in document.get("choices", []):
        message = choice.get("message") or choice.get("delta") or {}
        received.text += message.get("content") or ""
        for place, call in enumerate(message.get("tool_calls") or []):
            function = call["function"]
            received.extend_call(call.get("index", place), function.get("name") or "", function.get("arguments") or "")


def _read_messages(document: Json, received: Received) -> None:
    match document:
        case {"type": "message", "content": blocks}:
            for index, block in enumerate(blocks):
                received.text += block.get("text", "")
                if block["type"] == "tool_use":
                    received.extend_call(index, block["name"], json.dumps(block["input"]))
        case {"type": "content_block_start", "index": index, "content_block": {"type": "tool_use", "name": name}}:
            received.extend_call(index, name)
        case {"type": "content_block_delta", "index": index, "delta": {"partial_json": piece}}:
            received.extend_call(index, arguments=piece)
        case {"type": "content_block_delta", "delta": {"text": piece}}:
            received.text += piece


def _read_responses(document: Json, received: Received) -> None:
    match document:
        case {"object": "response", "output": items}:
            for index, item in enumerate(items):
                received.text += "".join(part.get("text") or "" for part in item.get("content") or [])
                if item["type"] == "function_call":
                    received.extend_call(index, item["name"], item["arguments"])
        case {"type": "response.output_item.added", "output_index": index, "item": {"type": "function_call"} as item}:
            received.extend_call(index, item["name"])
        case {"type": "response.function_call_arguments.delta", "output_index": index, "delta": piece}:
            received.extend_call(index, arguments=piece)
        case {"type": "response.output_text.delta", "delta": piece}:
            received.text += piece


_DIALECTS = {
    "chat/completions": (_write_chat, _read_chat),
    "messages": (_write_messages, _read_messages),
    "responses": (_write_responses, _read_responses),
}
