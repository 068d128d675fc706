//! What the keyword pass saw of unsafe code. Most hits are dismissed here, from the few bytes around them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Wake;
use crate::scan::Language;
use crate::scan::literals::Source;
use crate::scan::plan::{self, Plan, is_word_byte};

use crate::text::line_around;

/// How far before and after a keyword a switch's pattern is searched.
const LEAD: usize = 256;
const REACH: usize = 384;

/// Offsets, each list in order.
#[derive(Default)]
pub struct Cues {
    pub(super) switches: BTreeMap<usize, Vec<Range<usize>>>,
    pub(super) mentions: Vec<Mention>,
    pub(super) sources: Vec<usize>,
    /// The sinks whose keywords it has, and those whose own sources it has.
    pub(super) keywords: BTreeSet<usize>,
    pub(super) own_sources: BTreeSet<usize>,
    /// A sink's name that an import gives another name, with the bytes of that.
    pub(super) renames: Vec<(usize, Range<usize>)>,
}

/// A place where a sink's name is called or assigned.
pub struct Mention {
    pub bytes: Range<usize>,
    pub name: usize,
    pub usage: Usage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Call,
    /// With no argument, or a single plain literal.
    LiteralCall,
    Assignment,
}

impl Cues {
    pub fn of(source: &Source<'_>, plan: &Plan) -> Self {
        let mut cues = Self::default();
        plan.each_hit(source.text, |wake, hit| {
            if let plan::Wake::Code(wake) = wake {
                cues.note(wake, hit, source, plan);
            }
        });
        cues
    }

    pub fn note(&mut self, wake: Wake, hit: Range<usize>, source: &Source<'_>, plan: &Plan) {
        let (before, after) = (&source.text.as_bytes()[..hit.start], &source.text.as_bytes()[hit.end..]);
        match wake {
            Wake::Switch(switch) => plan::widen(self.switches.entry(switch).or_default(), hit, LEAD, REACH),
            Wake::Keyword(sink) => self.keywords.extend([sink]),
            Wake::OwnSource(sink) => self.own_sources.extend([sink]),
            Wake::Source(word) => {
                let qualifiers = &plan.code.sources[word];
                let joint = before.iter().rev().take(4).take_while(|&&byte| !is_word_byte(byte)).count();
                if qualifiers.is_empty()
                    || qualifiers.iter().any(|part| before[..before.len() - joint].ends_with(part.as_bytes()))
                {
                    self.sources.push(hit.start);
                }
            }
            Wake::Name(_)
                if before.last() == Some(&b'_')
                    || [&b"def "[..], b"fn ", b"function ", b"func "].iter().any(|word| before.ends_with(word)) => {}
            Wake::Name(name) => {
                self.renames.extend(rename(source, hit.clone()).map(|alias| (name, alias)));
                let usage = usage(&source.text[hit.clone()], after, source.language);
                self.mentions.extend(usage.map(|usage| Mention { bytes: hit, name, usage }));
            }
        }
    }
}

fn usage(word: &str, after: &[u8], language: Language) -> Option<Usage> {
    let next = &after[after.iter().take(8).take_while(|byte| matches!(byte, b' ' | b'\t')).count()..];
    let needs_no_brackets =
        word == "return" || language == Language::Ruby || language == Language::Php && after.len() > next.len();
    match next {
        [b'(', arguments @ ..] if word != "return" && is_literal(arguments) => Some(Usage::LiteralCall),
        [b'(' | b'<' | b'`', ..] | [b'!', b'(', ..] | [b':', b':', b'<', ..] | [b'?', b'.', b'(', ..] => {
            Some(Usage::Call)
        }
        _ if !word.starts_with(char::is_alphanumeric) && !word.starts_with('_') => Some(Usage::Call),
        [b'=', b'=' | b'~', ..] | [b':', b':', ..] => None,
        [b'=' | b':', ..] | [b'+' | b'.' | b'|', b'=', ..] | [b'"' | b'\'', b':' | b']', ..] => Some(Usage::Assignment),
        _ => needs_no_brackets.then_some(Usage::Call),
    }
}

/// Whether the text after an opening bracket is `)` or `"text")`.
fn is_literal(arguments: &[u8]) -> bool {
    let Some((&quote @ (b'"' | b'\''), rest)) = arguments.split_first() else { return arguments.starts_with(b")") };
    let length = rest.iter().take(200).take_while(|&&byte| byte != quote && !b"$#\\\n".contains(&byte)).count();
    rest[length..].starts_with(&[quote, b')'])
}

/// The new name in `from os import system as run`, `const { exec: run } = require(...)` or `run = promisify(exec)`.
fn rename(source: &Source<'_>, hit: Range<usize>) -> Option<Range<usize>> {
    let after = &source.text[hit.end..];
    if source.language == Language::JavaScript && after.starts_with(')') {
        let line = line_around(source.text, hit.start, 200);
        let (declared, _) =
            source.text[line.start..hit.start].split_once(" = ").filter(|(_, value)| value.contains("promisify("))?;
        return Some(line.start + declared.rfind(' ')? + 1..line.start + declared.len())
            .filter(|alias| !alias.is_empty());
    }
    let alias = after
        .strip_prefix(" as ")
        .or_else(|| after.strip_prefix(": ").filter(|_| source.language == Language::JavaScript))?;
    let (start, length) =
        (source.text.len() - alias.len(), alias.bytes().take(60).take_while(|&byte| is_word_byte(byte)).count());
    let line = &source.text[line_around(source.text, hit.start, 200)];
    (length > 0 && ["import ", "require(", "use "].iter().any(|word| line.contains(word)))
        .then_some(start..start + length)
}
