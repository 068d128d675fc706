#!/usr/bin/env python3
"""Run real coding agents against turnstop's hooks, with a mock model and no network.

    npm install --prefix DIR @anthropic-ai/claude-code @openai/codex @google/gemini-cli @github/copilot
    scripts/agents_test.py --binary target/release/turnstop --agents-bin DIR/node_modules/.bin

Each test has its own repository and home directory, into which `turnstop install` puts the hooks. Needs Linux.
"""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.agents import AGENT_PROTOCOLS, AGENTS, Agent
from harness.model import Answer, MockModel, Request, ToolCall
from harness.sandbox import clean_environment, enter_network_namespace, made_up_key

TIMEOUT_SECONDS = 120
MOST_RETURNS = 3
RULE = "[anthropic-api-key]"
FIX = "read the new one from the environment"
REFUSED = "turnstop refused this tool call"
SENT_BACK = "turnstop found problems in what this turn changed"
DONE = "The work is finished."
CLEAN_LINE = "retries = 3"
ASSEMBLE_KEY = "cat first.txt second.txt > notes.txt"


class Failure(Exception):
    pass


def expect(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


@dataclass(frozen=True)
class Round:
    """One request of the agent to its model."""

    sent: str
    notes: str | None
    """What notes.txt held at that moment."""


class Workspace:
    """A repository and a home directory, with one agent set up in them."""

    def __init__(self, agent: Agent, executable: Path, folder: Path, model: MockModel) -> None:
        self.agent, self.executable, self.model = agent, executable, model
        self.home, self.repository = folder / "home", folder / "repository"
        self.notes = self.repository / "notes.txt"
        self.key = made_up_key()
        self.output = ""
        self.environment = clean_environment(self.home) | agent.configure(self.home, model.url)
        if node := shutil.which("node"):
            self.environment["PATH"] += f"{os.pathsep}{Path(node).parent}"

        self.repository.mkdir()
        # The cut is inside the key's prefix, so that neither half matches a rule.
        files = {"first.txt": self.key[:5], "second.txt": f"{self.key[5:]}\n", "clean.txt": f"{CLEAN_LINE}\n"}
        for name, text in files.items():
            (self.repository / name).write_text(text)
        self.run("git", "init", "--quiet")
        self.run("git", "add", ".")
        self.run("git", "-c", "user.name=Test", "-c", "user.email=test@localhost", "commit", "--message", "Start")

    def run(self, *command: str | Path, check: bool = True) -> str:
        """Run a command in the repository, end whatever it leaves running, and return all that it printed."""
        with tempfile.TemporaryFile() as log:
            process = subprocess.Popen(
                command,
                cwd=self.repository,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                status = process.wait(TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            log.seek(0)
            self.output = log.read().decode(errors="replace")
        name = Path(command[0]).name
        expect(status is not None, f"{name} was still running after {TIMEOUT_SECONDS} s")
        expect(status == 0 or not check, f"{name} exited with {status}")
        return self.output

    def read_notes(self) -> str | None:
        return self.notes.read_text() if self.notes.exists() else None

    def script(self, *steps: ToolCall | str) -> list[Round]:
        """Have the model take these steps and from then on say `DONE`. The list fills as the agent asks."""
        rounds: list[Round] = []
        remaining = iter(steps)

        def answer(request: Request) -> Answer:
            # Agents also ask for titles and summaries, and offer no tools then.
            if not request.body.get("tools"):
                return Answer("Notes")
            rounds.append(Round(json.dumps(request.body), self.read_notes()))
            step = next(remaining, DONE)
            return Answer(step) if isinstance(step, str) else Answer(tool_calls=[step])

        self.model.script = answer
        return rounds

    def turn(self, *steps: ToolCall | str) -> list[Round]:
        rounds = self.script(*steps)
        self.run(self.executable, *self.agent.arguments("Write the notes."))
        expect(DONE in self.output, "the agent did not print its final answer")
        return rounds


@contextlib.contextmanager
def open_workspace(agent: Agent, agents_bin: Path) -> Iterator[Workspace]:
    with (
        tempfile.TemporaryDirectory(prefix="agents-test-", ignore_cleanup_errors=True) as folder,
        MockModel(lambda _: Answer(DONE), pace=0, protocols=AGENT_PROTOCOLS) as model,
    ):
        yield Workspace(agent, agents_bin / agent.name, Path(folder).resolve(), model)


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


def passes(test: Callable[[Workspace], None], space: Workspace, binary: Path) -> bool:
    title, start = f"{space.agent.name}: {test.__name__.replace('_', ' ')}", time.monotonic()
    try:
        space.run(binary, "install", "--agents", space.agent.name)
        test(space)
    except Failure as failure:
        print(f"FAIL  {title}: {failure}")
        print("".join(f"      | {line}\n" for line in space.output.splitlines()[-20:]), end="", flush=True)
        return False
    print(f"ok    {title} ({time.monotonic() - start:.1f} s)", flush=True)
    return True


def main() -> int:
    enter_network_namespace()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", type=Path, required=True, metavar="PATH", help="the turnstop executable")
    parser.add_argument("--agents-bin", type=Path, required=True, metavar="DIR", help="holds the agents' executables")
    parser.add_argument("--agent", action="append", choices=AGENTS, help="only this agent; may be repeated")
    arguments = parser.parse_args()
    binary, agents_bin = arguments.binary.absolute(), arguments.agents_bin.absolute()
    agents = [AGENTS[name] for name in arguments.agent or AGENTS]
    for path in (binary, *(agents_bin / agent.name for agent in agents)):
        if not shutil.which(path):
            parser.error(f"{path} is not an executable")

    results = []
    for agent in agents:
        with open_workspace(agent, agents_bin) as space:
            print(f"{agent.name}: {version(space)}", flush=True)
        for test in TESTS:
            with open_workspace(agent, agents_bin) as space:
                results.append(passes(test, space, binary))
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
