//! Agents put files and instructions of their own into a person's message. As a prompt, they would look like an attack.

use http::HeaderMap;

/// How an agent's own text opens and closes.
struct Wrapper {
    opening: &'static str,
    closing: &'static str,
}

const REMINDER: Wrapper = Wrapper { opening: "<system-reminder>", closing: "</system-reminder>" };
const CODEX_WRAPPERS: [Wrapper; 2] = [
    Wrapper { opening: "# AGENTS.md instructions", closing: "</INSTRUCTIONS>" },
    Wrapper { opening: "<environment_context>", closing: "</environment_context>" },
];

/// What has sent a request, as far as that matters to its reading.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Client {
    ClaudeCode,
    Codex,
    #[default]
    Other,
}

impl Client {
    pub fn of(headers: &HeaderMap) -> Self {
        if headers.contains_key("x-claude-code-session-id") {
            Self::ClaudeCode
        } else if headers.contains_key("x-codex-window-id") {
            Self::Codex
        } else {
            Self::Other
        }
    }

    /// A gateway drops the header that names Claude Code, but keeps its system prompt, which explains its tag.
    pub(super) fn or_by_instructions<'a>(self, mut instructions: impl Iterator<Item = &'a str>) -> Self {
        let is_claude_code = self == Self::Other && instructions.any(|text| text.contains(REMINDER.opening));
        if is_claude_code { Self::ClaudeCode } else { self }
    }

    pub(super) fn has_added(self, text: &str) -> bool {
        match self {
            Self::ClaudeCode => REMINDER.holds_all_of(text),
            Self::Codex => CODEX_WRAPPERS.iter().any(|wrapper| wrapper.holds_all_of(text)),
            Self::Other => false,
        }
    }
}

impl Wrapper {
    fn holds_all_of(&self, text: &str) -> bool {
        let ends_once = || text.split_once(self.closing).is_some_and(|(_, rest)| rest.trim().is_empty());
        text.trim_start().starts_with(self.opening) && ends_once()
    }
}
