"""Made-up conversations of developers with a model, the same on every run."""

import random
from collections.abc import Callable
from dataclasses import dataclass

USERS, TURNS = 10, 5
# A company at work, whose model writes 200 characters a second.
DEVELOPERS, CHARACTERS_PER_DELTA, SECONDS_PER_DELTA = 150, 20, 0.1
SYSTEM_CHARACTERS, MESSAGE_CHARACTERS, ANSWER_CHARACTERS = 28_000, 200, 5_000
# An answer is a fence of this many sections, so two neighbours are a fifth of it.
SECTIONS = 10
OPENING, CLOSING = "```python\n", "```\n"

NOUNS = ["invoice", "account", "ledger", "order", "refund", "report", "shipment", "customer", "payment", "schedule"]
TRAITS = ["pending", "archived", "monthly", "draft", "overdue", "regional", "imported", "verified", "partial", "open"]
VERBS = ["load", "merge", "validate", "render", "count", "publish", "sort", "filter", "export", "reconcile"]
HABITS = [
    "read the tests that cover it",
    "keep the public interface as it is",
    "say which files you changed",
    "prefer the helpers that exist",
    "run the formatter and the linter",
    "ask if the requirement is unclear",
    "leave unrelated code alone",
    "update the page that describes it",
]


@dataclass(frozen=True)
class Session:
    system: str
    turns: list[tuple[str, str]]
    """Each user message, with its answer."""


class Writer:
    """Makes up text, the same on every run."""

    def __init__(self) -> None:
        self._random = random.Random(0)

    def sessions(self, *, rewrites: bool, users: int = USERS) -> list[Session]:
        memories = [f"Your notes are in /home/developer{user:02}/notes.\n" for user in range(users)]
        before = self._lines(SYSTEM_CHARACTERS // 2, self._instruction)
        after = self._lines(SYSTEM_CHARACTERS - len(before + memories[0]), self._instruction)
        return [Session(before + memory + after, self._turns(rewrites)) for memory in memories]

    def explanations(self, users: int) -> list[Session]:
        """Return conversations in prose alone, with each paragraph on one line."""

        def turn() -> tuple[str, str]:
            paragraphs = [" ".join(self._sentence() for _ in range(self._random.randint(2, 8))) for _ in range(8)]
            return self._lines(MESSAGE_CHARACTERS, self._wish), "\n\n".join(paragraphs)

        return [Session(self._instruction(), [turn() for _ in range(TURNS)]) for _ in range(users)]

    def _turns(self, rewrites: bool) -> list[tuple[str, str]]:
        sections, turns = [""] * SECTIONS, []
        for turn in range(TURNS):
            start = self._random.randrange(SECTIONS - 1)
            for place in (start, start + 1) if rewrites and turn else range(SECTIONS):
                opening, closing = OPENING if place == 0 else "", CLOSING if place == SECTIONS - 1 else ""
                size = ANSWER_CHARACTERS // SECTIONS - len(opening + closing)
                sections[place] = opening + self._lines(size, self._function, filler=self._comment) + closing
            turns.append((self._lines(MESSAGE_CHARACTERS, self._wish), "".join(sections)))
        return turns

    @staticmethod
    def _lines(size: int, piece: Callable[[], str], filler: Callable[[], str] | None = None) -> str:
        """Return exactly `size` characters: whole pieces while they fit, and then filler that is cut short."""
        text = ""
        while len(longer := text + piece()) < size:
            text = longer
        while len(text) < size:
            text += (filler or piece)()
        return text[: size - 1] + "\n"

    def _task(self, separator: str = " ") -> str:
        return separator.join(self._random.choice(words) for words in (VERBS, TRAITS, NOUNS)) + "s"

    def _instruction(self) -> str:
        first, second = self._random.sample(HABITS, 2)
        return f"- When you change how we {self._task()}, {first}, and {second}.\n"

    def _wish(self) -> str:
        return f"Please {self._task()} before you {self._task()}, and {self._random.choice(HABITS)}. "

    def _sentence(self) -> str:
        return f"Callers {self._task()} and {self._task()} before they {self._task()}."

    def _comment(self) -> str:
        return f"# Callers {self._task()} before they {self._task()}.\n"

    def _function(self) -> str:
        noun, trait, limit = self._random.choice(NOUNS), self._random.choice(TRAITS), self._random.randrange(1000)
        return (
            f"def {self._task('_')}({noun}s, limit={limit}):\n"
            f"    {trait} = [it for it in {noun}s if it.is_{trait}]\n"
            f"    return {self._task('_')}({trait}[:limit])\n\n"
        )
