"""Bedrock's Invoke and Converse for the mock model, with AWS's binary event stream."""

import base64
import json
import struct
import zlib
from collections.abc import Iterator, Mapping

from .model import Answer, BinaryStream, Json, Protocol, Request, message, message_events

_CONTENT_TYPE = "application/vnd.amazon.eventstream"
_STRING_HEADER = 7
_USAGE = {"usage": {"inputTokens": 10, "outputTokens": 10, "totalTokens": 20}, "metrics": {"latencyMs": 1}}


def _frame(event_type: str, data: Json) -> bytes:
    fields = {":message-type": "event", ":event-type": event_type, ":content-type": "application/json"}
    headers = b""
    for name, value in fields.items():
        headers += struct.pack("B", len(name)) + name.encode()
        headers += struct.pack(">BH", _STRING_HEADER, len(value)) + value.encode()
    payload = json.dumps(data).encode()
    # The length counts itself, that of the headers and two checksums.
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    return _with_checksum(_with_checksum(lengths) + headers + payload)


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))


def invoke_stream(request: Request, answer: Answer) -> BinaryStream:
    events = (json.dumps(data).encode() for _, data in message_events(request, answer))
    return BinaryStream(_CONTENT_TYPE, (_frame("chunk", {"bytes": base64.b64encode(it).decode()}) for it in events))


def _stop_reason(answer: Answer) -> str:
    return "tool_use" if answer.tool_calls else "end_turn"


def converse(request: Request, answer: Answer) -> Json:
    content: list[Json] = [{"text": answer.text}] if answer.text else []
    content += [{"toolUse": {"toolUseId": it.id, "name": it.name, "input": it.arguments}} for it in answer.tool_calls]
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": _stop_reason(answer),
    } | _USAGE


def converse_stream(request: Request, answer: Answer) -> BinaryStream:
    def block(index: int, deltas: list[Json]) -> Iterator[bytes]:
        for delta in deltas:
            yield _frame("contentBlockDelta", {"contentBlockIndex": index, "delta": delta})
        yield _frame("contentBlockStop", {"contentBlockIndex": index})

    def frames() -> Iterator[bytes]:
        yield _frame("messageStart", {"role": "assistant"})
        if answer.text:
            yield from block(0, [{"text": piece} for piece in answer.chunks(answer.text)])
        for index, call in enumerate(answer.tool_calls, start=1 if answer.text else 0):
            start = {"toolUse": {"toolUseId": call.id, "name": call.name}}
            yield _frame("contentBlockStart", {"contentBlockIndex": index, "start": start})
            yield from block(index, [{"toolUse": {"input": piece}} for piece in answer.chunks(call.text)])
        yield _frame("messageStop", {"stopReason": _stop_reason(answer)})
        yield _frame("metadata", _USAGE)

    return BinaryStream(_CONTENT_TYPE, frames())


BEDROCK_PROTOCOLS: Mapping[str, Protocol] = {
    "/invoke": message,
    "/invoke-with-response-stream": invoke_stream,
    "/converse": converse,
    "/converse-stream": converse_stream,
}
