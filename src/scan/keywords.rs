//! Finds every occurrence of some thousand keywords in one pass, whatever their case.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use aho_corasick::Anchored;
use aho_corasick::automaton::{Automaton, StateID};
use aho_corasick::{dfa, nfa};

/// The DFA is several times faster than the NFA, and takes about as long to build as the NFA needs for this much.
const DFA_WORTHWHILE: usize = 512 << 10;
/// Each step waits for the one before it to load, so several stretches of text are walked at once.
const LANES: usize = 4;
const CHUNK: usize = 32 << 10;

pub struct Keywords {
    nfa: nfa::noncontiguous::NFA,
    dfa: OnceLock<dfa::DFA>,
    bytes_seen: AtomicUsize,
}

impl Keywords {
    pub fn new(keywords: &[String]) -> Self {
        let nfa = nfa::noncontiguous::Builder::new()
            .ascii_case_insensitive(true)
            .prefilter(false)
            .dense_depth(2)
            .build(keywords);
        Self { nfa: nfa.unwrap_or_else(too_large), dfa: OnceLock::new(), bytes_seen: AtomicUsize::new(0) }
    }

    /// Calls `found` with a keyword's index and its end, in order of the ends.
    pub fn each(&self, text: &[u8], found: impl FnMut(usize, usize)) {
        if self.dfa.get().is_none()
            && self.bytes_seen.fetch_add(text.len(), Ordering::Relaxed) + text.len() < DFA_WORTHWHILE
        {
            return walk(&self.nfa, text, found);
        }
        walk(
            self.dfa.get_or_init(|| dfa::Builder::new().build_from_noncontiguous(&self.nfa).unwrap_or_else(too_large)),
            text,
            found,
        );
    }
}

fn too_large<T>(error: aho_corasick::BuildError) -> T {
    unreachable!("keywords are short, and far fewer than two billion: {error}")
}

fn walk(automaton: &impl Automaton, text: &[u8], mut found: impl FnMut(usize, usize)) {
    let Ok(start) = automaton.start_state(Anchored::No) else { return };
    let step = |state, byte| automaton.next_state(Anchored::No, state, byte);
    // A lane that starts this far back is in the right state when it reaches its own stretch.
    let state_before =
        |at: usize| text[at.saturating_sub(automaton.max_pattern_len())..at].iter().fold(start, |s, &b| step(s, b));
    let mut matches: [Vec<(usize, StateID)>; LANES] = Default::default();

    for (base, chunk) in (0..).step_by(CHUNK).zip(text.chunks(CHUNK)) {
        let length = chunk.len() / LANES;
        let lanes: [&[u8]; LANES] = std::array::from_fn(|lane| &chunk[lane * length..][..length]);
        let mut states: [StateID; LANES] = std::array::from_fn(|lane| state_before(base + lane * length));
        for at in 0..length {
            for lane in 0..LANES {
                states[lane] = step(states[lane], lanes[lane][at]);
                if automaton.is_special(states[lane]) {
                    matches[lane].push((base + lane * length + at + 1, states[lane]));
                }
            }
        }
        let mut state = states[LANES - 1];
        for (at, &byte) in chunk.iter().enumerate().skip(LANES * length) {
            state = step(state, byte);
            matches[LANES - 1].push((base + at + 1, state));
        }
        for (end, state) in
            matches.iter_mut().flat_map(|lane| lane.drain(..)).filter(|&(_, state)| automaton.is_match(state))
        {
            (0..automaton.match_len(state)).for_each(|nth| found(automaton.match_pattern(state, nth).as_usize(), end));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_plain_search_finds_across_lanes_and_chunks() {
        let words = ["ab", "abc", "bca", "cccab"].map(String::from);
        let (keywords, mut rng) = (Keywords::new(&words), fastrand::Rng::with_seed(7));
        for length in [0, 1, 2, 3, 5, 17, CHUNK + 3, DFA_WORTHWHILE + 2] {
            let text: Vec<u8> = (0..length).map(|_| b"abcABC"[rng.usize(..6)]).collect();
            let lower = text.to_ascii_lowercase();
            let ends_here = |&(end, word): &(usize, usize)| lower[..end].ends_with(words[word].as_bytes());
            let expected: Vec<_> =
                (0..=length).flat_map(|end| (0..4).map(move |word| (end, word))).filter(ends_here).collect();
            let mut found = Vec::new();
            keywords.each(&text, |word, end| found.push((end, word)));
            assert!(found.is_sorted_by_key(|(end, _)| end));
            found.sort_unstable();
            assert_eq!(found, expected);
        }
    }
}
