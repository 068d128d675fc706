//! What `scripts/benchmark` has fetched, and commands that run cut off from the network.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::Sandbox;

pub fn fetched(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("TURNSTOP_BENCH").expect("run scripts/benchmark, which fetches the inputs")).join(name)
}

/// A program of the peers' Python environment.
pub fn offline(sandbox: &Sandbox, program: &str) -> Command {
    let mut command = sandbox.command("unshare");
    command.args(["--map-root-user", "--net"]).arg(fetched("peers/bin").join(program));
    command
}

/// The paths and texts of the files under a folder, in a fixed order.
pub fn files(folder: &Path) -> Vec<(String, String)> {
    let walk = ignore::WalkBuilder::new(folder).standard_filters(false).sort_by_file_name(Ord::cmp).build();
    let read = |path: PathBuf| Some((path.to_str()?.to_owned(), fs::read_to_string(&path).ok()?));
    walk.filter_map(|entry| read(entry.unwrap().into_path())).collect()
}

/// Real Python that no rule was tuned to: LiteLLM's source, as one text.
pub struct Untuned(String);

impl Untuned {
    pub fn load() -> Self {
        let files = files(&fetched("untuned")).into_iter().filter(|(path, _)| path.ends_with(".py"));
        Self(files.map(|(_, text)| text).collect())
    }

    /// Another stretch for each `nth`, with a first line that no cache has seen.
    pub fn text(&self, bytes: usize, nth: usize) -> String {
        let from = self.0.floor_char_boundary(nth * 104_729 % (self.0.len() - bytes - 100_000));
        let rest = &self.0[from + self.0[from..].find("\n\n\n").unwrap_or(0)..];
        format!("# {}{}", fastrand::u32(..), &rest[..rest.floor_char_boundary(bytes - 12)])
    }
}
