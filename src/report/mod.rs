//! Writes a verdict for a person or for a machine.

mod terminal;

use std::io::{self, Write};

use crate::api::proto;
use crate::checkpoint::Verdict;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For a terminal
    #[default]
    Text,
    /// The API's response, as proto3 JSON
    Json,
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
        }
    }

    /// Adds a report on further blocks.
    pub fn append(&mut self, other: Self) {
        let offset = self.paths.len();
        self.verdict.absorb(other.verdict, |block| offset + block);
        self.paths.extend(other.paths);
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

pub fn write_json(value: &impl serde::Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}
