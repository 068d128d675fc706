//! Whatever spends a quota from one machine draws on one budget.

use std::thread;

use turnstop::checkpoint::Decision;

use crate::support::sample::code;
use crate::support::{Options, Sandbox, Server, Simulator, eventually, guarded};

/// The burst has slack for a busy test machine. Two whole budgets would overdraw it.
async fn strict_simulator() -> (Simulator, String) {
    let simulator = Simulator::start(Options::instant().with_quota(40.0, 50.0, 1000.0)).await;
    let settings = guarded(&simulator, [40, 20, 100]);
    (simulator, settings)
}

#[tokio::test(flavor = "multi_thread")]
async fn text_that_waits_across_a_reload_shares_it_with_new_text() {
    let (simulator, settings) = strict_simulator().await;
    let server = Server::start(&settings).await;
    let after_reload = async {
        server.sandbox.configure(&format!("{settings}batch.units = 8"));
        server.signal("HUP");
        eventually(async || server.log().contains("reloaded")).await;
        server.check_code(code(2, 100_000)).await
    };
    let (before, after) = tokio::join!(server.check_code(code(1, 160_000)), after_reload);
    assert_eq!([before.decision(), after.decision()], [Decision::Allow; 2]);
    assert_eq!(simulator.totals().throttled, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn commands_without_a_server_share_it() {
    let (simulator, settings) = strict_simulator().await;
    let sandbox = Sandbox::new();
    sandbox.configure(&settings);
    thread::scope(|scope| {
        for seed in 0..6 {
            let sandbox = &sandbox;
            scope.spawn(move || sandbox.pipe("check -", code(seed, 30_000)).exits(0));
        }
    });
    assert!(simulator.totals().units >= 180 && simulator.totals().throttled == 0, "{:?}", simulator.totals());
}
