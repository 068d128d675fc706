use std::sync::OnceLock;

use foldhash::HashSet;

/// A fixed list of words, written with spaces between them, and indexed on first use.
pub struct Words {
    list: &'static str,
    index: OnceLock<HashSet<&'static str>>,
}

impl Words {
    pub const fn new(list: &'static str) -> Self {
        Self { list, index: OnceLock::new() }
    }

    pub fn hold(&self, word: &str) -> bool {
        self.index().contains(word)
    }

    pub fn any(&self, fits: impl Fn(&str) -> bool) -> bool {
        self.index().iter().any(|word| fits(word))
    }

    fn index(&self) -> &HashSet<&'static str> {
        self.index.get_or_init(|| self.list.split(' ').collect())
    }
}
