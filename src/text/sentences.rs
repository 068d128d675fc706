//! A paragraph that stands on one line, in parts of about the size that its lines would have if it were wrapped.

/// A line of code, or of wrapped prose, ends before this and stays whole.
const SHORTEST_FIRST_PART: usize = 120;
/// An abbreviation or a short sentence stays with the next.
const SHORTEST_PART: usize = 40;

/// Each part but the last ends with a sentence. What follows a cut never moves it, so a line that is still growing has
/// the parts that it will have when it is whole.
pub fn sentences(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = line;
    let mut shortest = SHORTEST_FIRST_PART;
    std::iter::from_fn(move || {
        let end = sentence_end(rest, rest.ceil_char_boundary(shortest)).unwrap_or(rest.len());
        let (part, tail) = rest.split_at(end);
        rest = tail;
        shortest = SHORTEST_PART;
        (!part.is_empty()).then_some(part)
    })
}

fn sentence_end(text: &str, from: usize) -> Option<usize> {
    let mut marks = text[from..].match_indices(['.', '!', '?', '。', '！', '？']);
    marks.find_map(|(at, mark)| {
        let end = from + at + mark.len();
        // Chinese and Japanese leave no space after theirs.
        (!mark.is_ascii() || text[end..].starts_with(' ')).then_some(end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_growing_line_keeps_its_parts() {
        let line =
            "It calls a.b() first, e.g. when the cache is still cold. 次に、結果を保存して終わります。".repeat(8);
        let whole: Vec<&str> = sentences(&line).collect();
        assert!(whole.len() > 8 && whole.concat() == line);
        for (end, _) in line.char_indices().skip(1) {
            let parts: Vec<&str> = sentences(&line[..end]).collect();
            assert!(whole.starts_with(&parts[..parts.len() - 1]));
        }
    }
}
