//! Puts turnstop into agents' settings and git's hooks, and takes it out again, leaving all else as it was.
//!
//! Nothing here writes. It plans an [`Edit`] for each file, which can be shown before it is applied.

mod agents;
mod edit;
mod git_hooks;
mod proxied;
mod switches;

pub use agents::{Place, commands_in, is_in_use, managed_settings, plan_agent};
pub use edit::Edit;
pub use git_hooks::{GitHook, block_in, plan_git_hook};
pub use proxied::is_proxied;
pub use switches::ensure_switched_on;

/// Why a file is left as it is.
#[derive(Debug, thiserror::Error)]
#[error("{path} is left as it is: {cause}")]
pub struct Untouched {
    path: String,
    cause: String,
}

impl Untouched {
    fn new(path: &std::path::Path, cause: impl ToString) -> Self {
        Self { path: path.display().to_string(), cause: cause.to_string() }
    }
}

/// A path as one word of a shell command.
pub fn shell_word(path: &std::path::Path) -> String {
    let path = path.display().to_string();
    let path = if cfg!(windows) { path.replace('\\', "/") } else { path };
    let is_plain = path.chars().all(|c| c.is_alphanumeric() || "/._-:".contains(c));
    if is_plain { path } else { format!("'{}'", path.replace('\'', r"'\''")) }
}
