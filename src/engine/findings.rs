//! Turns a block's detections into findings that are safe to show.

use std::ops::Range;

use foldhash::HashMap;

use crate::checkpoint::{Block, Check, Finding, Span};
use crate::scan::rules::About;
use crate::scan::{Detection, mask};
use crate::text::{Positions, line_around};

/// How much of a line is shown on each side of a finding's start.
const EXCERPT_REACH: usize = 100;

pub struct Findings<'a> {
    index: usize,
    block: &'a Block,
    secrets: &'a [Range<usize>],
    positions: Positions<'a>,
    /// How often each fingerprint has been given out.
    repeats: HashMap<blake3::Hash, u32>,
}

impl Finding {
    /// A finding on text that may hold secrets which no scan has located, so it gets no excerpt.
    pub fn of(index: usize, block: &Block, detection: &Detection<'_>) -> Self {
        let mut findings = Findings::new(index, block, &[]);
        let span = findings.span(detection.bytes.clone());
        Self { action: detection.action, ..findings.describe(detection.rule, span, "") }
    }
}

impl<'a> Findings<'a> {
    pub fn new(index: usize, block: &'a Block, secrets: &'a [Range<usize>]) -> Self {
        Self { index, block, secrets, positions: Positions::new(&block.text), repeats: HashMap::default() }
    }

    pub fn of(&mut self, detection: &Detection<'_>) -> Finding {
        let (text, bytes) = (&self.block.text, &detection.bytes);
        let mut line = line_around(text, bytes.start, EXCERPT_REACH);
        // A secret shrinks to its mask, which leaves room for what follows it.
        if detection.rule.check == Check::Secrets && !text[bytes.clone()].contains('\n') {
            line.end = line_around(text, bytes.end, EXCERPT_REACH).end;
        }
        let (excerpt, lead) = (self.masked(line.clone()), self.masked(line.start..line.end.min(detection.bytes.end)));
        // A hash of a weak password could be tested against guesses, so its masked line stands in for it. A comment
        // after the finding, such as a marker, makes no difference.
        let identity = if detection.is_unguessable { &self.block.text[detection.bytes.clone()] } else { &lead };
        let span = self.span(detection.bytes.clone());
        let finding = self.describe(detection.rule, span, identity);
        Finding { action: detection.action, excerpt, ..finding }
    }

    pub fn span(&mut self, bytes: Range<usize>) -> Span {
        self.positions.span(bytes)
    }

    /// A blocking finding with no excerpt. Its fingerprint covers the rule, the path and `identity`, and not the place.
    pub fn describe(&mut self, rule: About<'_>, span: Span, identity: &str) -> Finding {
        let path = self.block.path.clone().unwrap_or_default();
        let mut hasher = blake3::Hasher::new_derive_key("turnstop fingerprint 1");
        for part in [rule.id, "\0", &path, "\0"].into_iter().chain(identity.split_whitespace()) {
            hasher.update(part.as_bytes());
        }
        let repeat = self.repeats.entry(hasher.finalize()).and_modify(|count| *count += 1).or_default();
        Finding {
            path,
            block: self.index,
            span,
            rule_id: rule.id.to_owned(),
            category: rule.check,
            action: Default::default(),
            cwe: rule.cwe,
            message: rule.message.to_owned(),
            fix: rule.fix.to_owned(),
            fingerprint: hasher.update(&repeat.to_le_bytes()).finalize().to_hex()[..16].to_owned(),
            excerpt: String::new(),
            waived_by: None,
            commit: None,
        }
    }

    fn masked(&self, line: Range<usize>) -> String {
        let text = &self.block.text;
        let from = self.secrets.partition_point(|secret| secret.end <= line.start);
        let within = self.secrets[from..].iter().take_while(|secret| secret.start < line.end);
        let secrets: Vec<_> = within
            .map(|secret| secret.start.saturating_sub(line.start)..secret.end.min(line.end) - line.start)
            .collect();
        mask(&text[line], &secrets).trim_start_matches('\u{feff}').trim().to_owned()
    }
}
