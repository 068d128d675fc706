//! Fences, diffs and patches.
#![no_main]

use turnstop::extract;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for fence in extract::fences(text) {
        assert!(text.get(fence.code.clone()).is_some());
        let _ = (fence.label(), fence.path());
    }
    assert_eq!(extract::new_side(text).1.len(), text.len());
    extract::patch::blocks(text);
    extract::tool_call::blocks(&text.into());
    assert_eq!(turnstop::text::mend_json(text).len(), text.len());
});
