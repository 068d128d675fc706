//! Ten times the input, the callers or the cache entries.

use crate::inputs::Untuned;
use crate::load::ask_code;
use crate::measure::{Samples, time_and_memory};
use crate::page::{Table, mebibytes, time};
use crate::server::{fill_cache, throughput};
use crate::support::sample::code;
use crate::support::{Sandbox, Server};

type Make<'a> = &'a dyn Fn(usize) -> String;

pub async fn measure() -> Table {
    let mut table = Table::new(&["What grows", "Once", "Ten times", "Time", "Memory", "Met"]);
    let (sandbox, untuned) = (Sandbox::new(), Untuned::load());
    let repeated = |piece: &'static str| move |bytes: usize| piece.repeat(bytes / piece.len());
    let files: [(_, _, _, Make<'_>); 5] = [
        ("Real code, from 1.5 MB", "a.py", 1_500_000, &|bytes| untuned.text(bytes, 0)),
        ("One line, from 5 MB", "a.txt", 5_000_000, &|bytes| code(1, bytes).replace('\n', " ")),
        ("Only keywords, from 5 MB", "a.txt", 5_000_000, &repeated("password token api_key secret AKIA ghp_ ")),
        ("Nested encodings, from 5 MB", "a.txt", 5_000_000, &repeated("a=%2561%2562JTYxJTYyJTYzJTY0JTY1JTY2JTY3JTY4 ")),
        ("Minified code, from 1 MB", "a.js", 1_000_000, &repeated("function a(b){return b.c?d(b.e+1):f.get(b)};")),
    ];
    for (what, name, bytes, make) in files {
        let run = |bytes| {
            sandbox.write(name, make(bytes));
            (0..3).map(|_| time_and_memory(&sandbox, &["check", name])).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
        };
        row(&mut table, what, run(bytes), run(bytes * 10));
    }

    let ((server, _simulator), text) = (Server::with_simulator("").await, code(0, 5000));
    let client = server.client().await;
    let wait = async |callers| (callers as f64 / throughput(client, callers, &text).await, server.memory("VmHWM"));
    row(&mut table, "Callers at once, from 20: the wait of each", wait(20).await, wait(200).await);

    let new_text = async |seeds: std::ops::Range<u64>| {
        let text = |nth| code(seeds.end * 1000 + nth as u64, 5000);
        fill_cache(&server, seeds.clone()).await;
        (
            Samples::prepared(200, text, async |text| _ = ask_code(client, text).await).await.median(),
            server.memory("VmHWM"),
        )
    };
    row(&mut table, "Cached text, from 3 MB: one `Check`", new_text(1..31).await, new_text(31..301).await);
    table
}

fn row(table: &mut Table, what: &str, once: (f64, usize), tenfold: (f64, usize)) {
    let cell = |(seconds, bytes)| format!("{}, {}", time(seconds), mebibytes(bytes));
    let ratios = [tenfold.0 / once.0, tenfold.1 as f64 / once.1 as f64];
    let [times, memory] = ratios.map(|ratio| format!("{ratio:.1} times"));
    let is_met = ratios.iter().all(|&ratio| ratio <= 12.0);
    table.row(&[what, &cell(once), &cell(tenfold), &times, &memory, if is_met { "yes" } else { "**no**" }]);
}
