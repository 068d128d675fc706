"""The simulator, turnstop and LiteLLM as child processes. Their ports are fixed, so use them in a network namespace."""

import argparse
import contextlib
import json
import os
import secrets
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from .sandbox import clean_environment

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
SIMULATOR_PORT, TURNSTOP_PORT, LITELLM_PORT = 9000, 7411, 4000
SIMULATOR_URL = f"http://127.0.0.1:{SIMULATOR_PORT}"
TURNSTOP_URL = f"http://127.0.0.1:{TURNSTOP_PORT}"
LITELLM_URL = f"http://127.0.0.1:{LITELLM_PORT}"
# High enough that nothing is throttled or made to wait.
QUOTA = "100000"
START_SECONDS = 300


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--binary", type=Path, required=True, help="the turnstop binary")
    parser.add_argument("--simulator", type=Path, required=True, help="the binary of examples/simulator.rs")
    return parser


class Services:
    """Each service runs for the length of a `with` block, and logs to a file in `folder`."""

    def __init__(self, binary: Path, simulator: Path, folder: Path, *, is_realistic: bool = False) -> None:
        """A realistic simulator has Bedrock's latency and the quota of us-east-1. Any other makes nothing wait."""
        self._is_realistic = is_realistic
        self._binary, self._simulator, self._folder = binary.resolve(), simulator.resolve(), folder
        self._environment = clean_environment(folder / "home")
        self._process_ids: dict[str, int] = {}
        self.master_key = f"sk-{secrets.token_hex(24)}"
        add_key = [str(self._binary), "keys", "add", "litellm"]
        added = subprocess.run(add_key, env=self._environment, cwd=folder, capture_output=True, text=True, check=True)
        self.caller_key = added.stdout.strip()

    def simulator(self) -> AbstractContextManager[None]:
        command = [str(self._simulator), f"--port={SIMULATOR_PORT}"]
        if not self._is_realistic:
            command += ["--latency-ms=0", "--latency-ms-per-unit=0"]
            command += [f"--{option}={QUOTA}" for option in ("units-per-second", "burst", "requests-per-second")]
        return self._run("simulator", command, {}, f"{SIMULATOR_URL}/totals")

    def turnstop(self, model_url: str = SIMULATOR_URL) -> AbstractContextManager[None]:
        command = [str(self._binary), "serve", f"--listen=127.0.0.1:{TURNSTOP_PORT}"]
        variables = {"TURNSTOP_CONFIG": str(EXAMPLES / "simulator.toml")}
        if not self._is_realistic:
            for key in ("UNITS_PER_SECOND", "BURST", "REQUESTS_PER_SECOND"):
                variables[f"TURNSTOP_BUDGET_{key}"] = QUOTA
        for route in ("ANTHROPIC", "BEDROCK", "OPENAI"):
            variables[f"TURNSTOP_PROXY_{route}_ENDPOINT"] = model_url
        return self._run("turnstop", command, variables, f"{TURNSTOP_URL}/readyz")

    def litellm(self, config: Path, model_url: str | None) -> AbstractContextManager[None]:
        """Run the LiteLLM that is installed beside this Python, with the variables that the examples read.

        Without a `model_url` it gets no provider's address or key.
        """
        program = Path(sys.executable).with_name("litellm")
        command = [str(program), f"--config={config}", "--host=127.0.0.1", f"--port={LITELLM_PORT}"]
        variables = {
            "TURNSTOP_URL": TURNSTOP_URL,
            "TURNSTOP_PROXY_URL": f"{TURNSTOP_URL}/anthropic",
            "TURNSTOP_KEY": self.caller_key,
            "LITELLM_MASTER_KEY": self.master_key,
            "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        }
        if model_url is not None:
            variables |= {"ANTHROPIC_API_BASE": model_url, "ANTHROPIC_API_KEY": "made-up"}
            variables |= {"OPENAI_API_BASE": f"{model_url}/v1", "OPENAI_API_KEY": "made-up"}
        return self._run("litellm", command, variables, f"{LITELLM_URL}/health/liveliness")

    def log(self, name: str) -> str:
        """Return what a service has written since it last started."""
        return (self._folder / f"{name}.log").read_text(errors="replace")

    def processor_seconds(self, name: str) -> float:
        """Return the user and system time that a running service has had."""
        after_name = Path(f"/proc/{self._process_ids[name]}/stat").read_text().rpartition(")")[2]
        user_ticks, system_ticks = after_name.split()[11:13]
        return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")

    @contextlib.contextmanager
    def _run(self, name: str, command: list[str], variables: Mapping[str, str], probe: str) -> Iterator[None]:
        environment = {**self._environment, **variables}
        with (self._folder / f"{name}.log").open("wb") as log:
            process = subprocess.Popen(
                command, env=environment, cwd=self._folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._process_ids[name] = process.pid
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _answers(probe):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{name} did not start:\n{self.log(name)[-4000:]}")
                time.sleep(0.1)
            yield
        finally:
            process.kill()
            process.wait()


def simulator_totals() -> dict[str, int]:
    with _OPENER.open(f"{SIMULATOR_URL}/totals", timeout=60) as response:
        return dict(json.load(response))


def _answers(url: str) -> bool:
    try:
        _OPENER.open(url, timeout=5).close()
    except OSError:
        return False
    return True


# Proxy settings in this process's environment must not apply to loopback.
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
