//! For an agent that is sent back, or a person behind a gateway: plain text, short enough for any of them.

use super::Report;
use super::terminal::place;
use crate::checkpoint::{Action, Finding};
use crate::text::printable;

/// Claude Code cuts a hook's message at 10,000 characters.
const LONGEST: usize = 6000;

/// A line for each finding with this action: where, which rule, and the fix.
pub fn list<'a>(findings: impl IntoIterator<Item = &'a Finding>, action: Action) -> String {
    let (mut lines, mut left_out) = (String::new(), 0);
    for finding in findings.into_iter().filter(|finding| finding.action == action) {
        if lines.len() < LONGEST {
            let said = format!("[{}] {}. Fix: {}", finding.rule_id, finding.message, finding.fix);
            lines += &format!("\n- {} {}", place(finding), printable(&said));
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 { format!("{lines}\n- and {left_out} more") } else { lines }
}

impl Report {
    /// What was not checked, and why.
    pub fn gaps(&self) -> String {
        self.verdict.unchecked.iter().take(5).map(|gap| format!("\n- {}", printable(&gap.reason))).collect()
    }
}
