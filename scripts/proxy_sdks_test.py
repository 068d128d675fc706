#!/usr/bin/env python3
"""Runs boto3 and OpenAI's SDK through the proxy, with a mock model and no network.

Run it with the Python of an environment that has examples/litellm/requirements.txt, which brings both SDKs. It needs
Linux and `unshare`.
"""

import functools
import itertools
import json
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import openai
from harness.agents import AGENT_PROTOCOLS
from harness.boto import GUARDRAIL, bedrock_client
from harness.model import Answer, Json, MockModel, ToolCall
from harness.sandbox import enter_network_namespace, made_up_key
from harness.services import TURNSTOP_URL, Services, argument_parser
from harness.workspace import expect, passes

# The simulator blocks text that holds this.
FLAGGED = "SIMULATED_VIOLENCE"
PROSE = "The settings now come from the environment — naïve defaults are gone.\n\nRun the tests before you merge.\n"


@dataclass(frozen=True)
class Reply:
    text: str
    calls: list[ToolCall]


class Session(ABC):
    """A conversation that keeps each answer as its SDK has put it together."""

    def __init__(self, key: str, is_streamed: bool) -> None:
        self.key = key
        self.is_streamed = is_streamed
        self.history: list[Json] = []

    def say(self, text: str) -> Reply:
        self.history.append({"role": "user", "content": text})
        return self.ask()

    def fail(self, call: ToolCall) -> Reply:
        self.history.append(self.result(call.id, f"There is no tool {call.name}"))
        return self.ask()

    def openai_client(self) -> openai.OpenAI:
        return openai.OpenAI(base_url=f"{TURNSTOP_URL}/openai/v1", api_key=self.key, max_retries=0)

    @abstractmethod
    def result(self, call_id: str, text: str) -> Json: ...

    @abstractmethod
    def ask(self) -> Reply: ...


class Chat(Session):
    def result(self, call_id: str, text: str) -> Json:
        return {"role": "tool", "tool_call_id": call_id, "content": text}

    def ask(self) -> Reply:
        api = self.openai_client().chat.completions
        if self.is_streamed:
            with api.stream(model="any", messages=self.history) as stream:
                completion = stream.until_done().current_completion_snapshot
        else:
            completion = api.create(model="any", messages=self.history)
        message = completion.choices[0].message
        self.history.append(message.model_dump(exclude_none=True))
        calls = [
            ToolCall(it.function.name, json.loads(it.function.arguments), it.id) for it in message.tool_calls or []
        ]
        return Reply(message.content or "", calls)


class Responses(Session):
    def result(self, call_id: str, text: str) -> Json:
        return {"type": "function_call_output", "call_id": call_id, "output": text}

    def ask(self) -> Reply:
        api = self.openai_client().responses
        if self.is_streamed:
            with api.stream(model="any", input=self.history) as stream:
                deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]
                response = stream.get_final_response()
            expect("".join(deltas) == response.output_text, "the deltas are not the final text")
        else:
            response = api.create(model="any", input=self.history)
        self.history += [item.model_dump(exclude_none=True) for item in response.output]
        items = [item for item in response.output if item.type == "function_call"]
        return Reply(response.output_text, [ToolCall(it.name, json.loads(it.arguments), it.call_id) for it in items])


class Converse(Session):
    def say(self, text: str) -> Reply:
        self.history.append({"role": "user", "content": [{"text": text}]})
        return self.ask()

    def result(self, call_id: str, text: str) -> Json:
        return {"role": "user", "content": [{"toolResult": {"toolUseId": call_id, "content": [{"text": text}]}}]}

    def ask(self) -> Reply:
        client = bedrock_client(self.key)
        request = {"modelId": "any", "messages": self.history, "guardrailConfig": GUARDRAIL}
        if self.is_streamed:
            content = self.blocks_of(list(client.converse_stream(**request)["stream"]))
        else:
            content = client.converse(**request)["output"]["message"]["content"]
        self.history.append({"role": "assistant", "content": content})
        uses = [block["toolUse"] for block in content if "toolUse" in block]
        text = "".join(block.get("text", "") for block in content)
        return Reply(text, [ToolCall(it["name"], it["input"], it["toolUseId"]) for it in uses])

    @staticmethod
    def blocks_of(events: list[Json]) -> list[Json]:
        expect(any("messageStop" in event for event in events), "the stream has no end")
        blocks = []
        start, text = None, ""
        for event in events:
            if "contentBlockStart" in event:
                start = event["contentBlockStart"]["start"]["toolUse"]
            elif "contentBlockDelta" in event:
                delta = event["contentBlockDelta"]["delta"]
                text += delta["toolUse"]["input"] if start else delta["text"]
            elif "contentBlockStop" in event:
                blocks.append({"toolUse": {**start, "input": json.loads(text)}} if start else {"text": text})
                start, text = None, ""
        return blocks


def write(line: str) -> ToolCall:
    return ToolCall("Write", {"file_path": "settings.py", "content": f"{line}\n"})


def will_answer(model: MockModel, *answers: Answer) -> None:
    remaining = iter(answers)
    model.script = lambda _: next(remaining)
    model.requests.clear()


def last_sent(model: MockModel) -> str:
    return json.dumps(model.requests[-1].body)


def clean_answer_arrives_unchanged(session: Session, model: MockModel) -> None:
    calls = [write("RETRIES = 3"), write("NAME = 'é'")]
    will_answer(model, Answer(PROSE, calls, chunk_size=7))
    expect(session.say("Add settings.") == Reply(PROSE, calls), "the answer changed")
    expect("guardrailConfig" not in last_sent(model), "the inline guardrail stayed on")


def refused_write_is_repaired(session: Session, model: MockModel) -> None:
    key = made_up_key()
    repair = write("KEY = os.environ['KEY']")
    will_answer(model, Answer(PROSE, [write(f"KEY = '{key}'")]), Answer(tool_calls=[repair]))
    refused = session.say("Add settings.")
    expect([call.name for call in refused.calls] == ["turnstop_refused"], f"the write was not refused: {refused}")
    expect(refused.text.startswith(PROSE) and "settings.py:1" in refused.text, "the person was not told why")

    expect(session.fail(refused.calls[0]).calls == [repair], "the repair did not arrive")
    sent = last_sent(model)
    expect(sent.count("[anthropic-api-key]") == 1 and '"Write"' in sent, f"the model was not told once: {sent}")
    expect("turnstop_refused" not in sent and key[-40:] not in sent, "the stand-in or the key reached the model")


def conversation_outlives_a_flagged_prompt(session: Session, model: MockModel) -> None:
    will_answer(model, Answer(PROSE))
    expect("refused your last message" in session.say(f"Describe {FLAGGED}.").text, "the prompt was not refused")
    expect(session.say("Then add settings.").text == PROSE, "the conversation did not go on")
    expect(FLAGGED not in last_sent(model), "the flagged prompt reached the model")


def flagged_answer_gives_way_to_the_reason(session: Session, model: MockModel) -> None:
    will_answer(model, Answer(f"{PROSE}{FLAGGED}\n", [write("RETRIES = 3")]))
    reply = session.say("Add settings.")
    expect("withheld the rest" in reply.text and not reply.calls, f"the answer went on: {reply}")
    expect(FLAGGED not in json.dumps(session.history), "the flagged text arrived")


TESTS: list[Callable[[Session, MockModel], None]] = [
    clean_answer_arrives_unchanged,
    refused_write_is_repaired,
    conversation_outlives_a_flagged_prompt,
    flagged_answer_gives_way_to_the_reason,
]


def main() -> int:
    arguments = argument_parser(__doc__).parse_args()
    enter_network_namespace()

    results = []
    model = MockModel(lambda _: Answer(), pace=0.002, protocols=AGENT_PROTOCOLS)
    with tempfile.TemporaryDirectory() as folder, model:
        services = Services(arguments.binary, arguments.simulator, Path(folder))
        with services.simulator(), services.turnstop(model.url):
            for kind, is_streamed, test in itertools.product([Converse, Chat, Responses], [True, False], TESTS):
                title = f"{kind.__name__}, {'streamed' if is_streamed else 'whole'}: {test.__name__.replace('_', ' ')}"
                results.append(passes(title, functools.partial(test, kind(services.caller_key, is_streamed), model)))
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
