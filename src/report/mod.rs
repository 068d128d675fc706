//! Writes a verdict for a person or for a machine.

pub mod agent;
pub mod github;
mod gitlab;
mod sarif;
pub mod table;
mod terminal;

use std::io::{self, Write};

use crate::api::proto;
use crate::checkpoint::{Finding, Unchecked, Verdict};
use crate::text::counted;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For a terminal
    #[default]
    Text,
    /// The API's response, as proto3 JSON
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations and a step summary, for GitHub Actions
    Github,
    /// A Code Quality report, for GitLab
    Gitlab,
}

/// A verdict, and the path of each block that it numbers.
#[derive(Default)]
pub struct Report {
    pub verdict: Verdict,
    pub paths: Vec<String>,
}

impl Report {
    pub fn write(self, format: Format, out: &mut impl Write) -> io::Result<()> {
        match format {
            Format::Text => terminal::write(&self, out),
            Format::Json => write_json(&proto::CheckResponse::from(self.verdict), out),
            Format::Sarif => write_json(&sarif::log(&self), out),
            Format::Github => github::annotate(&self, out),
            Format::Gitlab => write_json(&gitlab::issues(&self), out),
        }
    }

    /// Adds a report on further blocks.
    pub fn append(&mut self, other: Self) {
        let offset = self.paths.len();
        self.verdict.absorb(other.verdict, |block| offset + block);
        self.paths.extend(other.paths);
    }

    /// For formats with a limit, which must not cut off what blocks.
    fn heaviest_first(&self) -> Vec<&Finding> {
        let mut findings: Vec<&Finding> = self.verdict.findings.iter().collect();
        findings.sort_by_key(|finding| !finding.blocks());
        findings
    }

    fn describe_gap(&self, gap: &Unchecked) -> String {
        let place = match gap.blocks[..] {
            [only] if let Some(path) = self.paths.get(only).filter(|path| !path.is_empty()) => path.clone(),
            _ => counted(gap.blocks.len(), "file"),
        };
        format!("not checked ({}) in {place}: {}", gap.check.name(), gap.reason)
    }

    /// Rewrites every path.
    pub fn map_paths(&mut self, map: impl Fn(&str) -> String) {
        let findings =
            self.verdict.findings.iter_mut().chain(&mut self.verdict.waived).map(|finding| &mut finding.path);
        let skipped = self.verdict.skipped.iter_mut().map(|skipped| &mut skipped.path);
        findings
            .chain(skipped)
            .chain(&mut self.paths)
            .filter(|path| !path.is_empty())
            .for_each(|path| *path = map(path));
    }
}

/// What is wrong and what to do, as one text.
fn sentence(finding: &Finding) -> String {
    let commit = finding
        .commit
        .as_ref()
        .map(|id| format!(" in commit {}", &id[..id.floor_char_boundary(12)]))
        .unwrap_or_default();
    format!("{}{commit}. {}", finding.message, finding.fix)
}

pub fn write_json(value: &impl serde::Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}
