//! For an agent that is sent back, or a person behind a gateway: plain text, short enough for any of them.

use super::terminal::{flow, place};
use crate::checkpoint::{Action, Finding, Verdict};
use crate::text::printable;

/// Claude Code cuts a hook's message at 10,000 characters.
const LONGEST: usize = 6000;
const MOST_NOTES: usize = 5;

/// A line for each finding with this action: where, which rule, and the fix.
pub fn list<'a>(findings: impl IntoIterator<Item = &'a Finding>, action: Action) -> String {
    let mut lines = String::new();
    let mut left_out = 0;
    for finding in findings.into_iter().filter(|finding| finding.action == action) {
        if lines.len() < LONGEST {
            let flow = if finding.steps.is_empty() { String::new() } else { format!(" (flow: {})", flow(finding)) };
            let said = format!("[{}] {}{flow}. Fix: {}", finding.rule_id, finding.message, finding.fix);
            lines += &format!("\n- {} {}", place(finding), printable(&said));
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 { format!("{lines}\n- and {left_out} more") } else { lines }
}

/// A line for each reason why something was not checked.
pub fn gaps(verdict: &Verdict) -> String {
    let mut reasons: Vec<String> = Vec::new();
    for reason in verdict.unchecked.iter().map(|gap| gap.reason.to_string()) {
        if reasons.last() != Some(&reason) {
            reasons.push(reason);
        }
    }
    short_list(reasons)
}

/// A line for each file that holds no text.
pub fn skipped(verdict: &Verdict) -> String {
    short_list(verdict.skipped.iter().map(|file| format!("{} ({})", file.path, file.reason)).collect())
}

fn short_list(items: Vec<String>) -> String {
    let lines: String = items.iter().take(MOST_NOTES).map(|item| format!("\n- {}", printable(item))).collect();
    if items.len() > MOST_NOTES { format!("{lines}\n- and {} more", items.len() - MOST_NOTES) } else { lines }
}
