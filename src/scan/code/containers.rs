//! Files that hold code of another language: the scripts of a page or a component, and the cells of a notebook.

use std::ops::Range;

use crate::scan::Language;

/// The code of a container, put together as one text.
pub struct Contained {
    pub language: Language,
    pub code: String,
    /// Where each stretch of the code starts, there and in the container.
    starts: Vec<Start>,
}

struct Start {
    in_code: usize,
    in_container: usize,
}

impl Contained {
    fn new(language: Language) -> Self {
        Self { language, code: String::new(), starts: Vec::new() }
    }

    fn push(&mut self, text: &str, in_container: usize) {
        self.starts.push(Start { in_code: self.code.len(), in_container });
        self.code.push_str(text);
    }

    pub fn in_container(&self, bytes: Range<usize>, container: &str) -> Range<usize> {
        let place = |offset: usize| {
            let start = &self.starts[self.starts.partition_point(|start| start.in_code <= offset).saturating_sub(1)];
            container.floor_char_boundary(start.in_container + offset - start.in_code)
        };
        let start = place(bytes.start);
        start..container.ceil_char_boundary(place(bytes.end.saturating_sub(1)) + 1).max(start)
    }
}

pub fn code_in(text: &str, language: Language, path: Option<&str>) -> Option<Contained> {
    let contained = match language {
        _ if path.is_some_and(|path| path.ends_with(".ipynb")) => cells_of(text),
        Language::Markup | Language::Php if text.contains("<script") || text.contains("<SCRIPT") => scripts_of(text),
        _ => return None,
    };
    (!contained.code.trim().is_empty()).then_some(contained)
}

fn scripts_of(page: &str) -> Contained {
    let lower = page.to_ascii_lowercase();
    let mut scripts = Contained::new(Language::JavaScript);
    let mut done = 0;
    while let Some(tag) = lower[done..].find("<script").map(|at| done + at) {
        let Some(start) = lower[tag..].find('>').map(|at| tag + at + 1) else { break };
        let end = lower[start..].find("</script").map_or(page.len(), |at| start + at);
        let declared = lower[tag..start].split(" type=").nth(1).and_then(|rest| rest.split_whitespace().next());
        let holds_data = declared.is_some_and(|it| ["json", "template", "html"].iter().any(|kind| it.contains(kind)));
        if !holds_data {
            scripts.push(&page[start..end], start);
            scripts.push("\n;", end);
        }
        done = end;
    }
    scripts
}

/// A notebook is JSON in which each cell has its type and then its source, as one string or a list of lines.
fn cells_of(notebook: &str) -> Contained {
    let mut cells = Contained::new(Language::Python);
    let mut is_code = false;
    let mut is_in_source = false;
    let mut key = "";
    let mut done = 0;
    while let Some(string) = next_string(notebook, done) {
        let between = &notebook[done..string.start];
        let is_key = notebook[string.end + 1..].trim_start().starts_with(':');
        if is_in_source && (is_key || between.contains(']')) {
            is_in_source = false;
            cells.push("\n", done.saturating_sub(1));
        }
        match &notebook[string.clone()] {
            name if is_key => {
                key = name;
                is_in_source = is_code && name == "source";
            }
            kind if key == "cell_type" => is_code = kind == "code",
            _ if is_in_source => push_unescaped(&mut cells, notebook, string.clone()),
            _ => {}
        }
        done = string.end + 1;
    }
    cells
}

/// The bytes between its quotes.
fn next_string(json: &str, from: usize) -> Option<Range<usize>> {
    let start = from + json[from..].find('"')? + 1;
    let length = crate::text::json_string_length(&json.as_bytes()[start..]).checked_sub(1)?;
    json[start..].get(length..).is_some_and(|end| end.starts_with('"')).then_some(start..start + length)
}

fn push_unescaped(cells: &mut Contained, notebook: &str, mut bytes: Range<usize>) {
    while let Some(escape) = notebook[bytes.clone()].find('\\').map(|at| bytes.start + at) {
        cells.push(&notebook[bytes.start..escape], bytes.start);
        let length = if notebook[escape..].starts_with("\\u") { 6 } else { 2 };
        bytes.start = notebook.ceil_char_boundary((escape + length).min(bytes.end));
        let plain: Option<String> = serde_json::from_str(&format!("\"{}\"", &notebook[escape..bytes.start])).ok();
        cells.push(plain.as_deref().unwrap_or("?"), escape);
    }
    cells.push(&notebook[bytes.clone()], bytes.start);
}
