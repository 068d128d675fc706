//! Line windows, with a guardrail that passes all: any text is decided, and is free the second time.
#![no_main]

use std::time::Duration;

use turnstop::checkpoint::{Boundary, Role};
use turnstop::config::Settings;
use turnstop::guardrail::{Guardrails, Submission, Terms};
use turnstop::store::Store;

const SETTINGS: &str = "guardrails.default = { id = 'fuzz', version = '1' }
budget = { units_per_second = 1000000, burst = 1000000, requests_per_second = 1000000 }
batch = { linger_ms = 0, units = 2 }
cache.megabytes = 1";

libfuzzer_sys::fuzz_target!(|input: (&str, Option<&str>, u8)| {
    let (text, previous) = (&input.0.repeat(usize::from(input.2 % 16) + 1), input.1);
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        let settings: Settings = SETTINGS.parse().unwrap();
        let store = Store::open(&settings).await.unwrap();
        let guardrails = Guardrails::dry_run(&Default::default(), &settings, &store);
        let submissions = [Submission { guardrail: "default", role: Role::Code, text, previous }];
        for is_repeat in [false, true] {
            let terms = Terms::within(Duration::from_secs(10));
            let (judgements, usage) = guardrails.judge(&submissions, Boundary::Turn, &terms).await;
            assert!(judgements[0].failure.is_none() && judgements[0].flags.is_empty());
            assert!(!is_repeat || usage.spent == 0.0);
        }
    });
});
