//! tree-sitter, with a bound on its work.

use std::cell::RefCell;
use std::ops::ControlFlow;

use tree_sitter::{Language, ParseOptions, Parser, Tree};

/// The parser reports every hundred operations. Sound code needs about one operation a byte.
const REPORTS_PER_KILOBYTE: usize = 200;

thread_local! {
    static PARSER: RefCell<Parser> = RefCell::new(Parser::new());
}

/// `None` if it had to be stopped. The bound counts operations and not time, so the result is the same on any machine.
pub fn parse(code: &str, language: &Language) -> Option<Tree> {
    let mut reports_left = (code.len() / 1000 + 1) * REPORTS_PER_KILOBYTE;
    let mut report = |_: &_| {
        reports_left = reports_left.saturating_sub(1);
        if reports_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    PARSER.with_borrow_mut(|parser| {
        parser.set_language(language).ok()?;
        let options = ParseOptions::new().progress_callback(&mut report);
        parser.parse_with_options(&mut |at, _| code.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
    })
}
