#!/usr/bin/env python3
"""Counts the Bedrock text units that generated conversations cost through turnstop and LiteLLM's built-in guardrail.

Both check requests and answers against the simulator. The built-in one has its per-session cache on, and turnstop
starts each workload with an empty cache. Requests go one at a time, so turnstop never merges those of two users.

Run it with the Python of an environment that has examples/litellm/requirements.txt. It needs Linux and `unshare`.
"""

import json
import tempfile
from pathlib import Path

from harness.client import Client, Conversation, Message
from harness.conversations import TURNS, USERS, Session, Writer
from harness.model import Answer, Json, MockModel
from harness.sandbox import enter_network_namespace
from harness.services import SIMULATOR_URL, Services, argument_parser, simulator_totals


def litellm_config() -> Json:
    """Neither guardrail is on by default: each request names one."""
    shared = {"mode": ["pre_call", "post_call"], "streaming_buffer_until_moderated": True, "timeout": 60}
    guardrails: dict[str, Json] = {
        "turnstop": {
            "guardrail": "generic_guardrail_api",
            "api_base": "os.environ/TURNSTOP_URL",
            "api_key": "os.environ/TURNSTOP_KEY",
            "unreachable_fallback": "fail_closed",
        },
        "built_in": {
            "guardrail": "bedrock",
            "guardrailIdentifier": "abc123",
            "guardrailVersion": "1",
            "aws_bedrock_runtime_endpoint": SIMULATOR_URL,
            "aws_region_name": "us-east-1",
            "aws_access_key_id": "made-up",
            "aws_secret_access_key": "made-up",
            "only_scan_new_messages": True,
        },
    }
    model = {"model": "openai/gpt-4.1", "api_base": "os.environ/OPENAI_API_BASE", "api_key": "made-up"}
    return {
        "model_list": [{"model_name": "coder", "litellm_params": model}],
        "guardrails": [{"guardrail_name": name, "litellm_params": shared | own} for name, own in guardrails.items()],
        "general_settings": {"master_key": "os.environ/LITELLM_MASTER_KEY"},
    }


def measure(client: Client, model: MockModel, workload: str, sessions: list[Session], guardrail: str) -> dict[str, int]:
    def play(user: int, turn: int) -> None:
        session = sessions[user]
        messages = []
        for question, answer in session.turns[: turn + 1]:
            messages += [Message("user", question), Message("assistant", answer)]
        expected = messages.pop().text
        model.script = lambda _: Answer(expected, chunk_size=200)
        received = client.send(
            Conversation(session.system, messages, has_write_tool=False),
            fields={"guardrails": [guardrail]},
            headers={"x-litellm-session-id": f"{workload}-{guardrail}-{user}"},
        )
        if received.error or received.text != expected:
            raise RuntimeError(f"{guardrail} did not pass a clean answer: {received.status} {received.error}")

    before = simulator_totals()
    for turn in range(TURNS):
        for user in range(USERS):
            play(user, turn)
    totals = {name: count - before[name] for name, count in simulator_totals().items()}
    if totals["throttled"] or not totals["units"]:
        raise RuntimeError(f"{guardrail} was throttled or never called the simulator: {totals}")
    return totals


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    enter_network_namespace()
    results = {}
    with tempfile.TemporaryDirectory() as folder, MockModel(lambda _: Answer(), pace=0.002) as model:
        services = Services(arguments.binary, arguments.simulator, Path(folder))
        client = Client(services.master_key, "coder", "chat/completions", streams=True)
        config = Path(folder, "litellm.yaml")
        config.write_text(json.dumps(litellm_config()))
        with services.simulator(), services.litellm(config, model.url):
            for workload, rewrites in (("rewritten_answers", True), ("new_answers", False)):
                sessions = Writer().sessions(rewrites=rewrites)
                with services.turnstop():
                    ours = measure(client, model, workload, sessions, "turnstop")
                theirs = measure(client, model, workload, sessions, "built_in")
                ratio = round(theirs["units"] / ours["units"], 2)
                results[workload] = {"turnstop": ours, "built_in": theirs, "ratio_of_units": ratio}
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
