//! What calls and operators do to values. The standard libraries of all languages do much the same under few names.

use super::interpret::{Interpreter, is_constant_name, is_text_builder, path_of, typed};
use super::tree::{Call, Node};
use super::value::{Exact, Items, Origin, Value};
use crate::scan::Language;

/// Names in lower case that stand for a module even where a fragment has lost its imports.
const MODULES: &str = "os path fmt strings filepath util re std java javax org com textwrap string posixpath configparser \
    collections io base64 binascii codecs urllib html json hex shlex helpers utils";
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

#[derive(Clone, Copy)]
enum Effect {
    /// The result is the receiver, or else the first argument, in another form.
    Convert,
    /// The same text in part or in another case, so no longer known exactly.
    Alter,
    Format,
    Concatenate,
    Join,
    Replace,
    Append,
    Put,
    Get,
    Remove,
    Collect,
    Map,
    /// Writes a formatted string, a copy or more text into its first argument.
    FormatInto,
    CopyInto,
    AppendInto,
    Leave,
}

fn effect(name: &str) -> Option<Effect> {
    Some(match name {
        "str" | "String" | "string" | "toString" | "ToString" | "to_s" | "to_string" | "to_owned" | "as_str"
        | "c_str" | "into" | "valueOf" | "getBytes" | "GetBytes" | "toCharArray" | "encode" | "as_bytes" | "bytes"
        | "from" | "freeze" | "clone" | "dup" | "unwrap" | "dedent" | "squish" | "toArray" | "ToArray" | "ToList"
        | "collect" | "iter" | "promisify" | "Some" => Effect::Convert,
        "strip" | "lstrip" | "rstrip" | "trim" | "Trim" | "TrimSpace" | "chomp" | "lower" | "upper" | "toLowerCase"
        | "toUpperCase" | "ToLower" | "ToUpper" | "downcase" | "upcase" | "stripIndent" => Effect::Alter,
        "format" | "Format" | "formatted" | "Sprintf" | "sprintf" | "vsprintf" | "substitute" | "format_map" => {
            Effect::Format
        }
        "concat" | "Concat" | "Sprint" => Effect::Concatenate,
        "join" | "Join" | "implode" | "Combine" => Effect::Join,
        "replace" | "replaceAll" | "Replace" | "ReplaceAll" | "ReplaceAllString" | "gsub" | "sub" | "str_replace"
        | "preg_replace" => Effect::Replace,
        "append" | "Append" | "AppendLine" | "add" | "Add" | "push" | "push_back" | "push_str" | "addElement"
        | "WriteString" | "write" | "extend" | "offer" => Effect::Append,
        "put" | "set" | "Set" | "setdefault" | "setProperty" | "store" => Effect::Put,
        "get" | "Get" | "getOrDefault" | "GetValueOrDefault" | "getProperty" | "fetch" | "at" | "charAt"
        | "elementAt" => Effect::Get,
        "remove" | "RemoveAt" | "pop" | "shift" | "popleft" | "poll" | "removeFirst" | "delete_at" => Effect::Remove,
        "list" | "dict" | "tuple" | "deque" | "ArrayList" | "LinkedList" | "Vector" | "List" | "HashMap"
        | "LinkedHashMap" | "TreeMap" | "Hashtable" | "Dictionary" | "Map" | "HashSet" | "Array" | "asList" | "of"
        | "ConfigParser" | "Properties" | "array" => Effect::Collect,
        "map" | "flatMap" | "Select" => Effect::Map,
        "snprintf" | "asprintf" | "sprintf_s" | "Fprintf" => Effect::FormatInto,
        "strcpy" | "strncpy" | "strlcpy" | "memcpy" => Effect::CopyInto,
        "strcat" | "strncat" | "strlcat" => Effect::AppendInto,
        "abort" | "exit" | "die" | "raise" | "panic" | "Fatal" | "Fatalf" | "halt" => Effect::Leave,
        _ => return None,
    })
}

/// A call whose parts have been evaluated.
struct Evaluated<'a> {
    call: &'a Call<'a>,
    name: &'a str,
    /// The object before the dot, unless that is only a module or a class.
    receiver: Option<(&'a Node<'a>, Value)>,
    arguments: Items,
}

impl Evaluated<'_> {
    fn values(&self) -> impl DoubleEndedIterator<Item = &Value> + Clone {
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
            || MODULES.split(' ').any(|module| module == *name);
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

    fn library(&mut self, evaluated: &Evaluated<'a>, path: &str) -> Option<Value> {
        let Evaluated { call, name, receiver, arguments } = evaluated;
        let values: Vec<&Value> = evaluated.values().collect();
        let class = if *name == "new" { path.rsplit('.').nth(1).unwrap_or_default() } else { name };
        let effect = match (self.language, class) {
            (_, "return") => return Some(values.first().copied().cloned().unwrap_or_else(Value::safe)),
            (Language::C, "sprintf") | (Language::Rust, "write") => Effect::FormatInto,
            (Language::Go, "append") => {
                return Some(
                    values.first()?.with_items(values.last()?, |items| items.extend(arguments[1..].iter().cloned())),
                );
            }
            (Language::Go, "make") | (_, "Vec" | "Hash") => return Some(Value::collection(Items::new())),
            _ if receiver.is_none() && (is_text_builder(class) || class == "String" && values.is_empty()) => {
                return Some(
                    values
                        .first()
                        .filter(|first| !matches!(first.exact, Exact::Number(_)))
                        .map_or(Value::literal(""), |&first| first.clone()),
                );
            }
            _ => effect(class)?,
        };
        let (value, changed) = match (effect, receiver, &values[..]) {
            (Effect::Convert, _, [first, ..])
                if *name != "encode" || receiver.is_some() && !values[1..].iter().any(|value| value.is_risky()) =>
            {
                ((*first).clone(), None)
            }
            (Effect::Alter, _, [first, ..]) => (Value { exact: Exact::No, ..(*first).clone() }, None),
            (Effect::Format, _, [template, ..]) => {
                (self.format(template, &arguments[usize::from(receiver.is_none())..]), None)
            }
            (Effect::Concatenate, _, [first, rest @ ..]) => {
                (rest.iter().fold((*first).clone(), |whole, part| add(&whole, part)), None)
            }
            (Effect::Join, _, [_, ..]) => (join(&values, path), None),
            (Effect::Replace, _, [_, _, _, ..]) => {
                (replace(&values, receiver.is_some() || self.language == Language::Go), None)
            }
            (Effect::Append, Some((node, whole)), [_, key, item])
                if whole.items.is_some() && key.exact == Exact::Text =>
            {
                (whole.with_item(key, item), Some(*node))
            }
            (Effect::Append, Some((node, whole)), [_, .., part]) if whole.items.is_some() => {
                (whole.with_items(part, |items| items.push((None, (*part).clone()))), Some(*node))
            }
            (Effect::Append, Some((node, whole)), [_, part])
                if whole.is_built || !whole.is_risky() && &*whole.text != "_" =>
            {
                (Value { path: whole.path.clone(), ..Value::joined([whole, *part], "") }, Some(*node))
            }
            (Effect::Put, Some((node, whole)), [_, keys @ .., item]) if whole.items.is_some() && !keys.is_empty() => {
                (whole.with_item(&key_of(keys), item), Some(*node))
            }
            (Effect::Get, Some((_, whole)), [_, keys @ ..])
                if !keys.is_empty()
                    && (whole.items.is_some() || whole.origin == Origin::Request || !whole.is_risky()) =>
            {
                let both = key_of(keys);
                let found = whole.at(if whole.position_of(&both).is_some() { &both } else { keys[0] });
                let is_certain = whole.position_of(&both).or(whole.position_of(keys[0])).is_some();
                (keys.get(1).filter(|_| !is_certain).map_or(found.clone(), |default| found.either(default)), None)
            }
            (Effect::Remove, Some((node, whole)), [_, keys @ ..]) if whole.items.is_some() => {
                let end = Value::number(if *name == "pop" { -1 } else { 0 });
                let at = whole.position_of(keys.first().copied().unwrap_or(&end))?;
                self.assign(node, whole.with_items(whole, |items| drop(items.remove(at))));
                (whole.items.as_ref()?[at].1.clone(), None)
            }
            (Effect::Collect, None, [only])
                if only.items.is_some() || only.is_risky() && !matches!(*name, "of" | "asList" | "array") =>
            {
                ((*only).clone(), None)
            }
            (Effect::Collect, None, [only]) if matches!(only.exact, Exact::Number(_)) => {
                (Value::collection(Items::new()), None)
            }
            (Effect::Collect, None, _) if path.ends_with("Map.of") => (
                Value::collection(
                    values.chunks_exact(2).map(|pair| (pair[0].as_key().cloned(), pair[1].clone())).collect(),
                ),
                None,
            ),
            (Effect::Collect, None, _) if !path.ends_with("Path.of") => (Value::collection(arguments.clone()), None),
            (Effect::Map, Some(_), [_, result]) if matches!(call.arguments[0].value, Node::Function(_)) => {
                (Value { exact: Exact::No, items: None, ..(*result).clone() }, None)
            }
            (Effect::FormatInto, None, [buffer, ..]) => {
                let template = arguments
                    .iter()
                    .skip(1)
                    .position(|(_, value)| value.exact == Exact::Text)
                    .map_or(arguments.len() - 1, |at| at + 1);
                let text = self.format(&arguments[template].1, &arguments[template + 1..]);
                (if self.language == Language::C { text } else { add(buffer, &text) }, Some(&call.arguments[0].value))
            }
            (Effect::CopyInto, None, [_, source, ..]) => ((*source).clone(), Some(&call.arguments[0].value)),
            (Effect::AppendInto, None, [buffer, part, ..]) => (add(buffer, part), Some(&call.arguments[0].value)),
            (Effect::Leave, ..) => {
                self.state.has_left = true;
                (Value::safe(), None)
            }
            _ => return None,
        };
        // A chain such as `text.append(a).append(b)` changes the variable at its start.
        let mut target = changed;
        while let Some(Node::Call(inner)) = target {
            target = if let Node::Member(object, _) = &inner.callee { Some(object) } else { None };
        }
        target.into_iter().for_each(|target| self.assign(target, value.clone()));
        Some(value)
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

    /// Fills `%s`, `{}`, `{0}` and `{name}`. A slot for a number takes nothing else.
    fn format(&mut self, template: &Value, arguments: &[(Option<std::rc::Rc<str>>, Value)]) -> Value {
        let everything = || Value::joined([template].into_iter().chain(arguments.iter().map(|(_, value)| value)), "");
        if template.origin != Origin::Constant && !template.is_built {
            return everything();
        }
        let mut positional = arguments.iter().filter(|(key, _)| key.is_none()).map(|(_, value)| value);
        let by_name = |name: &str| {
            let by_index = || arguments.get(name.parse::<usize>().ok()?);
            arguments.iter().find(|(key, _)| key.as_deref() == Some(name)).or_else(by_index).map(|(_, value)| value)
        };
        let (mut parts, mut rest) = (Vec::new(), &*template.text);
        while let Some((before, name, is_number, after)) =
            next_slot(rest).filter(|_| !template.is_built || rest.contains('%'))
        {
            let inline = || {
                self.variable(name)
                    .cloned()
                    .unwrap_or_else(|| if is_constant_name(name) { Value::safe() } else { Value::of(Origin::Unknown) })
            };
            let filling = if name.is_empty() {
                positional.next().cloned()
            } else {
                by_name(name).cloned().or_else(|| (self.language == Language::Rust).then(inline))
            };
            // What stands for all arguments, such as `*args` or a tuple in a variable, fills each slot.
            let filling = filling.unwrap_or_else(|| Value::derived(arguments.last().map(|(_, value)| value)));
            parts.extend([
                Value::literal(before),
                if is_number && filling.is_risky() { Value::safe() } else { filling },
            ]);
            rest = after;
        }
        parts.push(Value::literal(rest));
        let filled = Value::joined(&parts, "");
        if template.is_built { Value { text: filled.text, ..everything() } } else { filled }
    }

    pub(super) fn operate(&mut self, operator: &str, left: &Value, right: &Value) -> Value {
        let both_known = left.as_key().is_some() && right.as_key().is_some();
        match (operator, left.exact, right.exact) {
            (_, Exact::Number(a), Exact::Number(b)) if operator != "." => {
                arithmetic(operator, a, b, self.language).unwrap_or_else(Value::safe)
            }
            ("==" | "===" | "!=" | "!==", ..) if both_known => {
                Value::truth((left.text == right.text) == operator.starts_with('='))
            }
            ("in" | "not in", Exact::Text, Exact::Text) => {
                Value::truth(right.text.contains(&*left.text) == (operator == "in"))
            }
            ("&&" | "and", Exact::Truth(holds), _) | ("||" | "or", Exact::Truth(holds), _) => {
                if holds == matches!(operator, "&&" | "and") { right.clone() } else { left.clone() }
            }
            ("&&" | "and" | "||" | "or" | "??", ..) => left.either(right),
            ("+" | "." | "<<", ..) => add(left, right),
            ("%", ..) if left.exact == Exact::Text || left.is_built || !left.is_risky() => match &right.items {
                Some(items) => self.format(left, items),
                None => self.format(left, &[(None, right.clone())]),
            },
            ("/", ..) if self.language == Language::Python || self.language == Language::C => {
                Value::joined([left, right], "/")
            }
            ("*", ..) if left.exact == Exact::Text || left.items.is_some() => {
                Value { exact: Exact::No, ..left.clone() }
            }
            ("%" | "|", ..) => Value::derived([left, right]),
            _ => Value::safe(),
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

fn add(left: &Value, right: &Value) -> Value {
    match (&left.items, &right.items) {
        (Some(_), Some(more)) => left.with_items(right, |items| items.extend(more.iter().cloned())),
        (Some(_), None) => left.with_items(right, |items| items.push((None, right.clone()))),
        _ if left.exact == Exact::Unset => right.clone(),
        _ => Value::joined([left, right], ""),
    }
}

/// Several keys, such as a section and an option, as one.
fn key_of(keys: &[&Value]) -> Value {
    if let [only] = keys { (*only).clone() } else { Value::joined(keys.iter().copied(), "\0") }
}

/// Joins a list with a separator, in either order, or else the parts of a path.
fn join(values: &[&Value], path: &str) -> Value {
    let is_path = ["path.", "Path.", "File."].iter().any(|module| path.contains(module));
    let (list, separator) = match values {
        [list] => (*list, ""),
        [separator, list] | [list, separator]
            if separator.exact == Exact::Text && list.exact != Exact::Text && !is_path =>
        {
            (*list, &*separator.text)
        }
        _ => return Value::joined(values.iter().copied(), "/"),
    };
    match &list.items {
        Some(items) => Value::joined(items.iter().map(|(_, item)| item), separator),
        None => Value { exact: Exact::No, ..list.clone() },
    }
}

/// Taking quotes, brackets or dots out of a value is how code sanitises by hand. Putting a value in builds a string.
fn replace(values: &[&Value], subject_is_first: bool) -> Value {
    let [subject, sought, replacement] =
        if subject_is_first { [values[0], values[1], values[2]] } else { [values[2], values[0], values[1]] };
    let strips = sought.origin == Origin::Constant
        && ["'", "<", "..", "\n", "\\r", "[^", "\\W", "\\D"].iter().any(|danger| sought.text.contains(danger));
    match () {
        () if replacement.is_risky()
            && subject.exact == Exact::Text
            && sought.exact == Exact::Text
            && !sought.text.is_empty() =>
        {
            let (before, after) = subject.text.split_once(&*sought.text).unwrap_or((&subject.text, ""));
            Value::joined([&Value::literal(before), replacement, &Value::literal(after)], "")
        }
        () if replacement.is_risky() => Value::joined([subject, replacement], ""),
        () if strips && !subject.is_built && subject.is_risky() => Value::safe(),
        () => Value { exact: Exact::No, ..subject.clone() },
    }
}

/// The text before a format's next slot, the slot's name, whether it is for a number, and the text after it.
fn next_slot(template: &str) -> Option<(&str, &str, bool, &str)> {
    template.match_indices(['%', '{']).find_map(|(at, sign)| {
        let (before, rest) = (&template[..at], &template[at + 1..]);
        if before.ends_with(sign) && before.len() - before.trim_end_matches(sign).len() == 1 {
            return None;
        }
        if sign == "{" {
            let (slot, after) = rest.split_once('}')?;
            let name = slot.split([':', '!', '.', '[']).next()?;
            return name.chars().all(|c| c.is_alphanumeric() || c == '_').then_some((
                before,
                name,
                slot.ends_with(":d"),
                after,
            ));
        }
        let (name, rest) = rest.strip_prefix('(').and_then(|rest| rest.split_once(')')).unwrap_or(("", rest));
        let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit() || "-.lz".contains(c));
        let verb = rest.chars().next().filter(|verb| "srvqdiufx".contains(*verb))?;
        Some((before, name, !"srvq".contains(verb), &rest[1..]))
    })
}

fn arithmetic(operator: &str, a: i64, b: i64, language: Language) -> Option<Value> {
    let divides_exactly =
        !matches!(language, Language::Python | Language::JavaScript | Language::Php) || a.checked_rem(b) == Some(0);
    Some(match operator {
        "+" => Value::number(a.checked_add(b)?),
        "-" => Value::number(a.checked_sub(b)?),
        "*" => Value::number(a.checked_mul(b)?),
        "/" if divides_exactly => Value::number(a.checked_div(b)?),
        "//" => Value::number(a.checked_div_euclid(b)?),
        "%" => Value::number(a.checked_rem(b)?),
        "<" => Value::truth(a < b),
        "<=" => Value::truth(a <= b),
        ">" => Value::truth(a > b),
        ">=" => Value::truth(a >= b),
        "==" | "===" => Value::truth(a == b),
        "!=" | "!==" => Value::truth(a != b),
        _ => return None,
    })
}
