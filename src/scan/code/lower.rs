//! Parses code with tree-sitter and lowers it to the common tree, going by each node's role and its children's places.

use tree_sitter::Node as Syntax;

use super::grammar::{Grammar, Role};
use super::tree::{Assign, Call, Case, Function, If, Item, Node, Parameter, Tree, offset_in};
use crate::scan::work::{Exhausted, Work};
use crate::scan::{Language, parser};

const DEEPEST: usize = 100;
const LOGICAL: [&str; 4] = ["&&", "||", "and", "or"];
const COMPARISONS: [&str; 14] = ["==", "===", "!=", "!==", "<", "<=", ">", ">=", "is", "is not", "in", "not in", "=~", "!~"];

pub fn parse<'a>(code: &'a str, written_bytes: usize, language: Language, work: &Work<'_>) -> Result<Tree<'a>, Exhausted> {
    let grammar = Grammar::of(language, code).ok_or(Exhausted)?;
    let syntax = parser::parse(code, &grammar.language, work)?;
    let top = syntax.root_node();
    let mut lowering =
        Lowering { code, grammar, top, cursor: top.walk(), depth: 0, is_too_deep: false, names: Vec::new() };
    let root = lowering.node(top);
    lowering.names.sort_unstable();
    Ok(Tree { code, written_bytes, root, names: lowering.names, has_errors: top.has_error(), is_too_deep: lowering.is_too_deep })
}

struct Lowering<'a, 't> {
    code: &'a str,
    grammar: &'static Grammar,
    top: Syntax<'t>,
    cursor: tree_sitter::TreeCursor<'t>,
    depth: usize,
    is_too_deep: bool,
    names: Vec<usize>,
}

/// A named child, and the field that it fills.
type Child<'t> = (&'t str, Syntax<'t>);

fn field<'t>(children: &[Child<'t>], names: &[&str]) -> Option<Syntax<'t>> {
    children.iter().find(|(field, _)| names.contains(field)).map(|(_, child)| *child)
}

impl<'a, 't> Lowering<'a, 't> {
    fn text(&self, syntax: Syntax<'_>) -> &'a str {
        self.code.get(syntax.byte_range()).unwrap_or_default()
    }

    /// The token between two nodes.
    fn between(&self, left: Syntax<'_>, right: Syntax<'_>) -> &'a str {
        self.code
            .get(left.end_byte()..right.start_byte())
            .unwrap_or_default()
            .trim_matches(|c: char| c.is_whitespace() || c == '\\')
    }

    fn children(&mut self, syntax: Syntax<'t>) -> Vec<Child<'t>> {
        let mut children = Vec::new();
        self.cursor.reset(syntax);
        let mut has_more = self.cursor.goto_first_child();
        while has_more {
            let child = self.cursor.node();
            if child.is_named() && self.grammar.role(child) != Role::Ignored && child.kind_id() != 0 {
                children.push((self.cursor.field_name().unwrap_or_default(), child));
            }
            has_more = self.cursor.goto_next_sibling();
        }
        children
    }

    fn all(&mut self, children: impl IntoIterator<Item = Child<'t>>) -> Vec<Node<'a>> {
        children.into_iter().map(|(_, child)| self.node(child)).collect()
    }

    /// For a place where an expression may serve as a condition.
    fn tested(&mut self, syntax: Syntax<'t>) -> Node<'a> {
        let node = self.node(syntax);
        as_test(node, self.text(syntax))
    }

    /// In a condition, a mere field is tested too.
    fn condition(&mut self, syntax: Syntax<'t>) -> Node<'a> {
        match self.tested(syntax) {
            node @ (Node::Member(..) | Node::Mixture(_)) => Node::Test(self.text(syntax), node.into()),
            node => node,
        }
    }

    fn statements(&mut self, children: impl IntoIterator<Item = Child<'t>>) -> Node<'a> {
        Node::Sequence(children.into_iter().map(|(_, child)| self.tested(child)).collect())
    }

    fn optional(&mut self, syntax: Option<Syntax<'t>>) -> Node<'a> {
        syntax.map(|syntax| self.node(syntax)).unwrap_or_default()
    }

    fn node(&mut self, syntax: Syntax<'t>) -> Node<'a> {
        let role = self.grammar.role(syntax);
        match role {
            Role::Name | Role::Shorthand => return Node::Name(self.text(syntax).trim_start_matches('$')),
            Role::Atom => return Node::Atom(self.text(syntax)),
            Role::Fragment => return Node::Text(unescape(self.text(syntax))),
            Role::Break => return Node::Break,
            Role::Continue => return Node::Continue,
            Role::Ignored => return Node::Nothing,
            _ if self.depth == DEEPEST => {
                self.is_too_deep = true;
                return Node::Nothing;
            }
            _ => {}
        }
        self.depth += 1;
        let children = self.children(syntax);
        let node = self.expression(role, syntax, children);
        self.depth -= 1;
        node
    }

    fn expression(&mut self, role: Role, syntax: Syntax<'t>, children: Vec<Child<'t>>) -> Node<'a> {
        match (role, &children[..]) {
            (Role::Text, []) => {
                Node::Text(unescape(self.text(syntax).trim_start_matches(['@', ':']).trim_matches(['"', '\'', '`'])))
            }
            (Role::Text, _) => Node::Template(self.all(children)),
            (Role::Backticks, _) => {
                let command = Node::Template(self.all(children));
                self.keyword_call("`", syntax, vec![command])
            }
            (Role::First, [(_, child), ..]) | (Role::Last | Role::Label, [.., (_, child)]) if children.len() < 3 => {
                self.node(*child)
            }
            (Role::Member, [(_, object), .., (_, name)]) => self.member(*object, *name),
            (Role::Index, [(_, object), rest @ ..]) => {
                Node::Index(self.node(*object).into(), self.optional(rest.last().map(|key| key.1)).into())
            }
            (Role::Call, [_, ..]) => self.call(syntax, &children),
            (Role::KeywordCall, _) => {
                let keyword =
                    self.text(syntax).split(|c: char| !c.is_alphabetic() && c != '_').next().unwrap_or_default();
                let arguments = self.all(children);
                self.keyword_call(keyword, syntax, arguments)
            }
            (Role::Binary, [(_, left), (_, right)]) => self.operation(*left, *right),
            (Role::Unary, [(_, operand)]) => {
                match self.code.get(syntax.start_byte()..operand.start_byte()).map(str::trim) {
                    Some("!" | "not") => Node::Not(self.condition(*operand).into()),
                    Some("&") => Node::Reference(self.node(*operand).into()),
                    Some("*") => self.node(*operand),
                    _ => Node::Mixture(self.all(children)),
                }
            }
            (Role::Cast, [_, ..]) => {
                let declared = field(&children, &["type"]).or(syntax.child_by_field_name("type_arguments"));
                let value = children.iter().rfind(|(field, _)| !matches!(*field, "type" | "dimensions"));
                Node::Cast(
                    self.type_name(declared).unwrap_or_default(),
                    self.optional(value.map(|value| value.1)).into(),
                )
            }
            (Role::Collection | Role::Arguments, _) => Node::Collection(self.items(&children)),
            (Role::Pair, [.., (_, value)]) => self.node(*value),
            (Role::Comprehension, [body, clauses @ ..]) => {
                Node::Sequence(self.all(clauses.iter().chain([body]).copied()))
            }
            (Role::Assign, [_, ..]) => self.assignment(syntax, &children, None),
            (Role::Alias, [value, target]) => self.assignment(syntax, &[*target, ("value", value.1)], None),
            _ => self.statement(role, syntax, children),
        }
    }

    fn statement(&mut self, role: Role, syntax: Syntax<'t>, children: Vec<Child<'t>>) -> Node<'a> {
        match (role, &children[..]) {
            (Role::If | Role::Unless, [_, ..]) => self.conditional(role, &children, &[]),
            (Role::Postfix, [then, (_, condition), (_, otherwise)]) => {
                self.conditional(role, &[*then, ("condition", *condition), ("alternative", *otherwise)], &[])
            }
            (Role::Assert, [(_, condition), ..]) => self.conditional(role, &[("condition", *condition)], &[]),
            (Role::Switch, _) => self.switch(&children),
            (Role::Each, [_, _, ..]) => self.each(&children),
            (Role::Function, _) => self.function(syntax, &children),
            (Role::Class, _) => {
                let name = field(&children, &["name", "type"]).map_or("", |name| self.text(name));
                let members = children.into_iter().filter(|(field, _)| *field != "name");
                Node::Class(last_name(name), Node::Mixture(self.all(members)).into())
            }
            (Role::Sequence, _) => self.statements(children),
            (Role::Maybe, _) => Node::Maybe(self.statements(children).into()),
            (Role::Return, _) => {
                let values = children.into_iter().map(|(_, child)| self.tested(child)).collect();
                Node::Return(self.keyword_call("return", syntax, values).into())
            }
            (Role::Throw, _) => Node::Sequence(self.all(children).into_iter().chain([Node::Throw]).collect()),
            // Ruby's heredoc has its text after the statement, where it must not be taken for a statement of its own.
            (_, []) if syntax.kind() == "heredoc_beginning" => self.heredoc(syntax),
            _ => match field(&children, &["type"]) {
                Some(declared) => self.declaration(declared, &children),
                None => Node::Mixture(self.all(children)),
            },
        }
    }

    fn member(&mut self, object: Syntax<'t>, name: Syntax<'t>) -> Node<'a> {
        let object = self.node(object);
        // C++ nests `a::b::c` to the right.
        fn append<'a>(object: Node<'a>, name: Node<'a>) -> Node<'a> {
            match name {
                Node::Name(name) | Node::Atom(name) => Node::Member(object.into(), name),
                Node::Member(inner, name) => Node::Member(append(object, *inner).into(), name),
                other => Node::Index(object.into(), other.into()),
            }
        }
        append(object, self.node(name))
    }

    fn call(&mut self, syntax: Syntax<'t>, children: &[Child<'t>]) -> Node<'a> {
        let is_tail = |(field, child): &Child<'t>| {
            matches!(*field, "arguments" | "block" | "initializer") || self.grammar.role(*child) == Role::Arguments
        };
        let (head, tail) = children.split_at(children.iter().position(is_tail).unwrap_or(children.len()));
        let callee = match head {
            [(_, object), .., (_, name)] => self.member(*object, *name),
            _ => self.optional(head.first().map(|callee| callee.1)),
        };
        let (mut arguments, mut end) = (Vec::new(), syntax.end_byte());
        for &(field, child) in tail {
            match self.grammar.role(child) {
                Role::Arguments | Role::Collection => {
                    let items = self.children(child);
                    arguments.extend(self.items(&items));
                }
                // A tag decides itself what becomes of a template's holes, which is how such libraries bind values.
                Role::Text => return Node::Sequence(vec![self.node(child), Node::Name("TAGGED")]),
                _ => arguments.push(Item { key: None, value: self.node(child) }),
            }
            end = if field == "block" { child.start_byte() } else { end };
        }
        let name_at = self.name_at(&callee, syntax);
        Node::Call(Call { callee, arguments, bytes: syntax.start_byte()..end, name_at }.into())
    }

    fn keyword_call(&mut self, keyword: &'a str, syntax: Syntax<'t>, values: Vec<Node<'a>>) -> Node<'a> {
        self.names.push(syntax.start_byte());
        let arguments = values.into_iter().map(|value| Item { key: None, value }).collect();
        Node::Call(
            Call { callee: Node::Name(keyword), arguments, bytes: syntax.byte_range(), name_at: syntax.start_byte() }
                .into(),
        )
    }

    /// Where the last name of a path stands.
    fn name_at(&mut self, path: &Node<'a>, syntax: Syntax<'t>) -> usize {
        let at = match path {
            Node::Name(name) | Node::Member(_, name) => offset_in(self.code, name),
            Node::Cast(_, inner) => return self.name_at(inner, syntax),
            _ => None,
        };
        let at = at.unwrap_or(syntax.start_byte());
        self.names.push(at);
        at
    }

    fn items(&mut self, children: &[Child<'t>]) -> Vec<Item<'a>> {
        let item = |&(_, child): &Child<'t>| {
            let role = self.grammar.role(child);
            let parts = if matches!(role, Role::Pair | Role::Assign) { self.children(child) } else { Vec::new() };
            let (key, value) = match &parts[..] {
                [(_, key), .., (_, value)] => (Some(*key), *value),
                [(_, key)] if self.text(child).ends_with(':') => (Some(*key), *key),
                _ => (
                    (role == Role::Shorthand
                        || self.text(child).starts_with(|c: char| c.is_alphabetic())
                            && child.kind() == "object_assignment_pattern")
                        .then_some(child),
                    child,
                ),
            };
            let key = key.map(|key| {
                let name = self.text(key).split('=').next().unwrap_or_default().trim_matches([' ', '"', '\'', ':']);
                self.name_at(&Node::Name(name), key);
                (name, child.byte_range())
            });
            let mut value = self.node(value);
            if let Some((name, _)) = key.as_ref().filter(|_| role == Role::Pair) {
                value.name_function(name);
            }
            Item { key, value }
        };
        children.iter().map(item).collect()
    }

    /// A long chain such as `a + b + c` nests to the left, so it is flattened in a loop.
    fn operation(&mut self, mut left: Syntax<'t>, right: Syntax<'t>) -> Node<'a> {
        let (operator, mut operands) = (self.operator(left, right), vec![right]);
        while self.grammar.role(left) == Role::Binary {
            match self.children(left)[..] {
                [(_, inner), (_, right)] if self.operator(inner, right) == operator => {
                    operands.push(right);
                    left = inner;
                }
                _ => break,
            }
        }
        operands.push(left);
        let operand = |syntax| match operator {
            _ if LOGICAL.contains(&operator) => self.condition(syntax),
            _ if COMPARISONS.contains(&operator) && self.grammar.role(syntax) == Role::Call => self.tested(syntax),
            _ => self.node(syntax),
        };
        Node::Operation(operator, operands.into_iter().rev().map(operand).collect())
    }

    /// The operator between two operands, without a comment that follows it.
    fn operator(&self, left: Syntax<'t>, right: Syntax<'t>) -> &'a str {
        let between = self.between(left, right);
        let lines = between.lines().map(|line| {
            line.split(" #")
                .next()
                .unwrap_or(line)
                .split(" //")
                .next()
                .unwrap_or(line)
                .trim_matches([' ', '\t', '\r', '\\'])
        });
        lines
            .into_iter()
            .find(|line| {
                !line.is_empty() && (between.len() == 2 || !line.starts_with(['#']) && !line.starts_with("//"))
            })
            .unwrap_or(between)
    }

    /// `String a = x, b;`: one type for several variables.
    fn declaration(&mut self, declared: Syntax<'t>, children: &[Child<'t>]) -> Node<'a> {
        let variable = |&(field, child): &Child<'t>| match self.grammar.role(child) {
            Role::Assign => {
                let parts = self.children(child);
                self.assignment(child, &parts, Some(declared))
            }
            _ if field == "declarator" => self.assignment(child, &[(field, child)], Some(declared)),
            _ => self.node(child),
        };
        Node::Sequence(children.iter().filter(|(field, _)| *field != "type").map(variable).collect())
    }

    fn assignment(&mut self, syntax: Syntax<'t>, children: &[Child<'t>], declared: Option<Syntax<'t>>) -> Node<'a> {
        let declared_type = self.type_name(field(children, &["type"]).or(declared));
        let parts: Vec<Child<'t>> =
            children.iter().filter(|(field, _)| !matches!(*field, "type" | "alternative")).copied().collect();
        let Some(&(_, written)) = parts.first() else { return Node::Nothing };
        let source = parts[1..].last().filter(|(field, _)| *field != "name").map(|value| value.1);
        let operator = source
            .map_or("", |source| self.between(written, source))
            .strip_suffix('=')
            .filter(|it| matches!(*it, "+" | "." | "%" | "||" | "??" | "<<" | "-" | "*" | "|"));
        let (target, mut value) = match (self.node(written), self.optional(source)) {
            // Go has lists on both sides even of `+=`.
            (Node::Collection(mut targets), Node::Collection(mut values))
                if operator.is_some() && targets.len() == 1 && values.len() == 1 =>
            {
                (targets.remove(0).value, values.remove(0).value)
            }
            sides => sides,
        };
        // `std::ifstream in(path)` calls its type.
        if let (Node::Collection(arguments), Some(Role::Arguments)) =
            (&mut value, source.map(|source| self.grammar.role(source)))
        {
            let callee = self.optional(declared);
            let name_at = self.name_at(&callee, syntax);
            value = Node::Call(
                Call { callee, arguments: std::mem::take(arguments), bytes: syntax.byte_range(), name_at }.into(),
            );
        }
        if let Node::Name(name) | Node::Member(_, name) = target {
            value.name_function(name);
        }
        let value = as_test(value, source.map_or("", |source| self.text(source)));
        let name_at = self.name_at(&target, syntax);
        Node::Assign(
            Assign {
                target,
                operator: operator.unwrap_or_default(),
                value,
                declared_type,
                bytes: syntax.byte_range(),
                name_at,
            }
            .into(),
        )
    }

    /// `later` are the `elif` and `else` clauses that follow this one.
    fn conditional(&mut self, role: Role, children: &[Child<'t>], later: &[Child<'t>]) -> Node<'a> {
        let Some(test) = field(children, &["condition"]) else {
            return Node::Sequence(self.all(children.iter().copied()));
        };
        let initializer = self.optional(field(children, &["initializer"]));
        let condition = self.condition(test);
        let body = children.iter().filter(|(field, _)| !matches!(*field, "condition" | "initializer" | "alternative"));
        let then = self.statements(body.copied());
        let alternatives: Vec<Child<'t>> =
            children.iter().filter(|(field, _)| *field == "alternative").chain(later).copied().collect();
        let otherwise = match &alternatives[..] {
            [(_, next), later @ ..] if !later.is_empty() && self.depth < DEEPEST => {
                let parts = self.children(*next);
                self.depth += 1;
                let chain = self.conditional(Role::If, &parts, later);
                self.depth -= 1;
                chain
            }
            _ => self.statements(alternatives),
        };
        let (then, otherwise) = if role == Role::Unless { (otherwise, then) } else { (then, otherwise) };
        Node::If(If { initializer, condition, then, otherwise }.into())
    }

    fn switch(&mut self, children: &[Child<'t>]) -> Node<'a> {
        let subject = self.optional(field(children, &["value", "condition", "subject"]));
        let arms = match field(children, &["body"]) {
            Some(body) => self.children(body),
            None => children.iter().filter(|(field, _)| field.is_empty()).copied().collect(),
        };
        let case = |(_, arm): Child<'t>| {
            let (role, parts) = (self.grammar.role(arm), self.children(arm));
            let has_label_nodes = parts.iter().any(|(_, part)| self.grammar.role(*part) == Role::Label);
            let is_label = |(field, part): &Child<'t>| {
                if has_label_nodes { self.grammar.role(*part) == Role::Label } else { *field == "value" }
            };
            let (labels, body): (Vec<_>, Vec<_>) = parts.into_iter().partition(is_label);
            let labels: Vec<_> =
                labels.into_iter().filter(|(_, label)| !matches!(self.text(*label), "default" | "_")).collect();
            let falls_through = role == Role::OpenCase || body.is_empty();
            Case { labels: self.all(labels), body: Node::Sequence(self.all(body)), falls_through }
        };
        Node::Switch(subject.into(), arms.into_iter().map(case).collect())
    }

    fn each(&mut self, children: &[Child<'t>]) -> Node<'a> {
        let (variable, collection) = match field(children, &["right", "value"]) {
            Some(collection) => (field(children, &["left", "name", "pattern", "declarator"]), collection),
            None => (Some(children[1].1), children[0].1),
        };
        let each = Node::Each(self.optional(variable).into(), self.node(collection).into());
        let body = self.all(children.iter().filter(|(field, _)| matches!(*field, "body" | "alternative")).copied());
        Node::Sequence(vec![each, Node::Maybe(Node::Sequence(body).into())])
    }

    fn function(&mut self, syntax: Syntax<'t>, children: &[Child<'t>]) -> Node<'a> {
        // In C the name and the parameters are inside the declarator, under any pointers.
        let mut signature = children.to_vec();
        while let (None, Some(inner)) =
            (field(&signature, &["parameters", "parameter"]), field(&signature, &["declarator"]))
        {
            signature = self.children(inner);
        }
        let parameters = match field(&signature, &["parameters", "parameter"]) {
            Some(list) if self.grammar.role(list) == Role::Parameters => self.children(list),
            single => single.map(|single| ("", single)).into_iter().collect(),
        };
        let parameters = parameters.into_iter().flat_map(|(_, parameter)| self.parameters(parameter)).collect();
        let body = field(children, &["body"]);
        let decorators = self.code.get(..syntax.start_byte()).unwrap_or_default().trim_end().rsplit_terminator('\n');
        let decorated: usize = decorators
            .take(8)
            .take_while(|line| line.trim_start().starts_with(['@', '#']))
            .map(|line| line.len() + 40)
            .sum();
        let header = self.code.floor_char_boundary(syntax.start_byte().saturating_sub(decorated))
            ..body.map_or(syntax.end_byte(), |body| body.start_byte());
        let name = field(&signature, &["name", "declarator"]).map(|name| self.text(name));
        let receiver = field(children, &["receiver"]).map(|list| self.text(list).trim_matches(['(', ')']));
        let (receiver, class) = receiver.and_then(|it| it.split_once(' ')).unzip();
        let is_block = |body: Syntax<'_>| self.grammar.role(body) == Role::Sequence;
        let function = Function {
            name: name.filter(|_| body.is_some()),
            start: syntax.start_byte(),
            class: class.map(last_name),
            receiver,
            is_expression: body.is_some_and(|body| !is_block(body)),
            header: self.code.get(header).unwrap_or_default(),
            parameters,
            body: body.map(|body| self.tested(body)).unwrap_or_default(),
        };
        Node::Function(function.into())
    }

    /// Go declares several in one, as in `a, b string`.
    fn parameters(&mut self, syntax: Syntax<'t>) -> Vec<Parameter<'a>> {
        let parts = if self.grammar.role(syntax) == Role::Mixture { self.children(syntax) } else { Vec::new() };
        let mut targets: Vec<_> = parts
            .iter()
            .filter(|(field, _)| matches!(*field, "name" | "pattern" | "declarator"))
            .map(|it| it.1)
            .collect();
        if targets.is_empty() {
            targets.push(parts.iter().find(|(field, _)| *field != "type").map_or(syntax, |part| part.1));
        }
        let declared = field(&parts, &["type"]);
        let parameter = |target| Parameter {
            target: self.node(target),
            declaration: self.text(syntax),
            declared_type: self.type_name(declared),
        };
        targets.into_iter().map(parameter).collect()
    }

    fn heredoc(&mut self, start: Syntax<'t>) -> Node<'a> {
        let line_end =
            self.code.get(start.end_byte()..).and_then(|rest| rest.find('\n')).map(|at| start.end_byte() + at + 1);
        let mut inner = line_end.and_then(|at| self.top.named_descendant_for_byte_range(at, at + 1));
        while let Some(part) = inner.filter(|part| part.kind() != "heredoc_body") {
            inner = part.parent();
        }
        self.optional(inner)
    }

    /// A type as a dotted name, without its arguments and sigils.
    fn type_name(&self, syntax: Option<Syntax<'_>>) -> Option<String> {
        let text = self.text(syntax?).trim_start_matches([':', ' ', '*', '&', '?', '<']).trim_start_matches("mut ");
        Some(text.split(['<', '>', '?']).next()?.trim().replace("::", "."))
    }
}

/// Marks a node as one that the guards are matched on, if it is of a kind that can test something.
fn as_test<'a>(node: Node<'a>, text: &'a str) -> Node<'a> {
    match node {
        Node::Call(_) | Node::Index(..) => Node::Test(text, node.into()),
        Node::Operation(operator, _) if COMPARISONS.contains(&operator) => Node::Test(text, node.into()),
        // Go has a list even where there is one value.
        Node::Collection(mut items) if items.len() == 1 && !text.starts_with(['[', '(', '{']) && items[0].key.is_none() => {
            items[0].value = as_test(std::mem::take(&mut items[0].value), text);
            Node::Collection(items)
        }
        _ => node,
    }
}

/// The name of a type, without its module, its sigils and its arguments.
fn last_name(written: &str) -> &str {
    let path = written.split(['<', '[']).next().unwrap_or_default();
    path.rsplit([':', '.', '*', ' ']).next().unwrap_or_default()
}

/// Only the escapes that matter to a rule's pattern.
fn unescape(text: &str) -> String {
    if !text.contains('\\') {
        return text.to_owned();
    }
    [("\\\n", ""), ("\\n", "\n"), ("\\t", "\t"), ("\\\"", "\""), ("\\'", "'")]
        .iter()
        .fold(text.to_owned(), |text, (escape, plain)| text.replace(escape, plain))
}
