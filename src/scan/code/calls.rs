//! Runs a call: as a sink, a source, a sanitiser, a function of the same text, a known one, or an unknown one.

use super::interpret::{Interpreter, is_constant_name, path_of, typed};
use super::library::{Effect, effect};
use super::tree::{Call, Node};
use super::value::{Exact, Items, Origin, Value};
use crate::scan::words::Words;

/// Names in lower case that stand for a module even where a fragment has lost its imports.
static MODULES: Words = Words::new(
    "os path fmt strings filepath util re std java javax org com textwrap string posixpath configparser \
    collections io base64 binascii codecs urllib html json hex shlex helpers utils",
);
/// How the names of calls start that fetch something from outside, whatever they are given.
const READERS: [&str; 14] = [
    "get",
    "read",
    "recv",
    "input",
    "raw_input",
    "fetch",
    "load",
    "env",
    "next",
    "prompt",
    "ask",
    "find",
    "query",
    "lookup",
];
/// Calls to functions in the same text are followed this deep.
const DEEPEST_CALL: usize = 2;

/// A call whose parts have been evaluated.
pub(super) struct Evaluated<'a> {
    pub call: &'a Call<'a>,
    pub name: &'a str,
    /// The object before the dot, unless that is only a module or a class.
    pub receiver: Option<(&'a Node<'a>, Value)>,
    pub arguments: Items,
}

impl Evaluated<'_> {
    pub(super) fn values(&self) -> impl DoubleEndedIterator<Item = &Value> + Clone {
        self.receiver.iter().map(|(_, value)| value).chain(self.arguments.iter().map(|(_, value)| value))
    }
}

impl<'a> Interpreter<'a> {
    pub(super) fn call(&mut self, call: &'a Call<'a>) -> Value {
        let (callee, cast) = match &call.callee {
            Node::Cast(name, inner) => (&**inner, Some(name)),
            callee => (callee, None),
        };
        let (name, object, resolved) = match callee {
            Node::Member(object, name) => {
                let value = self.eval(object);
                let resolved = value.path.as_ref().map(|path| format!("{path}.{name}"));
                (*name, Some((&**object, value)), resolved)
            }
            _ => (
                if let Node::Name(name) = callee { *name } else { "" },
                None,
                self.eval(callee).path.as_deref().map(str::to_owned),
            ),
        };
        let written = path_of(callee);
        let paths = || written.iter().chain(&resolved).map(String::as_str);
        let arguments = self.arguments(call, name, object.as_ref().map(|(_, value)| value));
        let receiver = object.filter(|(node, value)| !self.is_namespace(node, value, name));
        let evaluated = Evaluated { call, name, receiver, arguments };

        if paths().any(|path| self.sink.calls.hold(path)) {
            self.judge(&evaluated);
        }
        let value = if paths().any(|path| self.is_source(Some(path))) {
            let keys = evaluated.arguments.iter().filter_map(|(_, key)| key.as_key()).take(1).map(|key| &**key);
            let input = Value::input(
                Origin::Request,
                &written.as_deref().into_iter().chain(keys).collect::<Vec<_>>().join("."),
            );
            self.fill_references(&evaluated, &input);
            input
        } else if paths().any(|path| self.names_hold(|flow| &flow.sanitisers, &self.sink.sanitisers, path))
            || is_named_sanitiser(name)
        {
            evaluated.values().for_each(|value| self.mention(value));
            Value::safe()
        } else {
            self.helper(&evaluated)
                .or_else(|| self.library(&evaluated, written.as_deref().unwrap_or_default()))
                .unwrap_or_else(|| self.unknown(&evaluated))
        };
        let path = match (name, evaluated.arguments.first()) {
            ("require" | "__import__", Some((_, module))) => Some(module.text.trim_start_matches("node:").into()),
            ("promisify", Some((_, function))) => function.path.clone(),
            _ if matches!(effect(name), Some(Effect::Append)) && evaluated.receiver.is_some() => value.path.clone(),
            _ => resolved.or(written).map(Into::into),
        };
        typed(Value { path, ..value }, cast)
    }

    /// A callback gets the items of its receiver.
    fn arguments(&mut self, call: &'a Call<'a>, name: &str, receiver: Option<&Value>) -> Items {
        let iterates = matches!(name, "map" | "flatMap" | "forEach" | "each" | "filter" | "Select" | "then");
        let argument = |item: &'a super::tree::Item<'a>| match &item.value {
            Node::Function(callback) => {
                let given: Vec<Value> = receiver.filter(|_| iterates).map(Value::element).into_iter().collect();
                let result = self.apply(callback, &given, true);
                (None, if matches!(effect(name), Some(Effect::Map)) { result } else { Value::safe() })
            }
            _ => self.item(item),
        };
        call.arguments.iter().map(argument).collect()
    }

    /// Whether the object of a call is a module or a class, as in `os.path.join` or `String.format`.
    fn is_namespace(&self, node: &Node<'_>, value: &Value, method: &str) -> bool {
        let mut root = node;
        while let Node::Member(object, _) = root {
            root = object;
        }
        let Node::Name(name) = root else { return false };
        let is_free = self.variable(name).is_none() && path_of(node).is_some_and(|path| self.variable(&path).is_none());
        let is_module = name.starts_with(char::is_uppercase)
            && (!is_constant_name(name)
                || !matches!(method, "format" | "get" | "replace" | "formatted" | "concat" | "fetch"))
            || MODULES.hold(name);
        is_free && value.origin != Origin::Request && is_module
    }

    fn judge(&mut self, evaluated: &Evaluated<'a>) {
        let (sink, call) = (self.sink, evaluated.call);
        let positional = evaluated.arguments.iter().filter(|(key, _)| key.is_none()).map(|(_, value)| value);
        let by_position =
            positional.clone().enumerate().filter(|(place, _)| sink.judges_position(*place)).map(|(_, value)| value);
        let options = positional.flat_map(|value| value.items.iter().flat_map(|items| items.iter()));
        let is_judged = |key: &str| sink.judges(key) || sink.judges("*");
        let by_name = evaluated
            .arguments
            .iter()
            .chain(options)
            .filter(|(key, _)| key.as_deref().is_some_and(is_judged))
            .map(|(_, value)| value);
        let receiver = evaluated.receiver.iter().filter(|_| sink.judges("receiver")).map(|(_, value)| value);
        for value in by_position.chain(by_name).chain(receiver) {
            self.reach(value, &call.bytes, call.name_at);
        }
    }

    /// A function that the same text defines.
    fn helper(&mut self, evaluated: &Evaluated<'a>) -> Option<Value> {
        let is_own = |(node, value): &(&Node<'_>, Value)| {
            value.origin == Origin::Own && matches!(node, Node::Name(_))
                || matches!(node, Node::Call(call) if call.arguments.is_empty())
        };
        let is_local =
            matches!(evaluated.call.callee, Node::Name(_)) || evaluated.receiver.as_ref().is_some_and(is_own);
        let function = *self.functions.get(evaluated.name).filter(|_| is_local && self.call_depth < DEEPEST_CALL)?;
        let arguments: Vec<Value> =
            evaluated.arguments.iter().take_while(|(key, _)| key.is_none()).map(|(_, value)| value.clone()).collect();
        arguments.iter().for_each(|argument| self.mention(argument));
        self.call_depth += 1;
        let result = self.apply(function, &arguments, false);
        self.call_depth -= 1;
        Some(result)
    }

    /// An unknown call passes on what it is given, and its result is never taken for a constant.
    fn unknown(&mut self, evaluated: &Evaluated<'a>) -> Value {
        evaluated.values().for_each(|value| self.mention(value));
        let mut built = evaluated.values().filter(|value| value.is_built);
        let mut value = Value::derived(evaluated.values());
        if let (Some(only), None) = (built.next(), built.next()) {
            (value.is_built, value.text) = (true, only.text.clone());
        }
        let receiver = evaluated.receiver.as_ref().map(|(_, value)| value.origin);
        if value.origin == Origin::Constant {
            let name = evaluated.name.to_ascii_lowercase();
            let is_factory = ["create", "new", "getinstance"].iter().any(|start| name.starts_with(start));
            let is_pure = receiver.is_some()
                || is_factory
                || !evaluated.arguments.is_empty() && !READERS.iter().any(|start| name.starts_with(start));
            value = if is_pure {
                Value::safe()
            } else {
                Value::input(Origin::Unknown, &format!("{}@{}", evaluated.name, evaluated.call.name_at))
            };
        }
        self.fill_references(evaluated, &if value.is_risky() { value.clone() } else { Value::of(Origin::Unknown) });
        value
    }

    /// A call fills the variables whose address it gets, and the buffers that hold nothing yet.
    fn fill_references(&mut self, evaluated: &Evaluated<'a>, with: &Value) {
        for (argument, (_, value)) in evaluated.call.arguments.iter().zip(&evaluated.arguments) {
            if matches!(argument.value, Node::Reference(_)) || value.exact == Exact::Unset {
                self.assign(&argument.value, Value::derived([with]));
            }
        }
    }
}

/// A function that its authors named for making text safe is taken at its word.
fn is_named_sanitiser(name: &str) -> bool {
    let starts = |word: &str| {
        name.trim_start_matches('_').get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    // An escaper for a named format is safe for that format only, and the rules list those.
    let is_specific = || {
        ["html", "xml", "url", "uri", "regex", "java", "ecma", "json", "sql", "shell"]
            .iter()
            .any(|format| name.to_ascii_lowercase().contains(format))
    };
    starts("sanitiz") || starts("sanitis") || starts("escape") && name.len() > "escape".len() && !is_specific()
}
