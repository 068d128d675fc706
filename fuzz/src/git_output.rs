//! What `git diff --raw` and `git status` print.
#![no_main]

use turnstop::git::{History, Status, raw};

libfuzzer_sys::fuzz_target!(|output: &[u8]| {
    Status::parse(output);
    let history = History { steps: raw::changes(output).unwrap_or_default() };
    assert!(history.inherited().len() <= history.steps.len());
});
