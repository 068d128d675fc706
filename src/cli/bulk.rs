//! Checks any amount of work: in requests of a moderate size, on all cores, waiting for quota behind a progress bar.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::checker::Checker;
use crate::checkpoint::{Block, Boundary, Check, Checks, Decision, Request, Skipped, Span, Unchecked, Verdict};
use crate::engine::ALREADY_REFUSED;
use crate::report::Report;
use crate::text::{Positions, line_around};

const REQUEST_BYTES: u64 = 256 << 10;
const REQUEST_BLOCKS: usize = 500;
/// A file too large for a server's request goes in parts that overlap by this much.
const OVERLAP: usize = 32 << 10;
const ATTEMPT_TIME: Duration = Duration::from_secs(60);
/// Attempts in a row that may get no further.
const IDLE_ATTEMPTS: u32 = 5;

/// Something to check, which is read only when its turn comes.
pub trait Item: Sync {
    /// As blocks carry it.
    fn path(&self) -> String;
    fn size(&self) -> u64;
    fn load(&self, limit: usize) -> Loaded;
}

pub enum Loaded {
    Text(Block),
    /// It holds no text.
    Skipped(&'static str),
    /// It may hold text, which therefore stays unchecked.
    Unreadable(String),
}

impl Loaded {
    pub const BINARY: Self = Self::Skipped("binary, or UTF-16 without a byte order mark");

    pub fn too_large(limit: usize) -> Self {
        Self::Unreadable(format!("over the limit of {limit} bytes for a text file (`limits.file_bytes`)"))
    }
}

impl Item for Block {
    fn path(&self) -> String {
        self.path.clone().unwrap_or_default()
    }

    fn size(&self) -> u64 {
        Block::size(self) as u64
    }

    fn load(&self, _: usize) -> Loaded {
        Loaded::Text(self.clone())
    }
}

pub struct Bulk<'a> {
    checker: &'a Checker,
    boundary: Boundary,
    only: Checks,
    /// When to stop waiting for quota, if ever.
    deadline: Option<Instant>,
    /// Once something blocks, no more is spent at Bedrock.
    is_refused: AtomicBool,
}

impl<'a> Bulk<'a> {
    pub fn new(checker: &'a Checker, boundary: Boundary, only: Checks, time: Option<Duration>) -> Self {
        Self {
            checker,
            boundary,
            only,
            deadline: time.map(|time| Instant::now() + time),
            is_refused: AtomicBool::new(false),
        }
    }

    /// The report numbers the items that hold text, in order.
    pub fn check(&self, items: &[impl Item]) -> anyhow::Result<Report> {
        let (groups, next) = (self.groups(items), AtomicUsize::new(0));
        let may_wait = self.checker.is_remote() || !self.checker.settings.guardrails.is_empty();
        let progress = (may_wait && groups.len() > 1).then(|| progress_bar(items.iter().map(Item::size).sum()));
        let work = || {
            let claimed = std::iter::from_fn(|| groups.get(next.fetch_add(1, Ordering::Relaxed)));
            let check = |group: &Range<usize>| {
                let report = self.check_group(&items[group.clone()])?;
                progress.iter().for_each(|bar| bar.inc(items[group.clone()].iter().map(Item::size).sum()));
                Ok((group.start, report))
            };
            claimed.map(check).collect::<anyhow::Result<Vec<_>>>()
        };
        let helpers = if groups.len() > 1 {
            thread::available_parallelism().map_or(1, usize::from).min(groups.len()) - 1
        } else {
            0
        };
        let shares = thread::scope(|scope| {
            let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(work)).collect();
            let joined = helpers
                .into_iter()
                .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            [work()].into_iter().chain(joined).collect::<anyhow::Result<Vec<_>>>()
        });
        progress.iter().for_each(ProgressBar::finish_and_clear);

        let mut parts: Vec<(usize, Report)> = shares?.into_iter().flatten().collect();
        parts.sort_by_key(|(start, _)| *start);
        let mut whole = Report::default();
        parts.into_iter().for_each(|(_, part)| whole.append(part));
        Ok(whole)
    }

    fn groups(&self, items: &[impl Item]) -> Vec<Range<usize>> {
        let limits = self.checker.settings.limits;
        let (most_bytes, most_blocks) =
            (REQUEST_BYTES.min(limits.request_bytes.get() as u64 / 2), REQUEST_BLOCKS.min(limits.request_blocks.get()));
        let (mut groups, mut bytes) = (Vec::<Range<usize>>::new(), 0);
        for (index, item) in items.iter().enumerate() {
            bytes += item.size();
            match groups.last_mut().filter(|group| bytes <= most_bytes && group.len() < most_blocks) {
                Some(group) => group.end += 1,
                None => {
                    groups.push(index..index + 1);
                    bytes = item.size();
                }
            }
        }
        groups
    }

    fn check_group(&self, items: &[impl Item]) -> anyhow::Result<Report> {
        let (mut report, mut blocks, mut numbers) = (Report::default(), Vec::new(), Vec::new());
        for item in items {
            match item.load(self.checker.settings.limits.file_bytes.get()) {
                Loaded::Skipped(reason) => {
                    report.verdict.skipped.push(Skipped { path: item.path(), reason: reason.into() });
                    continue;
                }
                Loaded::Unreadable(cause) => {
                    let check = self.only.iter().next().unwrap_or(Check::Secrets);
                    report.verdict.leave_unchecked(Unchecked::new(
                        check,
                        format!("{}: {cause}", item.path()),
                        [report.paths.len()],
                    ));
                }
                Loaded::Text(block) => {
                    blocks.push(block);
                    numbers.push(report.paths.len());
                }
            }
            report.paths.push(item.path());
        }
        let request = Request { boundary: self.boundary, blocks, only: self.only };
        let part_size = self.checker.settings.limits.request_bytes.get() / 2;
        let verdict = match &request.blocks[..] {
            [] => Verdict::default(),
            [large] if self.checker.is_remote() && large.size() > part_size => self.check_in_parts(large, part_size)?,
            _ => self.check_patiently(request)?,
        };
        report.verdict.absorb(verdict, |block| numbers.get(block).copied().unwrap_or_default());
        Ok(report)
    }

    fn check_in_parts(&self, block: &Block, size: usize) -> anyhow::Result<Verdict> {
        let (text, overlap) = (&block.text, OVERLAP.min(size / 8));
        let line_start = |at: usize| line_around(text, text.floor_char_boundary(at), overlap).start;
        let (mut whole, mut start, mut positions) = (Verdict::default(), 0, Positions::new(text));
        loop {
            let end = if start + size < text.len() { line_start(start + size) } else { text.len() };
            let part = Block {
                path: block.path.clone(),
                language: block.language.clone(),
                ..Block::new(block.role, &text[start..end])
            };
            let mut verdict =
                self.check_patiently(Request { boundary: self.boundary, blocks: vec![part], only: self.only })?;
            for (findings, known) in [(&mut verdict.findings, &whole.findings), (&mut verdict.waived, &whole.waived)] {
                findings
                    .iter_mut()
                    .for_each(|it| it.span = positions.span(start + it.span.start_byte..start + it.span.end_byte));
                let is_known =
                    |span: Span, rule: &str| known.iter().any(|known| known.span == span && known.rule_id == rule);
                findings.retain(|it| it.span.start_byte > start + 2 * overlap || !is_known(it.span, &it.rule_id));
            }
            whole.absorb(verdict, |_| 0);
            if end == text.len() {
                return Ok(whole);
            }
            start = line_start(end - overlap);
        }
    }

    /// Asks again for as long as a busy quota is all that stands in the way, and each attempt gets further.
    fn check_patiently(&self, mut request: Request) -> anyhow::Result<Verdict> {
        let time_left = || {
            self.deadline.map_or(ATTEMPT_TIME, |deadline| {
                deadline.saturating_duration_since(Instant::now()).max(Duration::from_millis(200))
            })
        };
        let is_cut_short = self.is_refused.load(Ordering::Relaxed)
            && self.only.contains(Check::Guardrail)
            && self.only != Check::Guardrail.into();
        if is_cut_short {
            request.only = request.only & Checks::LOCAL;
        }
        let mut verdict = self.checker.check(&request, time_left())?;
        let (mut usage, mut idle_attempts) = (verdict.usage, 0);
        while let Some(pause) = verdict.unchecked.iter().filter_map(|gap| gap.retry_after).max() {
            if verdict.decision() == Decision::Block
                || idle_attempts == IDLE_ATTEMPTS
                || self.deadline.is_some() && pause >= time_left()
            {
                break;
            }
            thread::sleep(pause);
            let before = std::mem::replace(&mut verdict, self.checker.check(&request, time_left())?);
            idle_attempts = if verdict.usage.saved > before.usage.saved { 0 } else { idle_attempts + 1 };
            usage += crate::checkpoint::Usage { saved: 0.0, ..verdict.usage };
        }
        let has_guardrail = self.checker.is_remote() || !self.checker.settings.guardrails.is_empty();
        if is_cut_short && has_guardrail {
            verdict.leave_unchecked(Unchecked::new(Check::Guardrail, ALREADY_REFUSED, 0..request.blocks.len()));
        }
        self.is_refused.fetch_or(verdict.unchecked.iter().any(|gap| gap.reason == ALREADY_REFUSED), Ordering::Relaxed);
        Ok(Verdict { usage, ..verdict })
    }
}

/// Hidden unless standard error is a terminal.
pub fn progress_bar(bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("checking {bar:30} {bytes} of {total_bytes}, about {eta} left");
    ProgressBar::new(bytes).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
