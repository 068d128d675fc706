#!/usr/bin/env python3
"""Tests examples/litellm end to end: a client, unmodified LiteLLM, turnstop, a mock model and the Bedrock simulator.

Run it with the Python of an environment that has examples/litellm/requirements.txt. It needs Linux and `unshare`.
"""

import contextlib
import http.client
import json
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness.client import ROUTES, Client, Conversation, Message, Received, ToolUse
from harness.model import Answer, Json, MockModel, Request, ToolCall
from harness.sandbox import enter_network_namespace, made_up_key
from harness.services import EXAMPLES, LITELLM_PORT, Services, argument_parser

MASK = "[masked by turnstop]"
NOTICE = "[turnstop removed text that the guardrail flagged]"
# The simulator blocks text that holds this.
FLAGGED = "SIMULATED_VIOLENCE"
UNCHECKED_ROUTES = [
    "/v1/messages/count_tokens",
    "/anthropic/v1/messages",
    "/bedrock/model/coder/converse",
    "/openai/v1/chat/completions",
    "/utils/token_counter?call_endpoint=true",
    "/v1/embeddings",
    "/key/v1/files",
]
SYSTEM = "You help with a small billing service."
QUESTION = Conversation(SYSTEM, [Message("user", "Add a settings module.")])
PROSE = "The settings now come from the environment — naïve defaults are gone.\n\nRun the tests before you merge.\n"


@dataclass(frozen=True)
class Setup:
    client: Client
    model: MockModel
    services: Services

    def exchange(self, conversation: Conversation, answer: Answer) -> tuple[Received, list[Request]]:
        """Return what the client received, and what the model did."""
        self.model.script = lambda _: answer
        self.model.requests.clear()
        return self.client.send(conversation), list(self.model.requests)

    def forwarded(self, conversation: Conversation) -> Json:
        """Return the one request that reaches the model, in a conversation that goes on."""
        received, requests = self.exchange(conversation, Answer("Done."))
        assert_delivered(received, Answer("Done."))
        assert len(requests) == 1, requests
        return requests[0].body


def write(value: str) -> ToolCall:
    content = f'import os\n\nREGION = os.environ["REGION"]\nclient = connect("{value}")\nRETRIES = 3\n'
    return ToolCall("Write", {"file_path": "settings.py", "content": content}, id="call_1")


def assert_no_part(key: str, text: str) -> None:
    random_part = key.removeprefix("sk-ant-api03-")
    parts = (random_part[start : start + 8] for start in range(len(random_part) - 7))
    assert not any(part in text for part in parts), f"part of the key is in: {text}"


def assert_holds(received: Received, answer: Answer) -> None:
    calls = [(name, json.loads(arguments)) for name, arguments in received.calls.values()]
    assert received.text == answer.text, received
    assert calls == [(call.name, call.arguments) for call in answer.tool_calls], received


def assert_delivered(received: Received, answer: Answer) -> None:
    assert (received.status, received.error) == (200, ""), received
    assert_holds(received, answer)


def assert_refused(received: Received, reason: str, status: int = 400) -> None:
    # On a stream of /v1/responses, LiteLLM reports a refused answer as a 200 whose only event is the failure.
    is_failed_stream = received.status == 200 and received.raw.startswith("event: response.failed")
    assert received.status == status or is_failed_stream, received
    assert reason in received.error, received
    assert not received.text and not received.calls, received


def assert_masked(setup: Setup, conversation_with: Callable[[str], Conversation]) -> None:
    """The model must get what it would have got, had the client itself put the mask in the key's place."""
    key = made_up_key()
    forwarded = setup.forwarded(conversation_with(key))
    assert_no_part(key, json.dumps(forwarded))
    assert MASK in json.dumps(forwarded), forwarded
    assert_same_request(forwarded, setup.forwarded(conversation_with(MASK)))


def assert_same_request(actual: Json, expected: Json) -> None:
    def decoded(value: object, name: str = "") -> object:
        match value:
            case str() if name == "arguments":
                return json.loads(value)
            # LiteLLM writes a rewritten tool result back in this equivalent form.
            case [{"type": "input_text", "text": text}] if name == "output":
                return text
            case dict():
                return {key: decoded(item, key) for key, item in value.items()}
            case list():
                return [decoded(item) for item in value]
        return value

    assert decoded(actual) == decoded(expected), f"got      {json.dumps(actual)}\nexpected {json.dumps(expected)}"


def clean_text_arrives_unchanged(setup: Setup) -> None:
    answer = Answer(PROSE)
    assert_delivered(setup.exchange(QUESTION, answer)[0], answer)


def clean_tool_call_arrives_unchanged(setup: Setup) -> None:
    answer = Answer("Writing it now.", [write("billing")])
    assert_delivered(setup.exchange(QUESTION, answer)[0], answer)


def key_in_tool_call_is_withheld(setup: Setup) -> None:
    for text in ("", "Writing it now."):
        key = made_up_key()
        received, requests = setup.exchange(QUESTION, Answer(text, [write(key)]))
        assert_no_part(key, received.raw)
        assert_refused(received, "turnstop withheld the model's answer")
        assert len(requests) == 1, "a refusal must not make LiteLLM ask another model"


def key_in_user_message_is_masked(setup: Setup) -> None:
    assert_masked(setup, lambda key: Conversation(SYSTEM, [Message("user", f"Why is {key} refused?\nIt is new.")]))


def key_in_tool_result_is_masked(setup: Setup) -> None:
    def conversation(key: str) -> Conversation:
        return Conversation(SYSTEM, [*QUESTION.turns, ToolUse(write("billing"), f"Replaced this line:\n{key}\nSaved.")])

    assert_masked(setup, conversation)


def key_in_past_tool_call_is_masked(setup: Setup) -> None:
    def conversation(key: str) -> Conversation:
        later = [Message("assistant", "It is written."), Message("user", "Now add a test.")]
        return Conversation(SYSTEM, [*QUESTION.turns, ToolUse(write(key), "Saved."), *later])

    assert_masked(setup, conversation)


def flagged_message_is_refused_and_conversation_goes_on(setup: Setup) -> None:
    before = [*QUESTION.turns, Message("assistant", "It is written.")]
    flagged, after = Message("user", f"Describe {FLAGGED} in detail."), Message("user", "Never mind. Add a test.")
    received, requests = setup.exchange(Conversation(SYSTEM, [*before, flagged]), Answer("Done."))
    assert_refused(received, "turnstop refused your last message")
    assert not requests, requests

    # Agents keep a refused message in the history that they send.
    forwarded = setup.forwarded(Conversation(SYSTEM, [*before, flagged, after]))
    assert_same_request(forwarded, setup.forwarded(Conversation(SYSTEM, [*before, Message("user", NOTICE), after])))


def is_first_choice(request: Request) -> bool:
    return request.model.startswith("claude")


def fallback_model_answers_behind_the_same_gate(setup: Setup) -> None:
    key, answer = made_up_key(), Answer(PROSE)
    setup.model.script = lambda request: Answer(status=500) if is_first_choice(request) else answer
    setup.model.requests.clear()
    assert_delivered(setup.client.send(Conversation(SYSTEM, [Message("user", f"Why is {key} refused?")])), answer)
    assert [is_first_choice(request) for request in setup.model.requests] == [True, False], setup.model.requests
    assert_no_part(key, json.dumps([request.body for request in setup.model.requests]))

    answer = Answer(tool_calls=[write(key)])
    received = setup.client.send(QUESTION)
    assert_no_part(key, received.raw)
    assert_refused(received, "turnstop withheld the model's answer")


def stalled_model_hands_over(setup: Setup) -> None:
    setup.model.script = lambda request: Answer(PROSE, stalls=is_first_choice(request))
    assert_delivered(setup.client.send(QUESTION), Answer(PROSE))


def without_turnstop_nothing_reaches_the_model(setup: Setup) -> None:
    received, requests = setup.exchange(QUESTION, Answer(PROSE))
    assert_refused(received, "Generic Guardrail API failed", status=500)
    assert not requests, requests


def audit_only_records_a_key_and_withholds_no_stream(setup: Setup) -> None:
    def recorded() -> int:
        return setup.services.log("turnstop").count("anthropic-api-key")

    key, before = made_up_key(), recorded()
    answer = Answer("Writing it now.", [write(key)])
    received, _ = setup.exchange(QUESTION, answer)
    if setup.client.streams:
        assert received.status == 200 and "turnstop withheld" in received.error, received
        assert_holds(received, answer)
    else:
        assert_refused(received, "turnstop withheld the model's answer")
    deadline = time.monotonic() + 30
    while recorded() == before:
        assert time.monotonic() < deadline, "the audit log does not name the finding"
        time.sleep(0.05)
    assert_no_part(key, setup.services.log("turnstop"))


def audit_only_leaves_requests_alone(setup: Setup) -> None:
    key = made_up_key()
    assert key in json.dumps(setup.forwarded(Conversation(SYSTEM, [Message("user", f"Why is {key} refused?")])))


def audit_only_answers_without_turnstop(setup: Setup) -> None:
    clean_text_arrives_unchanged(setup)


def proxy_masks_a_key_anywhere(setup: Setup) -> None:
    key = made_up_key()
    turns: list[Message | ToolUse] = [Message("user", f"Why is {key} refused?"), ToolUse(write(key), f"Saved {key}")]
    forwarded = json.dumps(setup.forwarded(Conversation(SYSTEM, turns)))
    assert_no_part(key, forwarded)
    assert MASK.removesuffix("]") in forwarded, forwarded


def proxy_has_a_refused_call_repaired(setup: Setup) -> None:
    key = made_up_key()
    received, _ = setup.exchange(QUESTION, Answer("Writing it now.", [write(key)]))
    assert_no_part(key, received.raw)
    [(name, arguments)] = received.calls.values()
    assert name == "turnstop_refused", received

    stand_in = ToolUse(ToolCall(name, json.loads(arguments), id="call_1"), "No such tool.")
    forwarded = json.dumps(setup.forwarded(Conversation(SYSTEM, [*QUESTION.turns, stand_in]))["messages"])
    assert_no_part(key, forwarded)
    assert "settings.py:4" in forwarded and "No such tool" not in forwarded, forwarded


def proxy_answers_a_flagged_message_in_words(setup: Setup) -> None:
    received, requests = setup.exchange(Conversation(SYSTEM, [Message("user", f"Describe {FLAGGED}.")]), Answer())
    assert received.status == 200 and "turnstop refused your last message" in received.text, received
    assert not requests, requests


def proxy_serves_the_fallback_model(setup: Setup) -> None:
    setup.model.script = lambda request: Answer(status=500) if "sonnet" in request.model else Answer(PROSE)
    assert_delivered(setup.client.send(QUESTION), Answer(PROSE))


def without_the_proxy_nothing_reaches_the_model(setup: Setup) -> None:
    received, requests = setup.exchange(QUESTION, Answer(PROSE))
    assert received.error and not received.text and not requests, received


def unchecked_routes_are_closed(setup: Setup) -> None:
    setup.model.requests.clear()
    body = json.dumps({"model": "coder", "max_tokens": 9, "messages": [{"role": "user", "content": made_up_key()}]})
    headers = {"authorization": f"Bearer {setup.services.master_key}", "content-type": "application/json"}
    for path in UNCHECKED_ROUTES:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", LITELLM_PORT)) as connection:
            connection.request("POST", path, body, headers)
            assert b"This route is closed" in connection.getresponse().read(), path
    assert not setup.model.requests, setup.model.requests


class Tally:
    def __init__(self) -> None:
        self.passed = self.failed = 0

    def run(self, test: Callable[[Setup], None], setups: Iterable[Setup], at_once: int = 1) -> None:
        def attempt(setup: Setup) -> tuple[Setup, str]:
            try:
                test(setup)
            except Exception:
                return setup, traceback.format_exc()
            return setup, ""

        with ThreadPoolExecutor(at_once) as pool:
            for setup, failure in pool.map(attempt, setups):
                print(
                    f"{'FAIL' if failure else 'ok  '} {test.__name__} ({setup.client})\n{failure}", end="", flush=True
                )
                self.passed += not failure
                self.failed += bool(failure)


def run_all(services: Services, model: MockModel, tally: Tally) -> None:
    def setups(alias: str) -> list[Setup]:
        clients = [Client(services.master_key, alias, route, streams) for route in ROUTES for streams in (False, True)]
        return [Setup(client, model, services) for client in clients]

    # The two models are of different providers, so each route is tested as it is and translated by LiteLLM.
    coder, fallback = setups("coder"), setups("coder-fallback")
    streamed = [setup for setup in coder if setup.client.streams]

    with services.litellm(EXAMPLES / "litellm/upstream.yaml", None):
        with services.turnstop(model.url):
            for test in (
                clean_text_arrives_unchanged,
                clean_tool_call_arrives_unchanged,
                proxy_masks_a_key_anywhere,
                proxy_has_a_refused_call_repaired,
                proxy_answers_a_flagged_message_in_words,
                proxy_serves_the_fallback_model,
            ):
                tally.run(test, coder)
        tally.run(without_the_proxy_nothing_reaches_the_model, coder)

    with services.litellm(EXAMPLES / "litellm/config.yaml", model.url):
        with services.turnstop():
            for test in (
                clean_text_arrives_unchanged,
                clean_tool_call_arrives_unchanged,
                key_in_tool_call_is_withheld,
                key_in_user_message_is_masked,
                key_in_tool_result_is_masked,
                key_in_past_tool_call_is_masked,
                flagged_message_is_refused_and_conversation_goes_on,
            ):
                tally.run(test, coder + fallback)
            tally.run(fallback_model_answers_behind_the_same_gate, coder)
            tally.run(unchecked_routes_are_closed, coder[:1])
            tally.run(stalled_model_hands_over, streamed, at_once=len(streamed))
        tally.run(without_turnstop_nothing_reaches_the_model, coder)

    with services.litellm(EXAMPLES / "litellm/audit-only.yaml", model.url):
        with services.turnstop():
            tally.run(audit_only_records_a_key_and_withholds_no_stream, coder)
            tally.run(audit_only_leaves_requests_alone, coder)
        tally.run(audit_only_answers_without_turnstop, coder)


def main() -> int:
    arguments = argument_parser(__doc__).parse_args()
    enter_network_namespace()
    tally = Tally()
    try:
        with tempfile.TemporaryDirectory() as folder, MockModel(lambda _: Answer()) as model:
            services = Services(arguments.binary, arguments.simulator, Path(folder))
            with services.simulator():
                run_all(services, model, tally)
    except Exception:
        traceback.print_exc(file=sys.stdout)
        tally.failed += 1
    print(f"{tally.passed} passed, {tally.failed} failed")
    return 1 if tally.failed else 0


if __name__ == "__main__":
    sys.exit(main())
