//! Judges what reaches a sink, hole by hole. What holds a parameter is kept for the function's callers as well.

use std::ops::Range;
use std::rc::Rc;

use super::calls::Evaluated;
use super::interpret::{Interpreter, Pass};
use super::taint::{Origin, Place, Taint};
use super::value::{Piece, Value};
use crate::checkpoint::Action;
use crate::scan::code::holes::{self, Escaping};
use crate::scan::code::scope::Site;
use crate::scan::code::tree::Call;
use crate::scan::rules::{Class, Condition, Scope, Sink};

/// In a value's text, these stand for a part that may be hostile and for one that is safe but not known.
const HOLE: &str = "{}";
const SAFE_HOLE: &str = "_";
/// A summary keeps no more sinks than this, and none that lies more calls away.
const MOST_PENDING: usize = 64;
const MOST_CALLS: usize = 8;
/// In lower case. A stored field whose name ends so holds no text that a person wrote.
const HARMLESS_FIELDS: [&str; 12] =
    ["id", "count", "total", "price", "amount", "quantity", "_at", "date", "time", "size", "status", "year"];

/// A finding.
pub struct Reached {
    pub sink: usize,
    /// The bytes of a call or an assignment, and where its name stands.
    pub call: Range<usize>,
    pub name_at: usize,
    pub action: Action,
    /// From where request data enters, through the calls that hand it on, to the sink. Empty without such data.
    pub path: Vec<Place>,
}

/// A value with a parameter in it that reaches a sink.
#[derive(Clone)]
pub struct Pending {
    pub value: Value,
    sink: usize,
    call: Range<usize>,
    name_at: usize,
    /// The calls that lead there, and last the sink.
    path: Rc<[Place]>,
    /// What has been reported for it without the arguments.
    reported: Option<Action>,
}

struct Judgement {
    action: Action,
    /// Where the request data in the value enters.
    source: Option<Place>,
}

impl<'a> Interpreter<'a> {
    pub fn judge_call<'p>(&mut self, paths: impl Iterator<Item = &'p str> + Clone, evaluated: &Evaluated<'a>) {
        if self.pass == Pass::Declarations {
            return;
        }
        for number in self.lookup.calls.numbers_holding(self.file.analysis.rules, paths) {
            for value in judged_values(self.sink(number), evaluated) {
                self.reach(number, value, &evaluated.call.bytes, evaluated.call.name_at);
            }
        }
    }

    pub fn judge_assignment(&mut self, path: &str, value: &Value, bytes: &Range<usize>, name_at: usize) {
        if self.pass == Pass::Declarations {
            return;
        }
        for number in self.lookup.assigns.numbers_holding(self.file.analysis.rules, [path].into_iter()) {
            self.reach(number, value, bytes, name_at);
        }
    }

    fn sink(&self, number: usize) -> &'a Sink {
        self.file.analysis.plan.code.sink(self.file.analysis.rules, number).1
    }

    fn reach(&mut self, number: usize, value: &Value, call: &Range<usize>, name_at: usize) {
        let sink = self.sink(number);
        if !sink.keywords.is_empty() && !self.file.cues.keywords.contains(&number) {
            return;
        }
        let judgement = self.judge(number, value);
        let has_parameter = value.taints().any(|it| it.input.parameter.is_some() && !it.cleared.contains(number));
        if judgement.is_none() && !has_parameter {
            return;
        }

        let place = self.place(name_at);
        let call = self.in_file(call.start)..self.in_file(call.end);
        let name_at = self.in_file(name_at);
        let site = Site { at: name_at, call: Some(&call), value: "" };
        let holds = self.file.scopes.satisfy(&sink.with, &sink.unless, site, |scope| scope != Scope::Value);
        if !self.unless_exhausted(holds) {
            return;
        }

        let reported = judgement.as_ref().map(|it| it.action);
        let pending = Pending { value: value.clone(), sink: number, call, name_at, path: [place].into(), reported };
        if let Some(judgement) = judgement {
            self.report_at_sink(&pending, &judgement);
        }
        self.keep_for_callers(pending);
    }

    /// For a sink inside a function that is being called, with the call's arguments in its value.
    pub fn pass_on(&mut self, inner: &Pending, value: Value, call: &Call<'_>) {
        let is_news = |it: &Judgement| it.source.is_some() || Some(it.action) > inner.reported;
        let judgement = self.judge(inner.sink, &value).filter(is_news);
        let has_parameter = value.taints().any(|taint| taint.input.parameter.is_some());
        if judgement.is_none() && !has_parameter || self.is_excused_by_caller(inner.sink, call) {
            return;
        }

        let path = [self.place(call.name_at)].into_iter().chain(inner.path.iter().cloned()).collect();
        let reported = inner.reported.max(judgement.as_ref().map(|it| it.action));
        let pending = Pending { value, path, reported, call: inner.call.clone(), ..*inner };
        if let Some(judgement) = judgement {
            let is_in_this_file = self.report_at_sink(&pending, &judgement);
            // One flaw blocks once, but is shown also where its data enters.
            if judgement.source.is_some() || !is_in_this_file {
                self.reached.push(Reached {
                    sink: pending.sink,
                    call: self.in_file(call.bytes.start)..self.in_file(call.bytes.end),
                    name_at: self.in_file(call.name_at),
                    action: if is_in_this_file { Action::Warn } else { judgement.action },
                    path: path_from(&judgement, &pending),
                });
            }
        }
        if pending.path.len() < MOST_CALLS {
            self.keep_for_callers(pending);
        }
    }

    /// A check that a rule looks for in the sink's function serves as well in a function that calls that.
    fn is_excused_by_caller(&mut self, number: usize, call: &Call<'_>) -> bool {
        let site = Site { at: self.in_file(call.name_at), call: None, value: "" };
        let unless = &self.sink(number).unless;
        let holds = self.file.scopes.satisfy(&Condition::new(), unless, site, |scope| scope == Scope::Function);
        !self.unless_exhausted(holds)
    }

    /// Returns whether the sink stands in this file.
    fn report_at_sink(&mut self, pending: &Pending, judgement: &Judgement) -> bool {
        let is_in_this_file = pending.path.last().is_some_and(|sink| sink.imported_file == self.file.imported_as);
        if is_in_this_file {
            self.reached.push(Reached {
                sink: pending.sink,
                call: pending.call.clone(),
                name_at: pending.name_at,
                action: judgement.action,
                path: path_from(judgement, pending),
            });
        }
        is_in_this_file
    }

    fn keep_for_callers(&mut self, pending: Pending) {
        for frame in &mut self.frames {
            let is_own = |taint: &Taint| taint.parameter_of(frame.id).is_some() && !taint.cleared.contains(pending.sink);
            if frame.pending.len() < MOST_PENDING && pending.value.taints().any(is_own) {
                frame.pending.push(pending.clone());
            }
        }
    }

    /// The first class that fits the value and that the sink lists decides.
    fn judge(&mut self, number: usize, value: &Value) -> Option<Judgement> {
        self.spend(value.steps_to_use());
        let (rule, sink) = self.file.analysis.plan.code.sink(self.file.analysis.rules, number);
        let lists = |class: Class| sink.block.contains(&class) || sink.warn.contains(&class);
        let counts = |taint: &Taint| {
            let is_stored = taint.input.origin_for(number) == Origin::Stored;
            !taint.cleared.contains(number) && (!is_stored || lists(Class::Stored) && !is_harmless_field(taint))
        };
        if !value.is_constant() && !value.taints().any(counts) {
            return None;
        }

        let mut text = String::new();
        let mut worst: Option<&Taint> = None;
        let mut may_block = value.is_constant();
        for piece in value.pieces.iter() {
            if let Piece::Text(literal) = piece {
                text += literal;
                continue;
            }
            let mut is_safe = true;
            for taint in piece.taints().iter().filter(|taint| counts(taint)) {
                let is_escaped = taint.prepared.contains(number);
                let escaping = rule.syntax.filter(|_| is_escaped).map(|syntax| holes::escaping_after(&text, syntax));
                if escaping == Some(Escaping::Enough) {
                    continue;
                }
                is_safe = false;
                let origin = taint.input.origin_for(number);
                may_block |= origin != Origin::Own && escaping != Some(Escaping::Doubtful);
                worst = worst.filter(|worst| worst.input.origin_for(number) >= origin).or(Some(taint));
            }
            text += if is_safe { SAFE_HOLE } else { HOLE };
        }

        let origin = worst.map(|taint| taint.input.origin_for(number));
        let fits = |class: &Class| match class {
            Class::Request => origin == Some(Origin::Request),
            Class::Built => origin > Some(Origin::Stored) && value.has_literal,
            Class::Unknown => origin > Some(Origin::Stored),
            Class::Stored => origin.is_some() && value.has_literal && value.taints().any(|it| counts(it) && it.input.origin == Origin::Stored),
            Class::Constant => value.is_constant(),
        };
        let class = Class::ALL.into_iter().filter(fits).find(|&class| lists(class))?;
        let site = Site { at: 0, call: None, value: &text };
        let holds = self.file.scopes.satisfy(&sink.with, &sink.unless, site, |scope| scope == Scope::Value);
        self.unless_exhausted(holds).then(|| Judgement {
            action: if may_block && sink.block.contains(&class) { Action::Block } else { Action::Warn },
            source: worst.filter(|_| origin == Some(Origin::Request)).and_then(|taint| taint.input.place.clone()),
        })
    }
}

fn judged_values<'e>(sink: &Sink, call: &'e Evaluated<'_>) -> Vec<&'e Value> {
    let mut judged = Vec::new();
    let positional = call.arguments.iter().filter(|argument| argument.key.is_none());
    for (position, argument) in positional.clone().enumerate() {
        if sink.judges_position(position) {
            judged.push(&argument.value);
        }
    }
    let options = positional.flat_map(|argument| argument.value.entries());
    for named in call.arguments.iter().chain(options) {
        if named.key.as_deref().is_some_and(|key| sink.judges(key) || sink.judges("*")) {
            judged.push(&named.value);
        }
    }
    if let Some(receiver) = call.receiver.as_ref().filter(|_| sink.judges("receiver")) {
        judged.push(&receiver.value);
    }
    judged
}

fn path_from(judgement: &Judgement, pending: &Pending) -> Vec<Place> {
    let Some(source) = judgement.source.clone() else { return Vec::new() };
    let mut path: Vec<Place> = [source].into_iter().chain(pending.path.iter().cloned()).collect();
    path.dedup();
    path
}

fn is_harmless_field(taint: &Taint) -> bool {
    let field = taint.input.name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    field == "0" || HARMLESS_FIELDS.iter().any(|ending| field.ends_with(ending))
}
