//! Checks any amount of work: in requests of a moderate size, on all cores, waiting for quota behind a progress bar.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::checker::Checker;
use crate::checkpoint::{Block, Boundary, Check, Checks, Decision, Finding, Request, Skipped, Unchecked, Verdict};
use crate::engine::ALREADY_REFUSED;
use crate::report::Report;
use crate::text::{self, Positions, line_around};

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
    pub const NOT_A_FILE: Self = Self::Skipped("link or special file");

    /// The text of a file of `size` bytes. Of one over the limit, its start is enough.
    pub fn decode(bytes: &[u8], size: u64, limit: usize) -> Result<String, Self> {
        let text =
            text::decode_unless_binary(bytes).ok_or(Self::Skipped("binary, or UTF-16 without a byte order mark"))?;
        if size > limit as u64 { Err(Self::too_large(limit)) } else { Ok(text) }
    }

    fn too_large(limit: usize) -> Self {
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
        self.check_numbered(items).map(|(report, _)| report)
    }

    /// Also returns the item that each of the report's numbers stands for.
    pub fn check_numbered(&self, items: &[impl Item]) -> anyhow::Result<(Report, Vec<usize>)> {
        let (groups, next) = (self.groups(items), AtomicUsize::new(0));

        let progress = (self.checker.has_guardrail() && groups.len() > 1)
            .then(|| progress_bar("checking {bar:30} {bytes} of {total_bytes}", items.iter().map(Item::size).sum()));
        let work = || {
            let claimed = std::iter::from_fn(|| groups.get(next.fetch_add(1, Ordering::Relaxed)));
            let check = |group: &Range<usize>| {
                let (report, numbered) = self.check_group(items, group.clone())?;
                progress.iter().for_each(|bar| bar.inc(items[group.clone()].iter().map(Item::size).sum()));
                Ok((group.start, report, numbered))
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

        let mut parts: Vec<_> = shares?.into_iter().flatten().collect();
        parts.sort_by_key(|(start, ..)| *start);
        let (mut whole, mut all_numbered) = (Report::default(), Vec::new());
        for (_, part, numbered) in parts {
            whole.append(part);
            all_numbered.extend(numbered);
        }
        Ok((whole, all_numbered))
    }

    fn groups(&self, items: &[impl Item]) -> Vec<Range<usize>> {
        let (most_bytes, most_blocks) =
            (self.request_bytes(), REQUEST_BLOCKS.min(self.checker.settings.limits.request_blocks.get()));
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

    fn request_bytes(&self) -> u64 {
        REQUEST_BYTES.min(self.checker.settings.limits.request_bytes.get() as u64 / 2)
    }

    fn check_group(&self, items: &[impl Item], group: Range<usize>) -> anyhow::Result<(Report, Vec<usize>)> {
        let (mut report, mut numbered, mut waiting) = (Report::default(), Vec::new(), Vec::<(usize, Block)>::new());
        for (index, item) in group.clone().zip(&items[group]) {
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
                        [numbered.len()],
                    ));
                }
                Loaded::Text(block) => {
                    // An item's size was only a guess.
                    if waiting.iter().map(|(_, block)| block).chain([&block]).map(Item::size).sum::<u64>()
                        > self.request_bytes()
                    {
                        self.send(std::mem::take(&mut waiting), &mut report.verdict)?;
                    }
                    waiting.push((numbered.len(), block));
                }
            }
            report.paths.push(item.path());
            numbered.push(index);
        }
        self.send(waiting, &mut report.verdict)?;
        Ok((report, numbered))
    }

    fn send(&self, numbered: Vec<(usize, Block)>, whole: &mut Verdict) -> anyhow::Result<()> {
        let (numbers, blocks): (Vec<usize>, Vec<Block>) = numbered.into_iter().unzip();
        let part_size = self.checker.settings.limits.request_bytes.get() / 2;
        let verdict = match &blocks[..] {
            [] => return Ok(()),
            [large] if self.checker.is_remote() && large.size() > part_size => self.check_in_parts(large, part_size)?,
            _ => self.check_patiently(Request { boundary: self.boundary, blocks, only: self.only })?,
        };
        whole.absorb(verdict, |block| numbers.get(block).copied().unwrap_or_default());
        Ok(())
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
            positions.shift(&mut verdict, start);
            for (findings, known) in [(&mut verdict.findings, &whole.findings), (&mut verdict.waived, &whole.waived)] {
                let is_known =
                    |it: &Finding| known.iter().any(|known| known.span == it.span && known.rule_id == it.rule_id);
                findings.retain(|it| it.span.start_byte > start + 2 * overlap || !is_known(it));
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

        if is_cut_short {
            verdict.leave_unchecked(Unchecked::new(Check::Guardrail, ALREADY_REFUSED, 0..request.blocks.len()));
        }
        self.is_refused.fetch_or(verdict.unchecked.iter().any(|gap| gap.reason == ALREADY_REFUSED), Ordering::Relaxed);
        Ok(Verdict { usage, ..verdict })
    }
}

/// Hidden unless standard error is a terminal.
pub fn progress_bar(template: &str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{template}, about {{eta}} left"));
    ProgressBar::new(length).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
