//! Codex's `apply_patch` format.

use crate::checkpoint::Block;

pub const BEGIN: &str = "*** Begin Patch";

/// A block for each new file and for each hunk. A hunk's context and removed lines are its `previous`.
pub fn blocks(patch: &str) -> Vec<Block> {
    let (mut blocks, mut path) = (Vec::<Block>::new(), None);
    let hunk = |path: Option<&str>| Block {
        path: path.map(str::to_owned),
        previous: Some(String::new()),
        previous_from_model: true,
        ..Block::default()
    };
    for line in patch.lines() {
        if let Some(name) = ["*** Add File:", "*** Update File:", "*** Move to:"]
            .iter()
            .find_map(|header| line.trim_start().strip_prefix(header))
        {
            path = Some(name.trim());
            blocks.push(hunk(path));
        } else if line.starts_with("@@") || blocks.is_empty() {
            blocks.push(hunk(path));
        }
        let is_syntax = line.starts_with("*** ") || line.starts_with("@@");
        let Some(Block { text, previous: Some(previous), .. }) = blocks.last_mut().filter(|_| !is_syntax) else {
            continue;
        };
        let content = line.strip_prefix(['+', '-', ' ']).unwrap_or(line);
        if !line.starts_with('-') {
            text.extend([content, "\n"]);
        }
        // A line without a sign is malformed. It counts as new, so that it is checked.
        if line.starts_with(['-', ' ']) || line.is_empty() {
            previous.extend([content, "\n"]);
        }
    }
    blocks.retain(|block| !block.text.trim().is_empty());
    blocks
        .into_iter()
        .map(|block| Block { previous: block.previous.filter(|previous| !previous.is_empty()), ..block })
        .collect()
}
