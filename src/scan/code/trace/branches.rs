//! Where control may go either way, both ways run and their variables are merged. Where a condition is constant, only
//! one does.

use super::interpret::Interpreter;
use super::proof::Proof;
use super::state::Layer;
use super::taint::Sinks;
use super::value::Value;
use crate::scan::code::tree::{Case, If, Node};

/// What merging one variable or proof costs of the request's work.
const STEPS_PER_CHANGE: usize = 300;
/// Each case starts a run of its own too, so a long row of them need not be walked to its end.
const MOST_FALLS: usize = 16;

impl<'a> Interpreter<'a> {
    pub fn branch(&mut self, branch: &'a If<'a>) -> Value {
        self.eval(&branch.initializer);
        let condition = self.eval(&branch.condition);
        if let Some(holds) = condition.is_true() {
            return self.eval(if holds { &branch.then } else { &branch.otherwise });
        }

        let test = condition.test.unwrap_or_default();
        // Which outcome of an undirected test is the safe one shows only in what each branch then does, so it holds in both.
        let run = |this: &mut Self, body: &'a Node<'a>, proofs: &[Proof]| {
            this.state.assume(proofs);
            this.state.assume(&test.undirected);
            this.eval(body)
        };
        self.either(|this| run(this, &branch.then, &test.if_true), |this| run(this, &branch.otherwise, &test.if_false))
    }

    /// Runs two ways from the same state, and merges what comes out of them.
    pub fn either(&mut self, first: impl FnOnce(&mut Self) -> Value, second: impl FnOnce(&mut Self) -> Value) -> Value {
        let first = self.in_layer(first);
        let second = self.in_layer(second);
        self.join(first, second)
    }

    pub fn join(&mut self, (first_value, first): (Value, Layer), (second_value, second): (Value, Layer)) -> Value {
        match (first.has_left, second.has_left) {
            (true, false) => {
                self.state.keep(second);
                second_value
            }
            (false, true) => {
                self.state.keep(first);
                first_value
            }
            _ => {
                self.state.merge(&first, &second);
                first_value.either(&second_value)
            }
        }
    }

    pub fn in_layer(&mut self, run: impl FnOnce(&mut Self) -> Value) -> (Value, Layer) {
        self.state.open();
        let value = run(self);
        let layer = self.state.close();
        self.spend_on(&layer);
        (layer.proven(value), layer)
    }

    pub fn spend_on(&mut self, layer: &Layer) {
        let sizes = layer.variables.values().map(|value| STEPS_PER_CHANGE + value.steps_to_use());
        self.spend(sizes.sum::<usize>() + layer.proofs.len() * STEPS_PER_CHANGE);
    }

    pub fn switch(&mut self, subject: &'a Node<'a>, cases: &'a [Case<'a>]) -> Value {
        let subject = self.eval(subject);
        let mut labels: Vec<Vec<Value>> = Vec::new();
        for case in cases {
            let alternatives = |label: Value| match &label.items {
                Some(items) => items.iter().map(|item| item.value.clone()).collect(),
                None => vec![label],
            };
            labels.push(self.each(&case.labels).into_iter().flat_map(alternatives).collect());
        }

        let default = labels.iter().position(Vec::is_empty);
        if subject.as_key().is_some() && labels.iter().flatten().all(|label| label.as_key().is_some()) {
            let chosen = labels.iter().position(|labels| labels.iter().any(|label| label.text() == subject.text()));
            return self.run_cases(&cases[chosen.or(default).unwrap_or(cases.len())..]);
        }

        let equals_label = if subject.taints().any(|it| it.is_derived) { Sinks::None } else { Sinks::All };
        let mut starts = Vec::new();
        for (case, labels) in labels.iter().enumerate() {
            let is_fixed = !labels.is_empty() && !labels.iter().any(Value::is_risky);
            let proofs = if is_fixed { Proof::of_all(subject.taints(), &equals_label) } else { Vec::new() };
            starts.push(Start { case, proofs });
        }
        if default.is_none() {
            starts.push(Start { case: cases.len(), proofs: Vec::new() });
        }
        self.any_case(cases, &starts)
    }

    /// Halving keeps the recursion shallow, however many cases there are.
    fn any_case(&mut self, cases: &'a [Case<'a>], starts: &[Start]) -> Value {
        match starts {
            [] => Value::safe(),
            [start] => {
                self.state.assume(&start.proofs);
                self.run_cases(&cases[start.case..])
            }
            _ => {
                let (first, second) = starts.split_at(starts.len() / 2);
                self.either(|this| this.any_case(cases, first), |this| this.any_case(cases, second))
            }
        }
    }

    fn run_cases(&mut self, cases: &'a [Case<'a>]) -> Value {
        let mut value = Value::unset();
        self.state.top.has_broken = false;
        for case in cases.iter().take(MOST_FALLS) {
            value = self.eval(&case.body);
            if std::mem::take(&mut self.state.top.has_broken) || self.state.top.has_left || !case.falls_through {
                break;
            }
        }
        value
    }
}

/// A case at which a switch may begin, and what is then known of its subject.
struct Start {
    case: usize,
    proofs: Vec<Proof>,
}
