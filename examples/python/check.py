#!/usr/bin/env python3
"""Calls turnstop's `Check` and `CheckStream` over gRPC. The stubs are compiled from the proto file at each start.

    pip install -r examples/python/requirements.txt
    turnstop serve &
    python examples/python/check.py [ADDRESS]

If the server asks for a caller key, put it in TURNSTOP_KEY. Beyond loopback, use `grpc.secure_channel`.
"""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import grpc

# grpcio-tools looks for proto files on the module path.
sys.path.append(str(Path(__file__).resolve().parents[2] / "proto"))
protos, services = grpc.protos_and_services("turnstop/v1/checkpoint.proto")

METADATA = [("authorization", f"Bearer {key}")] if (key := os.environ.get("TURNSTOP_KEY")) else []
UNSAFE_CODE = "import requests\n\nrequests.get(url, verify=False)\n"


def report(verdict: Any) -> None:
    print(protos.Decision.Name(verdict.decision))
    for finding in verdict.findings:
        print(f"  line {finding.span.start_line}: {finding.rule_id}: {finding.message}\n  {finding.fix}")
    for gap in verdict.unchecked:
        print(f"  not checked: {gap.reason}")


def check(stub: Any, path: str, text: str) -> None:
    block = protos.Block(path=path, text=text, role=protos.ROLE_CODE)
    request = protos.CheckRequest(boundary=protos.BOUNDARY_TURN, blocks=[block])
    report(stub.Check(request, metadata=METADATA, timeout=10))


def check_stream(stub: Any, deltas: Iterable[str]) -> None:
    """Print as much of a model's answer as has passed, as soon as it has, and then the verdict."""
    answer, shown = bytearray(), 0

    def request(delta: str) -> Any:
        answer.extend(delta.encode())
        return protos.CheckStreamRequest(delta=delta)

    for response in stub.CheckStream(map(request, deltas), metadata=METADATA):
        if response.HasField("verdict"):
            report(response.verdict)
        else:
            # Offsets count bytes of UTF-8, not characters.
            for edit in response.edits:
                print(answer[shown : edit.start_byte].decode() + edit.replacement, end="")
                shown = edit.end_byte
            print(answer[shown : response.safe_offset].decode(), end="", flush=True)
            shown = response.safe_offset


def main() -> None:
    with grpc.insecure_channel(sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:7411") as channel:
        stub = services.CheckpointServiceStub(channel)
        print("Check, on unsafe code:")
        check(stub, "fetch.py", UNSAFE_CODE)
        for kind, code in (("clean", UNSAFE_CODE.replace("verify=False", "timeout=5")), ("unsafe", UNSAFE_CODE)):
            print(f"\nCheckStream, on an answer with {kind} code:")
            check_stream(stub, f"Voilà:\n\n```python\n{code}```\n".splitlines(keepends=True))


if __name__ == "__main__":
    try:
        main()
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")
