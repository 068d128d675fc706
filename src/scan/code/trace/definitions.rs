//! The named functions that stand outside any other, and which of them a call means.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::summary::Summary;
use crate::scan::code::tree::{Function, Node};

const CONSTRUCTORS: [&str; 4] = ["__init__", "constructor", "initialize", "__construct"];
/// A call is compared with no more functions of its name than this.
const MOST_NAMESAKES: usize = 32;

#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub function: &'a Function<'a>,
    pub class: Option<&'a str>,
}

impl Definition<'_> {
    pub fn is_constructor(&self) -> bool {
        self.function.name.is_some_and(|name| CONSTRUCTORS.contains(&name) || Some(name) == self.class)
    }

    /// A constructor is called by the name of its class.
    fn called_name(&self) -> &str {
        self.class.filter(|_| self.is_constructor()).or(self.function.name).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Definitions<'a> {
    all: Vec<Definition<'a>>,
    /// Where the functions of those start.
    starts: HashSet<usize>,
    pub module: Module,
}

/// The summaries of a file's functions. It outlives the file's tree, for the files that import it.
#[derive(Default)]
pub struct Module {
    by_name: HashMap<String, Vec<Summarised>>,
}

struct Summarised {
    /// Its place among the definitions.
    number: usize,
    class: Option<String>,
    summary: Rc<Summary>,
}

impl<'a> Definitions<'a> {
    pub fn of(root: &'a Node<'a>) -> Self {
        let mut definitions = Self::default();
        definitions.collect(root, None);
        definitions
    }

    fn collect(&mut self, node: &'a Node<'a>, class: Option<&'a str>) {
        match node {
            Node::Function(function) if function.name.is_some() => {
                self.all.push(Definition { function, class: function.class.or(class) });
                self.starts.insert(function.start);
            }
            Node::Function(_) => {}
            Node::Class(name, body) => self.collect(body, Some(name)),
            _ => node.for_each_child(&mut |child| self.collect(child, class)),
        }
    }

    pub fn holds(&self, function: &Function<'_>) -> bool {
        self.starts.contains(&function.start)
    }

    pub fn get(&self, number: usize) -> Definition<'a> {
        self.all[number]
    }

    /// Their numbers, with constructors first, and each after those that it calls unless they call it back.
    pub fn callees_first(&self) -> Vec<usize> {
        let mut by_name: HashMap<&str, Vec<usize>> = HashMap::default();
        for (number, definition) in self.all.iter().enumerate() {
            by_name.entry(definition.called_name()).or_default().push(number);
        }
        let (constructors, others): (Vec<usize>, Vec<usize>) =
            (0..self.all.len()).partition(|&number| self.all[number].is_constructor());

        // A chain of calls can be longer than the stack is deep.
        let mut pending: Vec<Visit> = constructors.into_iter().chain(others).rev().map(Visit::Enter).collect();
        let mut is_entered = vec![false; self.all.len()];
        let mut order = Vec::new();
        while let Some(visit) = pending.pop() {
            match visit {
                Visit::Leave(number) => order.push(number),
                Visit::Enter(number) if is_entered[number] => {}
                Visit::Enter(number) => {
                    is_entered[number] = true;
                    pending.push(Visit::Leave(number));
                    each_called_name(&self.all[number].function.body, &mut |name| {
                        let callees = by_name.get(name).into_iter().flatten().take(MOST_NAMESAKES);
                        pending.extend(callees.filter(|&&callee| !is_entered[callee]).copied().map(Visit::Enter));
                    });
                }
            }
        }
        order
    }

    pub fn set_summary(&mut self, number: usize, summary: Rc<Summary>) {
        let definition = self.all[number];
        let namesakes = self.module.by_name.entry(definition.called_name().to_owned()).or_default();
        if let Some(known) = namesakes.iter_mut().find(|known| known.number == number) {
            known.summary = summary;
        } else if namesakes.len() < MOST_NAMESAKES {
            namesakes.push(Summarised { number, class: definition.class.map(str::to_owned), summary });
        }
    }

    pub fn into_module(self) -> Module {
        self.module
    }
}

enum Visit {
    Enter(usize),
    Leave(usize),
}

fn each_called_name<'a>(node: &'a Node<'a>, found: &mut impl FnMut(&'a str)) {
    if let Node::Call(call) = node {
        match &call.callee {
            Node::Member(class, "new") if let Node::Name(name) = **class => found(name),
            Node::Name(name) | Node::Member(_, name) => found(name),
            _ => {}
        }
    }
    node.for_each_child(&mut |child| each_called_name(child, found));
}

impl Module {
    /// Of the functions with this name in a class that fits, the one that takes so many arguments, or else the first.
    pub fn find(&self, name: &str, arguments: usize, fits: impl Fn(Option<&str>) -> bool) -> Option<Rc<Summary>> {
        let fitting = || self.by_name.get(name).into_iter().flatten().filter(|it| fits(it.class.as_deref()));
        let best = fitting().find(|it| it.summary.parameter_names.len() == arguments).or_else(|| fitting().next());
        best.map(|it| it.summary.clone())
    }
}
