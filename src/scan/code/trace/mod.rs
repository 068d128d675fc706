//! Follows values through a parsed file, once for all sinks.
//!
//! The [`Interpreter`] runs each statement once, on what is known of each [`Value`](value::Value): its literal text, and
//! the [`Taint`](taint::Taint)s in its holes. A taint names an input, and the sinks for which it has been made safe.
//! A condition yields [`Proof`](proof::Proof)s about inputs, which hold in one of its branches.
//!
//! Each function is run once, with taints that stand for its parameters. That gives its
//! [`Summary`](summary::Summary): what it returns, what it proves, and which sinks its parameters reach. A caller fills
//! the summary in with its arguments, be it in the same file or in another.

mod branches;
mod calls;
mod conditions;
mod definitions;
mod functions;
mod interpret;
mod library;
mod operators;
mod proof;
mod replace;
mod sinks;
mod state;
mod summary;
mod taint;
mod value;
mod variables;

use std::rc::Rc;

pub use self::definitions::Module;
use self::interpret::Interpreter;
pub use self::sinks::Reached;
pub use self::summary::Summary;
pub use self::taint::{Place, Sinks};
use super::imports::Imports;
use super::scope::Scopes;
use super::tree::Tree;
use super::{Analysis, Cues};
use crate::scan::work::Exhausted;

/// A text to trace, and all that is known of it without its tree.
pub struct File<'a> {
    pub analysis: &'a Analysis<'a>,
    pub scopes: &'a Scopes<'a>,
    pub cues: &'a Cues,
    pub imports: Imports,
    pub path: Option<&'a str>,
    /// Its path, if it is only read for another file's sake.
    pub imported_as: Option<Rc<str>>,
    /// How many imports lie between it and the file that is being checked.
    pub distance: usize,
}

/// The tree's code starts at `offset` in the file. Returns the findings, and the summaries of its functions.
pub fn run<'a>(file: &'a File<'a>, tree: &'a Tree<'a>, offset: usize) -> Result<(Vec<Reached>, Module), Exhausted> {
    Interpreter::new(file, tree, offset).run()
}
