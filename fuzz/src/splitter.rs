//! The stream splitter: cuts advance, and fall between characters.
#![no_main]

use turnstop::conversation::splitter::{Pace, Splitter};

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<(&str, bool)>)| {
    let mut splitter = Splitter::new(input.0.into());
    for (delta, is_eager) in input.1 {
        splitter.push(delta);
        if let Some(cut) = splitter.next_cut(if is_eager { Pace::Eager } else { Pace::Thrifty }) {
            assert!(cut > splitter.released() && splitter.text().get(splitter.context_start()..cut).is_some());
            splitter.release(cut);
        }
    }
});
