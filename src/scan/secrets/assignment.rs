//! Reads what follows a name: an operator, then a value. One grammar serves code, configuration, headers and flags.
//!
//! It looks at a bounded stretch after the name, and joins a value on the next line only after an operator.

use std::ops::Range;

/// A longer value is an asset or a certificate.
const LONGEST_VALUE: usize = 4096;
const LONGEST_GAP: usize = 120;

/// Calls that only wrap the literal inside them.
const WRAPPERS: [&str; 14] = [
    "[]byte(",
    "new String(",
    "String::from(",
    "Some(",
    "SecretStr(",
    "Secret(",
    "Secret::new(",
    "Buffer.from(",
    "bytes(",
    "str(",
    "aws.String(",
    "_T(",
    "TEXT(",
    "(",
];

#[derive(Debug, PartialEq, Eq)]
pub struct Assignment {
    pub value: Range<usize>,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A literal in quotes or between tags, after `=`, `:` or the like.
    Quoted,
    /// A literal that only stands next to the name, as in `set("token", "...")`.
    Beside,
    /// A bare word that ends its line, or its part of a connection string or query.
    Bare,
    /// A bare word with more after it, which may be prose.
    Running,
    /// A list of bytes.
    Bytes,
}

#[derive(Clone, Copy)]
struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
}

pub fn after(text: &str, name: Range<usize>) -> Option<Assignment> {
    let (before, mut cursor) = (&text.as_bytes()[..name.start], Cursor { text: text.as_bytes(), at: name.end });
    let is_flag = text.as_bytes()[name.start] == b'-';
    let is_quoted = before.last().is_some_and(|byte| b"\"'`".contains(byte)) && cursor.eat_quote().is_some();
    if before.ends_with(b"<") && cursor.eat_tag_end() {
        return cursor.element();
    }
    let is_indexed = cursor.eat("]") | (is_quoted && cursor.eat(")"));
    let is_spaced = cursor.skip_spaces();
    if let Some(value) = cursor.value_field(before).or_else(|| cursor.variable_default(before)) {
        return Some(value);
    }
    cursor.eat("{ get; set; } ");
    cursor.skip_type();
    if let Some(operator) = cursor.operator() {
        // The name is only a part of something else: a conditional's result, `${NAME:?message}`, or an ARN.
        let is_part = operator == ":"
            && (is_quoted && before[..before.len() - 1].trim_ascii_end().ends_with(b"?")
                || !is_quoted
                    && (cursor.rest().starts_with(b"?") || before.ends_with(b":") && !cursor.rest().starts_with(b" ")));
        if is_part || before.ends_with(b"checksum/") {
            return None;
        }
        cursor.eat("** ");
        let is_tight = !is_spaced && !cursor.skip_spaces();
        cursor.skip_spaces();
        cursor.skip_lead();
        return cursor.literal(Form::Quoted).or_else(|| cursor.next_line()).or_else(|| {
            let takes_bare =
                matches!(operator, "=" | ":" | ":=" | "=>" | ":-" | "?=") && (operator != ":" || !is_quoted);
            takes_bare.then(|| cursor.bare(before, is_tight))?
        });
    }
    if cursor.eat("||") || cursor.eat("??") || cursor.eat("?:") || cursor.eat("or ") || !is_quoted && cursor.eat("(") {
        cursor.skip_spaces();
        return cursor.literal(Form::Beside);
    }
    let is_first_argument = is_quoted && !is_indexed && before[..before.len() - 1].trim_ascii_end().ends_with(b"(");
    let is_option = || {
        !is_quoted
            && text[name.clone()]
                .rsplit('.')
                .next()
                .is_some_and(|last| last.contains('_') && !last.contains(char::is_lowercase))
    };
    if cursor.rest().starts_with(b",") && (is_first_argument || is_flag && is_quoted || is_option()) && cursor.eat(",")
    {
        cursor.skip_spaces();
        cursor.eat("default=");
        return cursor.literal(Form::Beside);
    }
    cursor.eat("is ");
    // Prose puts names in backticks.
    if cursor.rest().starts_with(b"`") {
        return None;
    }
    let starts_line =
        before.iter().rev().take(LONGEST_GAP).find(|byte| !b" \t".contains(byte)).is_none_or(|&byte| byte == b'\n');
    let is_spaced = is_spaced && !is_quoted || is_indexed && cursor.skip_spaces();
    let as_flag = |bare: Assignment| Assignment { form: if is_flag { Form::Bare } else { Form::Running }, ..bare };
    is_spaced.then(|| {
        cursor
            .literal(if is_flag || starts_line { Form::Quoted } else { Form::Beside })
            .or_else(|| cursor.bare(before, false).map(as_flag))
    })?
}

/// Where a literal that ends at `end` really ends, if more literals are added to it.
pub fn end_of_sum(text: &str, mut end: usize) -> usize {
    let part_after = |end: usize| {
        let mut cursor = Cursor { text: text.as_bytes(), at: end };
        cursor.eat_quote()?;
        let joint = cursor.eat_while(LONGEST_GAP, |byte| byte.is_ascii_whitespace() || byte == b'+');
        text[joint].contains('+').then(|| cursor.literal(Form::Quoted))?
    };
    let limit = end + LONGEST_VALUE;
    while let Some(part) = part_after(end).filter(|_| end < limit) {
        end = part.value.end;
    }
    end
}

impl Cursor<'_> {
    fn rest(&self) -> &[u8] {
        &self.text[self.at..]
    }

    fn eat(&mut self, expected: &str) -> bool {
        let found = self.rest().starts_with(expected.as_bytes());
        self.at += if found { expected.len() } else { 0 };
        found
    }

    fn eat_while(&mut self, limit: usize, accepts: impl Fn(u8) -> bool) -> Range<usize> {
        let start = self.at;
        self.at += self.rest().iter().take(limit).take_while(|&&byte| accepts(byte)).count();
        start..self.at
    }

    fn skip_spaces(&mut self) -> bool {
        let start = self.at;
        while !self.eat_while(LONGEST_GAP, |byte| byte == b' ' || byte == b'\t').is_empty() | self.eat("\\t")
            && self.at < start + LONGEST_GAP
        {}
        self.at > start
    }

    /// A quote, with the backslashes that it has inside another string.
    fn eat_quote(&mut self) -> Option<(u8, usize)> {
        let escapes = self.rest().iter().take(8).take_while(|&&byte| byte == b'\\').count();
        let quote = *self.rest().get(escapes).filter(|byte| b"\"'`".contains(byte))?;
        self.at += escapes + 1;
        Some((quote, escapes))
    }

    fn eat_tag_end(&mut self) -> bool {
        let mut ahead = *self;
        ahead.eat_while(LONGEST_GAP, |byte| byte != b'>' && byte != b'\n' && byte != b'/');
        ahead.eat(">") && {
            *self = ahead;
            true
        }
    }

    fn element(mut self) -> Option<Assignment> {
        self.eat_while(LONGEST_GAP, |byte| byte.is_ascii_whitespace());
        let is_cdata = self.eat("<![CDATA[");
        let value = self
            .eat_while(LONGEST_VALUE, |byte| !byte.is_ascii_whitespace() && byte != if is_cdata { b']' } else { b'<' });
        self.eat_while(LONGEST_GAP, |byte| byte.is_ascii_whitespace());
        (is_cdata || self.eat("</")).then_some(Assignment { value, form: Form::Quoted })
    }

    /// A name that is itself the value of a `name` or `key` field has its value in the `value` field after it.
    fn value_field(mut self, before: &[u8]) -> Option<Assignment> {
        if ["</name>", "</key>"].iter().any(|end| self.eat(end)) {
            self.eat_while(LONGEST_GAP, |byte| byte.is_ascii_whitespace());
            return (self.eat("<value>") || self.eat("<string>")).then(|| self.element())?;
        }
        if !matches!(self.rest().first(), Some(b'v' | b'V' | b',' | b'>' | b'\r' | b'\n')) {
            return None;
        }
        let field = before.iter().rev().take(6).take_while(|byte| b"\"' :=".contains(byte)).count();
        let field = &before[..before.len() - field];
        [b"name", &b"key"[..]]
            .iter()
            .find(|word| field.len() >= word.len() && field[field.len() - word.len()..].eq_ignore_ascii_case(word))?;
        if self.eat(">") {
            return self.element();
        }
        self.eat_while(LONGEST_GAP, |byte| byte.is_ascii_whitespace() || b",\"'".contains(&byte));
        (self.eat("value") || self.eat("Value") || self.eat("ParameterValue")).then_some(())?;
        self.eat_quote();
        self.skip_spaces();
        self.operator()?;
        self.skip_spaces();
        self.literal(Form::Quoted).or_else(|| self.bare(b"", false))
    }

    /// Terraform declares a variable's value in the block after its name.
    fn variable_default(mut self, before: &[u8]) -> Option<Assignment> {
        (before.ends_with(b"variable \"") && self.eat("{")).then_some(())?;
        let block = self.eat_while(LONGEST_GAP * 4, |byte| byte != b'}');
        memchr::memmem::find_iter(&self.text[block.clone()], "default").find_map(|at| {
            self.at = block.start + at + "default".len();
            self.skip_spaces();
            (self.eat("=") && self.skip_spaces()).then(|| self.literal(Form::Quoted))?
        })
    }

    /// Passes over `: &str` or ` string` or `[32]` if an `=` follows it.
    fn skip_type(&mut self) {
        let mut ahead = *self;
        let is_annotated = ahead.eat(": ") || ahead.rest().starts_with(b"[") || ahead.eat("string") || ahead.eat("As ");
        if is_annotated {
            ahead.eat_while(40, |byte| byte.is_ascii_alphanumeric() || b"_&'[]<>?|.; ".contains(&byte));
            if ahead.rest().starts_with(b"= ") && ahead.text[ahead.at - 1] == b' ' {
                *self = ahead;
            }
        }
    }

    /// Passes over what leads up to a value: a YAML anchor, `${NAME:-`, or the `{"value":` of a parameter file.
    fn skip_lead(&mut self) {
        let mut ahead = *self;
        let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        let leads = if ahead.eat("{") {
            ahead.eat_while(LONGEST_GAP, |byte| byte.is_ascii_whitespace());
            ahead.eat("\"value\":")
        } else {
            let end = if ahead.eat("${") {
                ":-"
            } else if ahead.eat("&") {
                " "
            } else {
                return;
            };
            !ahead.eat_while(LONGEST_GAP, is_word).is_empty() && ahead.eat(end)
        };
        if leads {
            ahead.skip_spaces();
            *self = ahead;
        }
    }

    fn operator(&mut self) -> Option<&'static str> {
        if !matches!(self.rest().first(), Some(b'=' | b':' | b'!' | b'<' | b'?' | b'|'))
            || self.rest().starts_with(b"::")
        {
            return None;
        }
        ["===", "!==", "||=", "==", "!=", "=>", ":=", ":-", "?=", "<-", "=", ":"]
            .into_iter()
            .find(|operator| self.eat(operator))
    }

    fn literal(mut self, form: Form) -> Option<Assignment> {
        if self.rest().first().is_some_and(|byte| !b"\"'`\\".contains(byte)) {
            if let Some(bytes) = self.byte_list() {
                return Some(bytes);
            }
            let _ = WRAPPERS.iter().any(|wrapper| self.eat(wrapper));
            self.eat_while(2, |byte| b"bBrRuUfLN@".contains(&byte));
        }
        let (quote, escapes) = self.eat_quote()?;
        if self.rest().starts_with(&[quote, quote]) {
            self.at += 2;
        }
        let start = self.at;
        loop {
            self.eat_while((start + LONGEST_VALUE).saturating_sub(self.at), |byte| {
                byte != quote && byte != b'\\' && byte != b'\n'
            });
            let mut ahead = self;
            match ahead.eat_quote() {
                Some(closing) if closing == (quote, escapes) => {
                    return (!ahead.joins_code(start)).then_some(Assignment { value: start..self.at, form });
                }
                _ if self.rest().len() > 1 && self.rest()[0] == b'\\' => self.at += 2,
                _ => return None,
            }
        }
    }

    /// In `"password=" + value + ";"`, what seems a literal is the code between two.
    fn joins_code(&self, start: usize) -> bool {
        let inside = &self.text[start..self.at - 1];
        let joins = |byte: Option<&u8>| byte.is_some_and(|byte| b"+.&, ".contains(byte));
        joins(inside.first()) && (joins(inside.last()) || inside.len() < 16)
            || inside.starts_with(b")")
            || self.rest().first().is_some_and(u8::is_ascii_alphanumeric)
    }

    fn byte_list(mut self) -> Option<Assignment> {
        let _ = self.eat("[]byte")
            || self.eat("new byte[]")
            || self.eat("bytes(")
            || self.eat("Buffer.from(")
            || self.eat("new Uint8Array(");
        self.skip_spaces();
        (self.eat("{") || self.eat("[")).then_some(())?;
        let value = self
            .eat_while(1024, |byte| byte.is_ascii_hexdigit() || byte.is_ascii_whitespace() || b"xX,-".contains(&byte));
        let count = self.text[value.clone()].split(|&byte| byte == b',').count();
        (count >= 16 && (self.eat("}") || self.eat("]"))).then_some(Assignment { value, form: Form::Bytes })
    }

    /// A formatter moves a long literal to the line after its operator, and YAML puts it below its key.
    fn next_line(mut self) -> Option<Assignment> {
        let is_block = (self.eat("|") || self.eat(">")) | self.eat("-");
        let _ = self.eat("(") || self.eat("\\");
        self.eat("\r");
        (self.eat("\n") && self.skip_spaces()).then_some(())?;
        self.eat("- ");
        let alone = self.bare(b"", false).filter(|bare| is_block || bare.form == Form::Bare);
        let as_doubtful = |bare| if is_block { bare } else { Assignment { form: Form::Running, ..bare } };
        let value = self.literal(Form::Beside).filter(|_| !is_block).or_else(|| alone.map(as_doubtful))?;
        // A quoted key of a nested mapping is no value.
        let is_key =
            self.text[value.value.end..].get(1..).is_some_and(|rest| rest.trim_ascii_start().starts_with(b":"));
        (!is_key).then_some(value)
    }

    /// In a connection string another `name=` follows a semicolon, and in a script a space does.
    fn goes_on_past_semicolon(mut self) -> bool {
        let is_inside = |byte: u8| !byte.is_ascii_whitespace() && !b";\"'`\\".contains(&byte);
        self.eat_while(LONGEST_GAP, is_inside);
        self.eat(";")
            && !self.eat_while(LONGEST_GAP, |byte| is_inside(byte) && byte != b'=').is_empty()
            && matches!(self.rest(), [] | [b'\r' | b'\n', ..])
    }

    fn bare(mut self, before: &[u8], is_tight: bool) -> Option<Assignment> {
        let ends: &[u8] = match before.last() {
            Some(b'?' | b'&') => b"&#;)<\"'`\\",
            Some(b'{') if before.ends_with(b"${") => b"}",
            _ if is_tight && !self.goes_on_past_semicolon() => b";\"'`\\",
            _ => b"\"'`\\",
        };
        let mut value = self.eat_while(LONGEST_VALUE, |byte| !byte.is_ascii_whitespace() && !ends.contains(&byte));
        let is_delimited = self.rest().first().is_some_and(|byte| ends.contains(byte));
        // An opening quote right after a word makes it a call or a prefix.
        if value.is_empty() || value.len() == LONGEST_VALUE || self.text[value.clone()].ends_with(b"(") {
            return None;
        }
        value.end -= self.text[value.clone()].iter().rev().take_while(|byte| b",;".contains(byte)).count();
        let is_punctuated = value.end < self.at;
        if !self.text[value.clone()].iter().any(|byte| b"([{".contains(byte)) {
            value.end -= self.text[value.clone()].iter().rev().take_while(|byte| b")]}".contains(byte)).count();
        }
        self.skip_spaces();
        let ends_line = matches!(self.rest(), [] | [b'\r' | b'\n' | b'#' | b'\\', ..] | [b'/', b'/', ..]);
        Some(Assignment {
            value,
            form: if (is_delimited || ends_line || is_tight) && !is_punctuated { Form::Bare } else { Form::Running },
        })
    }
}
