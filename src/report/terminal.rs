//! For a person: each finding with its masked line and its fix, then one line of totals.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use super::Report;
use crate::checkpoint::{Action, Decision, Finding, Step};
use crate::text::{counted, printable};

const RED: Style = AnsiColor::Red.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const GREEN: Style = AnsiColor::Green.on_default().bold();
const DIM: Style = Style::new().dimmed();

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let verdict = &report.verdict;
    for finding in &verdict.findings {
        let (style, word) = if finding.action == Action::Block { (RED, "block") } else { (YELLOW, "warn") };
        let cwe = finding.cwe.map(|cwe| format!("CWE-{cwe}, ")).unwrap_or_default();
        writeln!(
            out,
            "{}: {style}{word}{style:#} {}: {}",
            place(finding),
            printable(&finding.rule_id),
            printable(&finding.message)
        )?;
        if !finding.excerpt.is_empty() {
            writeln!(out, "    {DIM}|{DIM:#} {}", printable(&finding.excerpt))?;
        }
        if !finding.steps.is_empty() {
            writeln!(out, "    flow: {}", printable(&flow(finding)))?;
        }
        writeln!(
            out,
            "    fix: {} {DIM}({cwe}fingerprint {}){DIM:#}\n",
            printable(&finding.fix),
            printable(&finding.fingerprint)
        )?;
    }
    for finding in &verdict.waived {
        let waiver = printable(finding.waived_by.as_deref().unwrap_or_default());
        writeln!(out, "{DIM}{}: waived {}: {waiver}{DIM:#}", place(finding), printable(&finding.rule_id))?;
    }
    if let Some(skipped) = report.skipped() {
        writeln!(out, "{DIM}{}{DIM:#}", printable(&skipped))?;
    }
    for gap in report.gaps() {
        writeln!(out, "{YELLOW}{}{YELLOW:#}", printable(&gap.description))?;
    }
    let style = match verdict.decision() {
        Decision::Allow => GREEN,
        Decision::Block => RED,
        Decision::Undecided => YELLOW,
    };
    writeln!(out, "{style}{}{style:#}: {}", verdict.decision().name(), report.totals())
}

/// The places of a finding's steps, in a row.
pub(super) fn flow(finding: &Finding) -> String {
    let place = |step: &Step| format!("{}:{}", step.path.as_deref().unwrap_or(finding.path_or_input()), step.line);
    finding.steps.iter().map(place).collect::<Vec<_>>().join(" -> ")
}

/// `path:line:column`, and the commit if there is one.
pub(super) fn place(finding: &Finding) -> String {
    let path = finding.path_or_input();
    let commit = finding
        .commit
        .as_ref()
        .map(|id| format!(" (commit {})", &id[..id.floor_char_boundary(12)]))
        .unwrap_or_default();
    // To GitHub Actions, a line that starts with two colons is a command.
    let folder = if path.trim_start().starts_with(':') || path.trim().is_empty() { "./" } else { "" };
    printable(&format!("{folder}{path}:{}:{}{commit}", finding.span.start_line, finding.span.start_column))
}

impl Report {
    pub(super) fn totals(&self) -> String {
        let verdict = &self.verdict;
        let blocking = verdict.findings.iter().filter(|finding| finding.blocks()).count();
        let mut totals = format!("{blocking} blocking, {}", counted(verdict.findings.len() - blocking, "warning"));
        let mut add = |applies: bool, part: String| totals.extend(applies.then_some(part));
        add(!verdict.waived.is_empty(), format!(", {} waived", verdict.waived.len()));
        add(true, format!(" in {}", counted(self.paths.len(), "file")));
        add(!verdict.skipped.is_empty(), format!(", {} skipped ({})", verdict.skipped.len(), self.skip_reasons()));
        add(verdict.checked().iter().next().is_some(), format!("; checked {}", verdict.checked()));
        let languages =
            Vec::from_iter(verdict.languages_without_analysis.iter().map(|name| printable(name))).join(", ");
        add(!languages.is_empty(), format!("; no analysis of unsafe code in {languages}"));
        add(
            verdict.usage.spent + verdict.usage.saved > 0.0,
            format!("; {:.1} units spent, {:.1} saved", verdict.usage.spent, verdict.usage.saved),
        );
        add(
            verdict.shadowed.is_some(),
            format!("; in shadow mode, and otherwise {}", verdict.shadowed.map_or("", Decision::name)),
        );
        totals
    }

    fn skip_reasons(&self) -> String {
        let reasons: std::collections::BTreeSet<&str> =
            self.verdict.skipped.iter().map(|skipped| skipped.reason.as_str()).collect();
        Vec::from_iter(reasons).join("; ")
    }
}
