//! A unified diff, read as the code that it leaves behind.

pub fn is_diff(text: &str) -> bool {
    text.starts_with("@@ ") || text.starts_with("diff --git ") || text.starts_with("--- ") && text.contains("\n+++ ")
}

/// The first file that it names, and the diff with all but its new side blanked, so that every offset still holds.
pub fn new_side(diff: &str) -> (Option<&str>, String) {
    let path = diff.lines().find_map(|line| line.strip_prefix("+++ ")).and_then(|path| path.split('\t').next());
    let mut code = String::with_capacity(diff.len());
    for line in diff.split_inclusive('\n') {
        let is_kept = line.starts_with([' ', '+']) && !line.starts_with("+++ ");
        let blanked = if is_kept { 1 } else { line.trim_end_matches('\n').len() };
        code.extend(std::iter::repeat_n(' ', blanked));
        code.push_str(&line[blanked..]);
    }
    (path, code)
}
