//! Checks an answer while it streams. Text is released once it has passed, and is never taken back.

use super::splitter::{Pace, Splitter};
use crate::checkpoint::{Block, Boundary, Check, Checks, Decision, Request, Role, Verdict};
use crate::engine::Engine;
use crate::extract::fences;
use crate::guardrail::Terms;
use crate::text::Positions;

pub struct StreamCheck {
    splitter: Splitter,
    /// Prose gets the local checks only, and so need not wait to fill a unit.
    is_prose_local: bool,
    verdict: Verdict,
}

pub enum Progress {
    /// The answer is safe up to this offset.
    Safe(usize),
    /// Nothing more is released, and the verdict says why.
    Stopped,
}

impl StreamCheck {
    pub fn new(engine: &Engine, is_prose_local: bool) -> Self {
        Self {
            splitter: Splitter::new(engine.inspector().scanner().longest_retired()),
            is_prose_local,
            verdict: Verdict::default(),
        }
    }

    pub fn push(&mut self, delta: &str) {
        self.splitter.push(delta);
    }

    pub fn size(&self) -> usize {
        self.splitter.text().len()
    }

    pub fn has_unreleased(&self) -> bool {
        self.splitter.released() < self.size()
    }

    /// The end of a piece that is worth checking now. After a pause, any piece is.
    pub fn ready(&self, has_paused: bool) -> Option<usize> {
        self.splitter.next_cut(if has_paused || self.is_prose_local { Pace::Eager } else { Pace::Thrifty })
    }

    /// Checks the text up to `cut`, together with a little of what was released before it.
    pub async fn advance(&mut self, cut: usize, engine: &Engine, terms: &Terms) -> Progress {
        let (text, start, released) = (self.splitter.text(), self.splitter.context_start(), self.splitter.released());
        let block =
            Block { previous: Some(text[start..released].to_owned()), ..Block::new(Role::Reply, &text[start..cut]) };
        let check = async |block, only, offset| {
            let mut verdict = engine.check(&Request { only, ..Request::new(Boundary::Turn, vec![block]) }, terms).await;
            Positions::new(text).shift(&mut verdict, offset);
            verdict
        };
        let mut verdicts =
            vec![check(block, if self.is_prose_local { Checks::LOCAL } else { Checks::ALL }, start).await];
        if self.is_prose_local && verdicts[0].decision() == Decision::Allow {
            for fence in fences(&text[start..cut]).into_iter().filter(|fence| start + fence.whole.end > released) {
                verdicts.push(
                    check(
                        Block::new(Role::Reply, &text[start..cut][fence.whole.clone()]),
                        Check::Guardrail.into(),
                        start + fence.whole.start,
                    )
                    .await,
                );
            }
        }
        for mut verdict in verdicts {
            // What was released before is context, and not text that the cache saved.
            verdict.usage.saved =
                (verdict.usage.saved - (released - start) as f64 / crate::checkpoint::UNIT as f64).max(0.0);
            self.verdict.absorb(verdict, |_| 0);
        }
        if self.verdict.decision() != Decision::Allow && !engine.inspector().policy().shadow {
            return Progress::Stopped;
        }
        self.splitter.release(cut);
        Progress::Safe(cut)
    }

    pub fn into_verdict(mut self) -> Verdict {
        self.verdict.sort();
        self.verdict
    }
}
