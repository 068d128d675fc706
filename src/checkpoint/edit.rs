use std::ops::Range;

/// A change that must be made to a block's text before it is passed on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub block: usize,
    pub bytes: Range<usize>,
    pub replacement: String,
}

impl Edit {
    /// Applies edits that are in order and apart.
    pub fn apply<'a>(text: &str, edits: impl IntoIterator<Item = &'a Self>) -> String {
        let mut edited = String::with_capacity(text.len());
        let mut copied = 0;
        for edit in edits {
            edited.push_str(&text[copied..edit.bytes.start]);
            edited.push_str(&edit.replacement);
            copied = edit.bytes.end;
        }
        edited + &text[copied..]
    }

    /// The part of it from an offset on. A value of several words may have begun in text that is already out.
    pub fn starting_at(self, offset: usize) -> Option<Self> {
        (self.bytes.end > offset).then(|| Self { bytes: self.bytes.start.max(offset)..self.bytes.end, ..self })
    }

    /// Puts edits in order. Where two overlap, the first one grows to cover both.
    pub fn merged(mut edits: Vec<Self>) -> Vec<Self> {
        edits.sort_by_key(|edit| (edit.block, edit.bytes.start, std::cmp::Reverse(edit.bytes.end)));
        edits.dedup_by(|next, kept| {
            let overlaps = next.block == kept.block && next.bytes.start < kept.bytes.end;
            if overlaps {
                kept.bytes.end = kept.bytes.end.max(next.bytes.end);
            }
            overlaps
        });
        edits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_that_overlap_become_one() {
        let edit = |bytes, replacement: &str| Edit { block: 0, bytes, replacement: replacement.into() };
        let edits = Edit::merged(vec![edit(7..8, "{C}"), edit(2..5, "{B}"), edit(1..3, "{A}"), edit(1..2, "{D}")]);
        assert_eq!(Edit::apply("012345678", &edits), "0{A}56{C}8");
    }
}
