"""How each coding agent runs headless against a mock model, and how that model calls the agent's tools."""

import json
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path

from .model import PROTOCOLS, Answer, Event, Json, Protocol, Request, ToolCall


def generate_content(request: Request, answer: Answer) -> Json:
    parts: list[Json] = [{"text": answer.text}] if answer.text else []
    parts += [{"functionCall": {"id": it.id, "name": it.name, "args": it.arguments}} for it in answer.tool_calls]
    return {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 10, "totalTokenCount": 20},
    }


def stream_generate_content(request: Request, answer: Answer) -> Iterator[Event]:
    yield None, generate_content(request, answer)


AGENT_PROTOCOLS: Mapping[str, Protocol] = {
    **PROTOCOLS,
    ":generateContent": generate_content,
    ":streamGenerateContent": stream_generate_content,
}


class Agent(ABC):
    name: str
    """Both the executable's name and turnstop's."""

    @abstractmethod
    def configure(self, home: Path, model_url: str) -> dict[str, str]:
        """Write the agent's settings into `home`, and return the environment variables that it needs."""

    @abstractmethod
    def arguments(self, prompt: str) -> list[str]:
        """Run one turn, in which writing files and the commands `cat` and `cp` need no approval."""

    @abstractmethod
    def write(self, path: Path, line: str) -> ToolCall:
        """Create a file of one line with the agent's own tool."""

    @abstractmethod
    def shell(self, command: str) -> ToolCall: ...


class Claude(Agent):
    name = "claude"

    def configure(self, home: Path, model_url: str) -> dict[str, str]:
        return {
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": secrets.token_hex(),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def arguments(self, prompt: str) -> list[str]:
        return ["-p", prompt, "--permission-mode", "acceptEdits", "--allowedTools", "Bash(cat *)", "Bash(cp *)"]

    def write(self, path: Path, line: str) -> ToolCall:
        return ToolCall("Write", {"file_path": str(path), "content": f"{line}\n"})

    def shell(self, command: str) -> ToolCall:
        return ToolCall("Bash", {"command": command})


class Codex(Agent):
    name = "codex"

    def configure(self, home: Path, model_url: str) -> dict[str, str]:
        settings = [
            'model = "gpt-5.5"',
            'model_provider = "mock"',
            "check_for_update_on_startup = false",
            "[analytics]",
            "enabled = false",
            "[features]",
            "plugins = false",
            "[model_providers.mock]",
            'name = "mock"',
            f'base_url = "{model_url}/v1"',
            'wire_api = "responses"',
            'env_key = "MOCK_API_KEY"',
        ]
        _write(home / ".codex/config.toml", "\n".join(settings))
        return {"MOCK_API_KEY": secrets.token_hex()}

    def arguments(self, prompt: str) -> list[str]:
        # A person trusts hooks in the terminal interface. This flag is Codex's stand-in for automation.
        return ["exec", "--sandbox", "workspace-write", "--dangerously-bypass-hook-trust", prompt]

    def write(self, path: Path, line: str) -> ToolCall:
        return ToolCall("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\n")

    def shell(self, command: str) -> ToolCall:
        return ToolCall("exec_command", {"cmd": command})


class Gemini(Agent):
    name = "gemini"

    def configure(self, home: Path, model_url: str) -> dict[str, str]:
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "telemetry": {"enabled": False},
        }
        _write(home / ".gemini/settings.json", json.dumps(settings, indent=2))
        return {
            "GOOGLE_GEMINI_BASE_URL": model_url,
            "GEMINI_API_KEY": secrets.token_hex(),
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def arguments(self, prompt: str) -> list[str]:
        return ["--model", "gemini-2.5-pro", "--approval-mode", "yolo", "--prompt", prompt]

    def write(self, path: Path, line: str) -> ToolCall:
        return ToolCall("write_file", {"file_path": str(path), "content": f"{line}\n"})

    def shell(self, command: str) -> ToolCall:
        return ToolCall("run_shell_command", {"command": command})


class Copilot(Agent):
    name = "copilot"

    def configure(self, home: Path, model_url: str) -> dict[str, str]:
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{model_url}/v1",
            "COPILOT_PROVIDER_API_KEY": secrets.token_hex(),
            "COPILOT_MODEL": "gpt-4.1",
            "COPILOT_AUTO_UPDATE": "false",
        }

    def arguments(self, prompt: str) -> list[str]:
        return ["-p", prompt, "--allow-tool", "write", "shell(cat)", "shell(cp)"]

    def write(self, path: Path, line: str) -> ToolCall:
        return ToolCall("create", {"path": str(path), "file_text": f"{line}\n"})

    def shell(self, command: str) -> ToolCall:
        return ToolCall("bash", {"command": command, "description": "Run a command"})


AGENTS: Mapping[str, Agent] = {agent.name: agent for agent in (Claude(), Codex(), Gemini(), Copilot())}


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")
