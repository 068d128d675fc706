//! The one tree into which every language is lowered. It keeps only what moves a value from one place to another.

use std::ops::Range;

pub struct Tree<'a> {
    pub code: &'a str,
    pub root: Node<'a>,
    /// Where the names of calls and assignments stand, in order.
    pub names: Vec<usize>,
    pub has_errors: bool,
    /// Part of it was left out, so as not to run out of stack.
    pub is_too_deep: bool,
}

impl Tree<'_> {
    /// Whether a call or an assignment at this offset may be missing from the tree, or be incomplete in it.
    pub fn has_lost(&self, at: usize) -> bool {
        self.is_too_deep || self.has_errors && self.names.binary_search(&at).is_err()
    }
}

/// Statements are expressions too. Offsets are into the parsed code.
#[derive(Default)]
pub enum Node<'a> {
    #[default]
    Nothing,
    Text(String),
    /// A number, a boolean or a null, as written.
    Atom(&'a str),
    Name(&'a str),
    Member(Box<Node<'a>>, &'a str),
    Index(Box<Node<'a>>, Box<Node<'a>>),
    Call(Box<Call<'a>>),
    /// Literal text with holes.
    Template(Vec<Node<'a>>),
    /// Operands with the same operator between each two.
    Operation(&'a str, Vec<Node<'a>>),
    Not(Box<Node<'a>>),
    /// An address that is taken, so that a call can fill it.
    Reference(Box<Node<'a>>),
    Cast(String, Box<Node<'a>>),
    /// A list or a mapping.
    Collection(Vec<Item<'a>>),
    Assign(Box<Assign<'a>>),
    If(Box<If<'a>>),
    Switch(Box<Node<'a>>, Vec<Case<'a>>),
    /// A variable, and the collection whose items it takes.
    Each(Box<Node<'a>>, Box<Node<'a>>),
    Function(Box<Function<'a>>),
    /// In order. Its value is that of the last.
    Sequence(Vec<Node<'a>>),
    /// Code that may or may not run, such as a loop's body or a handler.
    Maybe(Box<Node<'a>>),
    /// Something else, whose value may come from any of its parts.
    Mixture(Vec<Node<'a>>),
    Return(Box<Node<'a>>),
    Throw,
    Continue,
    Break,
}

/// An item of a collection, or an argument.
pub struct Item<'a> {
    pub key: Option<(&'a str, Range<usize>)>,
    pub value: Node<'a>,
}

pub struct Call<'a> {
    pub callee: Node<'a>,
    pub arguments: Vec<Item<'a>>,
    pub bytes: Range<usize>,
    pub name_at: usize,
}

pub struct Assign<'a> {
    pub target: Node<'a>,
    /// `+` for `+=`, and empty for `=`.
    pub operator: &'a str,
    pub value: Node<'a>,
    pub declared_type: Option<String>,
    pub bytes: Range<usize>,
    pub name_at: usize,
}

pub struct If<'a> {
    pub condition: Node<'a>,
    pub condition_text: &'a str,
    pub then: Node<'a>,
    pub otherwise: Node<'a>,
}

pub struct Case<'a> {
    /// None for the default.
    pub labels: Vec<Node<'a>>,
    pub body: Node<'a>,
    pub falls_through: bool,
}

pub struct Function<'a> {
    pub name: Option<&'a str>,
    /// From its decorators to its body.
    pub header: &'a str,
    pub parameters: Vec<Parameter<'a>>,
    pub body: Node<'a>,
}

pub struct Parameter<'a> {
    pub target: Node<'a>,
    pub declaration: &'a str,
    pub declared_type: Option<String>,
}
