//! Which callers are flagged often. Their text is kept out of other callers' batches, since everybody in a flagged
//! batch waits and pays for a second call.

use foldhash::HashMap;

use crate::checkpoint::Caller;

/// A clean job takes one point off, so the score stays up while more than a fifth of a caller's jobs are flagged.
const POINTS_PER_FLAG: u8 = 4;
/// One flag alone does not reach it.
const OFTEN: u8 = POINTS_PER_FLAG + 1;
const MOST_POINTS: u8 = 40;
/// Callers that never come back would stay for ever. Past this, all start again.
const MOST_CALLERS: usize = 10_000;

#[derive(Default)]
pub struct FlagScores(HashMap<Caller, u8>);

impl FlagScores {
    pub fn note_flagged(&mut self, caller: &Caller) {
        if self.0.len() >= MOST_CALLERS {
            self.0.clear();
        }
        let score = self.0.entry(caller.clone()).or_default();
        *score = (*score + POINTS_PER_FLAG).min(MOST_POINTS);
    }

    pub fn note_clean(&mut self, caller: &Caller) {
        match self.0.get_mut(caller) {
            Some(score @ 2..) => *score -= 1,
            Some(_) => drop(self.0.remove(caller)),
            None => {}
        }
    }

    pub fn may_share_a_batch(&self, first: &Caller, second: &Caller) -> bool {
        let is_flagged_often = |caller| self.0.get(caller).is_some_and(|&score| score >= OFTEN);
        first == second || !is_flagged_often(first) && !is_flagged_often(second)
    }
}
