//! Finds unsafe code: switches by pattern, and sinks by following values through the whole file and those it imports.
//!
//! ```text
//! index, cues    the keyword pass notes the names of switches, sinks and sources
//! switches       patterns, and their conditions on the text around them (scope)
//! candidates     decides from the cues whether the file needs parsing at all
//! lower          parses it, and turns any language's syntax (grammar) into one small tree
//! trace          runs the tree once for all sinks, asking the rules by name (lookup) and other files (neighbours)
//! ```
//!
//! Pages, components and notebooks are `containers`, whose code gets the same analysis.

mod candidates;
mod containers;
mod cues;
mod excerpt;
mod grammar;
mod holes;
mod imports;
mod index;
mod line;
mod lookup;
mod lower;
mod neighbours;
mod qualifiers;
mod scope;
mod switches;
mod trace;
mod tree;
mod yaml;

use std::cmp::Reverse;
use std::ops::Range;
use std::rc::Rc;

pub use self::containers::code_in;
pub use self::cues::Cues;
use self::imports::Imports;
pub use self::index::{Index, Wake};
pub use self::neighbours::{Files, Neighbours};
use self::scope::Scopes;
use self::trace::{File, Module, Reached, Summary};
use super::literals::Source;
use super::plan::Plan;
use super::rules::Rules;
use super::work::Exhausted;
use super::{Detection, Language, Scan, Unfinished, Work};
use crate::checkpoint::{Action, Check, Step};
use crate::paths;
use crate::text::line_around;

/// The tree of a larger text would take gigabytes.
const LARGEST_PARSED: usize = 8 << 20;
/// A flow is followed through this many imports in a row.
const FARTHEST_IMPORT: usize = 3;
const LINE_REACH: usize = 200;

pub fn can_parse(language: Language) -> bool {
    language.is_programming()
}

/// What the analysis of a text draws on. The files that it imports are of the same language.
pub struct Analysis<'a> {
    pub rules: &'a Rules,
    pub plan: &'a Plan,
    pub work: &'a Work<'a>,
    pub neighbours: Option<&'a Neighbours<'a>>,
}

pub fn analyse<'r>(
    rules: &'r Rules,
    analysis: &Analysis<'_>,
    source: &Source<'_>,
    path: Option<&str>,
    mut cues: Cues,
    scan: &mut Scan<'r>,
) {
    let scopes = Scopes::new(source, analysis.work);
    let mut found = Vec::new();
    let finished = switches::find(rules, &analysis.plan.code, &cues, &scopes, &mut found).and_then(|()| {
        let reached = analysis.find_flows(&scopes, path, &mut cues)?;
        found.extend(reached.into_iter().map(|it| detection(rules, &analysis.plan.code, source.text, it)));
        Ok(())
    });
    if finished.is_err() {
        scan.unfinished.push(Unfinished { check: Check::Unsafe, reason: analysis.work.reason() });
    }
    scan.depends_on_other_files |= !cues.sources.is_empty() && path.is_some();

    // A test does unsafe things on purpose, and no outside data reaches it.
    if path.is_some_and(paths::is_test_path) {
        for detection in found.iter_mut().filter(|detection| detection.steps.is_empty()) {
            detection.action = Action::Warn;
        }
    }
    // A rule's switches and sinks overlap on purpose, as tiers. The heaviest on a line speaks for them.
    let line = |at: usize| line_around(source.text, at, LINE_REACH).start;
    found.sort_by_cached_key(|it| (it.rule.id, it.rule.cwe, line(it.bytes.start), Reverse((it.action, it.steps.len()))));
    found.dedup_by_key(|it| (it.rule.id, it.rule.cwe, line(it.bytes.start)));
    scan.detections.extend(found);
}

impl Analysis<'_> {
    fn find_flows(&self, scopes: &Scopes<'_>, path: Option<&str>, cues: &mut Cues) -> Result<Vec<Reached>, Exhausted> {
        let source = scopes.source;
        let candidates = candidates::find(self.rules, &self.plan.code, cues, scopes)?;
        let may_hand_on = || path.is_some() && self.neighbours.is_some_and(Neighbours::has_others);
        if candidates.is_empty() && (cues.sources.is_empty() || !may_hand_on()) {
            return Ok(Vec::new());
        }

        let imports = Imports::of(source);
        let file = File { analysis: self, scopes, cues, imports, path, imported_as: None, distance: 0 };
        let whole = self.trace(&file, 0..source.text.len(), &candidates)?;
        let mut reached = whole.reached;
        // A call that a broken or too deep tree has lost is parsed again by itself, so that it is not passed in silence.
        for lost in whole.lost {
            let part = self.trace(&file, excerpt::call_around(scopes, lost)?, &[])?;
            if part.is_too_deep {
                return Err(Exhausted);
            }
            reached.extend(part.reached);
        }
        Ok(reached)
    }

    fn trace(&self, file: &File<'_>, bytes: Range<usize>, candidates: &[Range<usize>]) -> Result<Traced, Exhausted> {
        if bytes.len() > LARGEST_PARSED {
            return Err(Exhausted);
        }
        if bytes.len() == file.scopes.source.text.len() {
            self.work.allow_tracing(bytes.len());
        }
        let code = excerpt::complete(file.scopes, bytes.clone());
        let tree = lower::parse(&code, bytes.len(), file.scopes.source.language, self.work)?;
        let (reached, module) = trace::run(file, &tree, bytes.start)?;
        let lost = candidates.iter().filter(|name| tree.has_lost(name.start - bytes.start)).cloned().collect();
        Ok(Traced { reached, module, lost, is_too_deep: tree.is_too_deep })
    }

    /// The summary of a function in another file. `callee` is its dotted name, with the importer's imports resolved.
    fn imported_function(&self, importer: &File<'_>, callee: &str, arguments: usize) -> Result<Option<Rc<Summary>>, Exhausted> {
        let (Some(neighbours), Some(from)) = (self.neighbours, importer.path) else { return Ok(None) };
        let language = importer.scopes.source.language;
        for target in neighbours.targets(from, importer.scopes.source, callee, self.work)? {
            let module = neighbours.module(&target, |text| {
                if importer.distance == FARTHEST_IMPORT {
                    return Ok(None);
                }
                self.summarise(&Source::new(text, language), &target.path, importer.distance + 1).map(Some)
            })?;
            if let Some(summary) = module.and_then(|module| target.function_in(&module, arguments)) {
                return Ok(Some(summary));
            }
        }
        Ok(None)
    }

    fn summarise(&self, source: &Source<'_>, path: &Rc<str>, distance: usize) -> Result<Module, Exhausted> {
        let scopes = Scopes::new(source, self.work);
        let cues = Cues::of(source, self.plan);
        let imports = Imports::of(source);
        let imported_as = Some(path.clone());
        let file = File { analysis: self, scopes: &scopes, cues: &cues, imports, path: Some(path), imported_as, distance };
        Ok(self.trace(&file, 0..source.text.len(), &[])?.module)
    }
}

struct Traced {
    reached: Vec<Reached>,
    module: Module,
    /// The candidates that its tree may lack.
    lost: Vec<Range<usize>>,
    is_too_deep: bool,
}

fn detection<'r>(rules: &'r Rules, index: &Index, text: &str, reached: Reached) -> Detection<'r> {
    let Reached { sink, call, name_at, action, path } = reached;
    let (rule, sink) = index.sink(rules, sink);
    // In a chain of calls over several lines, the finding is on the line of the sink.
    let start = call.start.max(line_around(text, name_at, LINE_REACH).start).min(call.end);
    let start = call.end - text[start..call.end].trim_start().len();
    let step = |place: &trace::Place| Step { path: place.imported_file.as_deref().map(str::to_owned), line: place.line };
    let about = rule.about().refined(sink.cwe, sink.fix.as_deref());
    Detection { steps: path.iter().map(step).collect(), ..Detection::new(about, start..call.end, action) }
}
