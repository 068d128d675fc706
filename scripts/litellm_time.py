#!/usr/bin/env python3
"""Measures the processor time that the streams of incident.py take in turnstop's proxy and in LiteLLM.

turnstop makes all of its checks, with the simulator as its guardrail. LiteLLM has no guardrail, and only forwards.

Run it with the Python of an environment that has examples/litellm/requirements.txt. It needs Linux and `unshare`.
"""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.client import Client, Conversation, Message
from harness.conversations import CHARACTERS_PER_DELTA, DEVELOPERS, SECONDS_PER_DELTA, Session, Writer
from harness.model import Answer, MockModel
from harness.sandbox import enter_network_namespace
from harness.services import TURNSTOP_PORT, Services, argument_parser

TURNS = 2
MODEL = {
    "model": "anthropic/claude-sonnet-4-5",
    "api_base": "os.environ/ANTHROPIC_API_BASE",
    "api_key": "os.environ/ANTHROPIC_API_KEY",
}


def converse(client: Client, session: Session) -> None:
    turns: list[Message] = []
    for message, answer in session.turns:
        turns.append(Message("user", message))
        received = client.send(Conversation(session.system, list(turns)))
        if received.text != answer:
            raise RuntimeError(f"an answer did not arrive as it was: {received}")
        turns.append(Message("assistant", answer))


def processor_seconds(services: Services, name: str, client: Client, sessions: list[Session]) -> float:
    # LiteLLM imports much on its first call.
    converse(client, Session(sessions[0].system, sessions[0].turns[:1]))
    before = services.processor_seconds(name)
    with ThreadPoolExecutor(len(sessions)) as pool:
        list(pool.map(lambda session: converse(client, session), sessions))
    return services.processor_seconds(name) - before


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    enter_network_namespace()
    sessions = [Session(it.system, it.turns[:TURNS]) for it in Writer().sessions(rewrites=True, users=DEVELOPERS)]
    answers = {message: answer for session in sessions for message, answer in session.turns}
    model = MockModel(lambda _: Answer(), pace=SECONDS_PER_DELTA)
    model.script = lambda request: Answer(
        answers[request.body["messages"][-1]["content"][0]["text"]], chunk_size=CHARACTERS_PER_DELTA
    )

    with tempfile.TemporaryDirectory() as folder, model:
        services = Services(arguments.binary, arguments.simulator, Path(folder))
        with services.simulator(), services.turnstop(model.url):
            client = Client(services.caller_key, "coder", "messages", True, port=TURNSTOP_PORT, prefix="/anthropic")
            own = processor_seconds(services, "turnstop", client, sessions)

        config = Path(folder, "plain.yaml")
        config.write_text(json.dumps({"model_list": [{"model_name": "coder", "litellm_params": MODEL}]}))
        with services.litellm(config, model.url):
            client = Client(services.master_key, "coder", "messages", True)
            peer = processor_seconds(services, "litellm", client, sessions)
    print(f"{len(answers)} streams: turnstop {own:.2f} s, LiteLLM {peer:.2f} s, a share of {own / peer:.3f}")


if __name__ == "__main__":
    main()
