//! Takes secrets and flagged lines out of text that goes on.

use std::ops::Range;

use serde_json::Value;

use crate::checkpoint::{Action, Block, Boundary, Check, Finding, Request};
use crate::engine::Inspector;
use crate::scan::{Masker, mask};
use crate::text::merge_ranges;

const NOTICE: &str = "[turnstop removed text that the guardrail flagged]";
/// An inspection lists a bounded number of findings, so a text with more takes several.
const MOST_ROUNDS: usize = 4;

/// The certain secrets that were taken out of some blocks.
pub struct Masked {
    pub findings: Vec<Finding>,
    masker: Masker,
    /// There were too many, and some are left. Those findings still block.
    pub is_incomplete: bool,
}

impl Masked {
    /// Masks in place. The policy decides, as anywhere, what counts as a finding.
    pub fn out_of(blocks: &mut Vec<Block>, inspector: &Inspector) -> Self {
        let mut request =
            Request { only: Check::Secrets.into(), ..Request::new(Boundary::Turn, std::mem::take(blocks)) };
        let (mut masked, mut values) =
            (Self { findings: Vec::new(), masker: Masker::default(), is_incomplete: false }, Vec::<String>::new());
        for round in 0..=MOST_ROUNDS {
            let mut found = inspector.inspect(&request).verdict.findings;
            found.retain(Finding::blocks);
            masked.is_incomplete = round == MOST_ROUNDS && !found.is_empty();
            if found.is_empty() || masked.is_incomplete {
                masked.findings.extend(found);
                break;
            }
            let mut own = vec![Vec::new(); request.blocks.len()];
            for Finding { block, span, .. } in &found {
                own[*block].push(span.start_byte..span.end_byte);
                values.extend(
                    request.blocks[*block].text[span.start_byte..span.end_byte]
                        .lines()
                        .map(|line| line.trim().to_owned()),
                );
            }
            masked.masker = Masker::new(values.iter().map(String::as_str));
            for (block, own) in request.blocks.iter_mut().zip(own) {
                block.text = mask(&block.text, &masked.masker.secrets_in(&block.text, &own)).into_owned();
            }
            masked.findings.extend(found.into_iter().map(|finding| Finding { action: Action::Warn, ..finding }));
        }
        *blocks = request.blocks;
        masked
    }

    /// Masks the same values in other text.
    pub fn apply(&self, text: &str) -> String {
        mask(text, &self.masker.secrets_in(text, &[])).into_owned()
    }
}

/// Replaces each run of the lines that `is_flagged` picks, by number from 0 or by content, with one notice.
pub fn without_lines(text: &str, is_flagged: impl Fn(usize, &str) -> bool) -> String {
    let mut start = 0;
    let bytes_of_flagged = |(number, line): (usize, &str)| {
        start += line.len();
        is_flagged(number, line.trim()).then_some(start - line.len()..start)
    };
    let runs: Vec<Range<usize>> =
        merge_ranges(text.split_inclusive('\n').enumerate().filter_map(bytes_of_flagged).collect());
    let (mut kept, mut copied) = (String::new(), 0);
    for run in runs {
        kept.extend([&text[copied..run.start], NOTICE, if text[run.clone()].ends_with('\n') { "\n" } else { "" }]);
        copied = run.end;
    }
    kept + &text[copied..]
}

/// Rewrites every string, also inside a tool call's arguments, which are JSON in a string. Returns whether any changed.
pub fn rewrite_strings(value: &mut Value, rewrite: &impl Fn(&str) -> String) -> bool {
    match value {
        Value::String(text) => {
            let rewritten = rewrite(text);
            rewritten != *text && std::mem::replace(text, rewritten) != *text
        }
        Value::Array(items) => items.iter_mut().fold(false, |changed, item| rewrite_strings(item, rewrite) | changed),
        Value::Object(fields) => fields.iter_mut().fold(false, |changed, (name, field)| {
            let inner = field
                .as_str()
                .filter(|_| name == "arguments")
                .and_then(|json| serde_json::from_str(&crate::text::mend_json(json)).ok())
                .filter(Value::is_object);
            let Some(mut inner) = inner else { return rewrite_strings(field, rewrite) | changed };
            let has_changed = rewrite_strings(&mut inner, rewrite);
            if has_changed {
                *field = inner.to_string().into();
            }
            has_changed | changed
        }),
        _ => false,
    }
}
