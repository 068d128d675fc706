//! Hides secrets from everything that leaves the process.

use std::borrow::Cow;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::text::merge_ranges;

/// The same for every secret, so that it gives away neither length nor kind.
pub const MASK: &str = "[masked by turnstop]";

/// A shorter value is a common word too often to be hidden wherever it stands.
const SHORTEST_ECHO: usize = 6;
/// Of a longer one, each copy is found by its own rule.
const LONGEST_ECHO: usize = 8 << 10;
/// The automaton takes some twenty times as much memory.
const MOST_BYTES: usize = 1 << 20;

/// Replaces each range, and keeps its line ends so that line numbers still hold.
pub fn mask<'a>(text: &'a str, secrets: &[Range<usize>]) -> Cow<'a, str> {
    if secrets.is_empty() {
        return text.into();
    }
    let (mut masked, mut copied) = (String::with_capacity(text.len()), 0);
    for secret in secrets {
        masked.extend([&text[copied..secret.start], MASK]);
        masked.extend(text[secret.clone()].matches('\n'));
        copied = secret.end;
    }
    (masked + &text[copied..]).into()
}

/// Finds known secrets again where nothing gives them away, as when a comment repeats a password.
#[derive(Default)]
pub struct Masker(Option<AhoCorasick>);

impl Masker {
    pub fn new<'a>(values: impl Iterator<Item = &'a str>) -> Self {
        let mut values: Vec<&str> =
            values.filter(|value| (SHORTEST_ECHO..=LONGEST_ECHO).contains(&value.len())).collect();
        values.sort_unstable();
        values.dedup();
        values.sort_by_key(|value| value.len());
        let mut room = MOST_BYTES;
        values.retain(|value| room.checked_sub(value.len()).map(|left| room = left).is_some());
        let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&values).ok();
        Self(if values.is_empty() { None } else { build() })
    }

    /// The text's own secrets, and every other place where a known one stands.
    pub fn secrets_in(&self, text: &str, own: &[Range<usize>]) -> Vec<Range<usize>> {
        let echoes = self.0.iter().flat_map(|values| values.find_iter(text)).map(|found| found.range());
        merge_ranges(echoes.chain(own.iter().cloned()).collect())
    }
}
