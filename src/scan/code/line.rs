//! What one line of code says of itself, in any language.

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub start: usize,
    pub indent: usize,
    pub code: &'a str,
}

impl<'a> Line<'a> {
    pub fn new(line: &'a str, start: usize) -> Self {
        let code = line.trim_start_matches('\u{feff}').trim_ascii_start();
        Self { start, indent: line.len() - code.len(), code: code.trim_ascii_end() }
    }

    pub fn end(&self) -> usize {
        self.start + self.indent + self.code.len()
    }

    fn leading_words(&self) -> impl Iterator<Item = &str> {
        let head = &self.code[..self.code.floor_char_boundary(120)];
        head.split(['(', '=', '{', '"']).next().unwrap_or_default().split([' ', '<']).take(5)
    }

    pub fn opens_container(&self) -> bool {
        self.leading_words().any(|word| {
            matches!(word, "class" | "interface" | "namespace" | "impl" | "trait" | "mod" | "module" | "enum")
        })
    }

    pub fn opens_function(&self) -> bool {
        let declares =
            |word| matches!(word, "def" | "func" | "fn" | "function" | "public" | "private" | "protected" | "void");
        self.leading_words().filter(|word| !word.is_empty()).count() > 1
            && self.leading_words().any(declares)
            && !self.opens_container()
            || self.code.starts_with("func ")
    }

    /// The word before the parameters. Go's receiver comes first, in brackets of its own.
    pub fn function_name(&self) -> Option<&'a str> {
        let code = if self.code.starts_with("func (") { self.code.split_once(')')?.1 } else { self.code };
        let head = code.split_once('(').filter(|(head, _)| !head.contains(['=', '>']))?.0.trim_end();
        head.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().filter(|name| !name.is_empty())
    }

    /// What the line assigns or declares, or the module that Python imports from.
    pub fn variable_name(&self) -> Option<&'a str> {
        let code = ["export ", "const ", "let ", "var "]
            .iter()
            .fold(self.code, |code, word| code.strip_prefix(word).unwrap_or(code));
        let (name, rest) = code.split_at(code.find(|c: char| !c.is_alphanumeric() && c != '_')?);
        match name {
            "from" => Some(self.code),
            "" | "else" | "try" | "except" | "finally" | "default" => None,
            _ => (rest.starts_with(" = ") || rest.starts_with(": ")).then_some(name),
        }
    }

    /// Whether it belongs to a header or a statement that began on an earlier line of the same indentation.
    pub fn continues_header(&self) -> bool {
        let word = self.code.split([' ', ':']).next().unwrap_or_default();
        self.code.starts_with(['{', ')', ']', '}'])
            || matches!(word, "else" | "elif" | "elsif" | "except" | "rescue" | "finally" | "where")
    }
}
