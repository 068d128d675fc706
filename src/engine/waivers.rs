//! Findings that do not count: those that the earlier version had, and those that a marker lifts.

use foldhash::HashMap;

use crate::checkpoint::{Action, Block, Boundary, Check, Role};
use crate::scan::{Detection, RETIRED};
use crate::text::line_around;

/// Ours, and two that repositories already hold. Those two speak of secrets only.
const MARKER: &str = "turnstop:allow";
const SECRET_MARKERS: [&str; 2] = ["gitleaks:allow", "pragma: allowlist secret"];
const LINE_REACH: usize = 1000;

pub fn has_marker(line: &str) -> bool {
    line.contains(MARKER) || SECRET_MARKERS.iter().any(|marker| line.contains(marker))
}

/// Subtracts by count, so that a second copy is new. Code that only warned before is new once it blocks.
pub fn subtract_previous<'r>(
    block: &Block,
    mut detections: Vec<Detection<'r>>,
    before: &[Detection<'r>],
) -> Vec<Detection<'r>> {
    let Some(previous) = block.previous.as_deref().filter(|_| !before.is_empty()) else { return detections };
    let mut counts: HashMap<_, usize> = HashMap::default();
    let can_excuse = |old: &&Detection<'_>| {
        old.rule.id != RETIRED.id && !(block.previous_from_model && old.rule.check == Check::Secrets)
    };
    for old in before.iter().filter(can_excuse) {
        *counts.entry(identity(previous, old)).or_default() += 1;
    }
    detections.retain(|new| {
        counts.get_mut(&identity(&block.text, new)).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
    });
    detections
}

/// What makes two findings the same, whatever their place and spacing.
fn identity<'r>(text: &str, detection: &Detection<'r>) -> (&'r str, Action, String) {
    let whole_line = || line_around(text, detection.bytes.start, LINE_REACH).start..detection.bytes.end;
    let bytes = if detection.rule.check == Check::Secrets { detection.bytes.clone() } else { whole_line() };
    (detection.rule.id, detection.action, text[bytes].split_whitespace().collect())
}

/// The marker on a finding's first or last line, or in a comment of its own on the line above.
///
/// Only a commit's markers count. At a turn's end the judged text would be setting its own rules, and a marker that
/// was there before stands on a finding that is subtracted anyway.
pub fn marker(boundary: Boundary, block: &Block, detection: &Detection<'_>) -> Option<&'static str> {
    if boundary != Boundary::Commit || block.role != Role::Code {
        return None;
    }
    let (text, line) = (&block.text, |at| line_around(&block.text, at, LINE_REACH));
    let first = line(detection.bytes.start);
    let above = text[..first.start].strip_suffix('\n').map(|before| &text[line(before.trim_end_matches('\r').len())]);
    let is_comment =
        |line: &&str| ["#", "//", "/*", "<!--", "--", ";"].iter().any(|opener| line.trim_start().starts_with(opener));
    let lines = [Some(&text[first]), Some(&text[line(detection.bytes.end)]), above.filter(is_comment)];
    let others = SECRET_MARKERS.into_iter().filter(|_| detection.rule.check == Check::Secrets);
    [MARKER].into_iter().chain(others).find(|marker| lines.iter().flatten().any(|line| line.contains(marker)))
}
