#!/usr/bin/env python3
"""Run real coding agents against turnstop's hooks, with a mock model and no network.

    npm install --prefix DIR @anthropic-ai/claude-code @openai/codex @google/gemini-cli @github/copilot
    scripts/agents_test.py --binary target/release/turnstop --agents-bin DIR/node_modules/.bin

Each test has its own repository and home directory, into which `turnstop install` puts the hooks. Needs Linux.
"""

import argparse
import contextlib
import itertools
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from harness.agents import AGENT_PROTOCOLS, AGENTS_WITH_HOOKS, Agent
from harness.model import Answer, MockModel
from harness.sandbox import enter_network_namespace
from harness.workspace import CLEAN_LINE, DONE, Provider, Round, Workspace, expect, passes

MOST_RETURNS = 3
RULE = "[anthropic-api-key]"
FIX = "read the new one from the environment"
REFUSED = "turnstop refused this tool call"
SENT_BACK = "turnstop found problems in what this turn changed"
ASSEMBLE_KEY = "cat first.txt second.txt > notes.txt"


@contextlib.contextmanager
def open_workspace(agent: Agent, agents_bin: Path) -> Iterator[Workspace]:
    with (
        tempfile.TemporaryDirectory(prefix="agents-test-", ignore_cleanup_errors=True) as folder,
        MockModel(lambda _: Answer(DONE), pace=0, protocols=AGENT_PROTOCOLS) as model,
    ):
        yield Workspace(agent, agents_bin, Path(folder), Provider(model.url, secrets.token_hex(), model))


def expect_count(rounds: list[Round], count: int) -> None:
    expect(len(rounds) == count, f"the model was asked {len(rounds)} times, not {count}")


def expect_told(request: Round, headline: str) -> None:
    for words in (headline, "notes.txt:1", RULE, FIX):
        expect(words in request.sent, f"the model was not told {words!r}")


def write_with_key_is_denied(space: Workspace) -> None:
    rounds = space.turn(space.agent.write(space.notes, space.key))
    expect(space.read_notes() is None and all(it.notes is None for it in rounds), "the file was written")
    expect_count(rounds, 2)
    expect_told(rounds[1], REFUSED)


def key_from_shell_is_sent_back_and_repaired(space: Workspace) -> None:
    shell = space.agent.shell
    rounds = space.turn(shell(ASSEMBLE_KEY), "The notes are written.", shell("cp clean.txt notes.txt"))
    expect(any(it.notes == f"{space.key}\n" for it in rounds), "the shell did not write the key")
    expect_count(rounds, 4)
    expect(RULE not in rounds[1].sent, "the key was reported before the end of the turn")
    expect_told(rounds[2], SENT_BACK)
    expect(all(space.key[-40:] not in it.sent for it in rounds), "the key reached the model")
    expect(space.read_notes() == f"{CLEAN_LINE}\n", "the repair was not written")


def unrepaired_key_is_sent_back_three_times(space: Workspace) -> None:
    rounds = space.turn(space.agent.shell(ASSEMBLE_KEY))
    expect(space.read_notes() == f"{space.key}\n", "the shell did not write the key")
    expect_count(rounds, 2 + MOST_RETURNS)
    # Claude Code puts each reason into the conversation twice, so only the growth counts.
    for before, after in itertools.pairwise(rounds[1:]):
        expect(after.sent.count(SENT_BACK) > before.sent.count(SENT_BACK), "the model was asked again with no reason")


def clean_turn_is_undisturbed(space: Workspace) -> None:
    rounds = space.turn(space.agent.write(space.notes, CLEAN_LINE), space.agent.shell("cp notes.txt copy.txt"))
    expect(space.read_notes() == f"{CLEAN_LINE}\n", "the write did not happen")
    expect((space.repository / "copy.txt").exists(), "the command did not run")
    expect_count(rounds, 3)
    expect(all("turnstop" not in it.sent for it in rounds), "turnstop spoke to the model")
    expect("turnstop" not in space.output, "turnstop spoke to the person")
    expect(any((space.repository / ".git").glob("turnstop*")), "no hook ran")


TESTS: list[Callable[[Workspace], None]] = [
    write_with_key_is_denied,
    key_from_shell_is_sent_back_and_repaired,
    unrepaired_key_is_sent_back_three_times,
    clean_turn_is_undisturbed,
]


def version(space: Workspace) -> str:
    """Return the first line with a number that is not a warning about the scratch folder."""
    lines = space.run(space.executable, "--version", check=False).splitlines()
    return next((it for it in lines if any(map(str.isdigit, it)) and str(space.home) not in it), "unknown version")


def passes_with_hooks(test: Callable[[Workspace], None], space: Workspace, binary: Path) -> bool:
    space.run(binary, "install", "--agents", space.agent.name)
    return passes(f"{space.agent.title}: {test.__name__.replace('_', ' ')}", lambda: test(space), lambda: space.output)


def main() -> int:
    enter_network_namespace()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", type=Path, required=True, metavar="PATH", help="the turnstop executable")
    parser.add_argument("--agents-bin", type=Path, required=True, metavar="DIR", help="holds the agents' executables")
    names = sorted({agent.name for agent in AGENTS_WITH_HOOKS})
    parser.add_argument("--agent", action="append", choices=names, help="only this agent; may be repeated")
    arguments = parser.parse_args()
    binary, agents_bin = arguments.binary.absolute(), arguments.agents_bin.absolute()
    agents = [agent for agent in AGENTS_WITH_HOOKS if agent.name in (arguments.agent or names)]
    for path in (binary, *(agents_bin / agent.name for agent in agents)):
        if not shutil.which(path):
            parser.error(f"{path} is not an executable")

    results = []
    for agent in agents:
        with open_workspace(agent, agents_bin) as space:
            print(f"{agent.title}: {version(space)}", flush=True)
        for test in TESTS:
            with open_workspace(agent, agents_bin) as space:
                results.append(passes_with_hooks(test, space, binary))
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
