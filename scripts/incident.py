#!/usr/bin/env python3
"""Has 150 developers stream through the proxy at once with the real boto3, and counts throttles and text units.

The client's code is what it would be for an inline guardrail. The simulator has Bedrock's latency and 200 units a
second. Run it with the Python of an environment that has examples/litellm/requirements.txt. It needs Linux and
`unshare`, and takes about four minutes.
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness.bedrock import BEDROCK_PROTOCOLS
from harness.boto import GUARDRAIL, bedrock_client
from harness.conversations import CHARACTERS_PER_DELTA, DEVELOPERS, SECONDS_PER_DELTA, Session, Writer
from harness.model import Answer, Json, MockModel, Request
from harness.sandbox import enter_network_namespace
from harness.services import Services, argument_parser, simulator_totals

SECONDS_BETWEEN_STARTS = 0.03


def count_failed_streams(client: Any, session: Session, delay: float) -> int:
    time.sleep(delay)
    messages: list[Json] = []
    failed = 0
    for prompt, answer in session.turns:
        messages.append({"role": "user", "content": [{"text": prompt}]})
        request = {"system": [{"text": session.system}], "messages": messages, "guardrailConfig": GUARDRAIL}
        try:
            events = client.converse_stream(modelId="any", **request)["stream"]
            deltas = [event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event]
            failed += "".join(delta["text"] for delta in deltas) != answer
        except Exception as error:
            print(f"a stream failed: {error}")
            failed += 1
        messages.append({"role": "assistant", "content": [{"text": answer}]})
    return failed


def distinct_characters(sessions: list[Session]) -> int:
    """Count each line once for each conversation, since two developers write the same one only by chance."""
    system_lines = {line for session in sessions for line in session.system.splitlines(keepends=True)}
    count = sum(map(len, system_lines))
    for session in sessions:
        lines = {line for turn in session.turns for text in turn for line in text.splitlines(keepends=True)}
        count += sum(map(len, lines))
    return count


def measure(title: str, sessions: list[Session], services: Services) -> None:
    answers = {prompt: answer for session in sessions for prompt, answer in session.turns}

    def script(request: Request) -> Answer:
        return Answer(answers[request.history[-1]["content"][0]["text"]], chunk_size=CHARACTERS_PER_DELTA)

    model = MockModel(script, pace=SECONDS_PER_DELTA, protocols=BEDROCK_PROTOCOLS)
    with model, services.simulator(), services.turnstop(model.url), ThreadPoolExecutor(len(sessions)) as pool:
        client = bedrock_client(services.caller_key, connections=len(sessions))
        runs = [
            pool.submit(count_failed_streams, client, session, number * SECONDS_BETWEEN_STARTS)
            for number, session in enumerate(sessions)
        ]
        failed = sum(run.result() for run in runs)
        totals = simulator_totals()

    distinct = distinct_characters(sessions)
    print(f"{title}: {failed} of {len(answers)} streams failed; {totals['throttled']} of {totals['calls']} throttled")
    print(f"  {totals['units']} units for {distinct} distinct characters: {totals['units'] * 1000 / distinct:.2f}")


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    enter_network_namespace()
    with tempfile.TemporaryDirectory() as folder:
        services = Services(arguments.binary, arguments.simulator, Path(folder), is_realistic=True)
        measure("Revising a file", Writer().sessions(rewrites=True, users=DEVELOPERS), services)
        measure("Prose in long paragraphs", Writer().explanations(DEVELOPERS), services)


if __name__ == "__main__":
    main()
