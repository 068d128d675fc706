//! A contended budget is shared fairly. The order in which text reaches the simulator shows how.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use turnstop::api::Client;
use turnstop::checkpoint::{Block, Boundary, Decision, Request, Role, Verdict};

use crate::support::sample::code;
use crate::support::server::http;
use crate::support::{Fault, Options, Sandbox, Server, Simulator, eventually, guarded, judge};

/// One connection makes a queue.
async fn two_callers(settings: &str) -> (Server, Simulator, [Client; 2]) {
    let (simulator, sandbox) =
        (Simulator::start(Options { latency_ms: 10, ..Options::instant() }).await, Sandbox::new());
    let keys = ["first", "second --team web"].map(|name| sandbox.add_key(name));
    sandbox.configure(&format!("{}bedrock.connections = 1\n{settings}", guarded(&simulator, [10_000; 3])));
    let server = Server::start_in(sandbox).await;
    let clients =
        [server.connect(&format!("key = '{}'", keys[0])).await, server.connect(&format!("key = '{}'", keys[1])).await];
    (server, simulator, clients)
}

async fn check(client: &Client, boundary: Boundary, seed: u64, bytes: usize) -> Verdict {
    client
        .check(Request::new(boundary, vec![Block::new(Role::Code, code(seed, bytes))]), Duration::from_secs(60))
        .await
        .unwrap()
}

/// The first caller queues much and the second then less. Returns how much of the first's text was served while the
/// second's was, as a multiple of that.
async fn served_beside(settings: &str, first_boundary: Boundary) -> f64 {
    let (_server, simulator, [first, second]) = two_callers(settings).await;
    simulator.fail_next([Fault::Delay(Duration::from_secs(2))]);
    let later = async {
        eventually(async || simulator.totals().calls > 0).await;
        check(&second, Boundary::Turn, 2, 200_000).await
    };
    let verdicts = tokio::join!(check(&first, first_boundary, 1, 600_000), later);
    assert_eq!((verdicts.0.decision(), verdicts.1.decision()), (Decision::Allow, Decision::Allow));

    let received = simulator.received();
    let during = &received[received.find("_2 = ").unwrap()..received.rfind("_2 = ").unwrap()];
    during.matches("_1 = ").count() as f64 / during.matches("_2 = ").count() as f64
}

#[tokio::test]
async fn callers_share_equally_whoever_came_first() {
    assert!((0.8..1.2).contains(&served_beside("", Boundary::Turn).await));
}

#[tokio::test]
async fn a_weight_gives_a_larger_share() {
    assert!((0.35..0.65).contains(&served_beside("teams.web.weight = 2", Boundary::Turn).await));
}

#[tokio::test]
async fn turns_go_ahead_of_bulk_work_which_still_advances() {
    assert!((0.1..0.3).contains(&served_beside("", Boundary::Commit).await));
}

#[tokio::test]
async fn a_daily_cap_stops_new_text_of_that_caller_only() {
    let (_server, _simulator, [first, second]) = two_callers("callers.first.daily_units = 8").await;
    assert_eq!(check(&first, Boundary::Turn, 1, 5000).await.decision(), Decision::Allow);
    assert!(check(&first, Boundary::Turn, 2, 5000).await.unchecked[0].reason.to_string().contains("daily cap"));
    assert_eq!(check(&first, Boundary::Turn, 1, 5000).await.decision(), Decision::Allow);
    assert_eq!(check(&second, Boundary::Turn, 2, 5000).await.decision(), Decision::Allow);
}

/// Three users send much through one gateway at once. Returns how much of each one's text is among the first served.
async fn served_through_a_gateway(settings: &str, teams: [&str; 3]) -> [f64; 3] {
    let simulator = Simulator::start(Options { latency_ms: 10, ..Options::instant() }).await;
    let server =
        Server::start(&format!("{}bedrock.connections = 1\n{settings}", guarded(&simulator, [10_000; 3]))).await;
    simulator.fail_next([Fault::Delay(Duration::from_secs(3))]);
    let send = |user: usize| {
        let request = http().post(format!("{}/v1/check", server.url)).header("grpc-timeout", "60S");
        let request = request.header("x-turnstop-team", teams[user]).header("x-turnstop-user", format!("user{user}"));
        request.json(&json!({"blocks": [{"text": code(user as u64, 300_000)}]})).send()
    };
    join_all((0..3).map(send)).await;

    let first = &simulator.received()[10_000..410_000];
    [0, 1, 2].map(|user| first.matches(&format!("_{user} = ")).count() as f64 / first.lines().count() as f64)
}

#[tokio::test]
async fn a_teams_weight_is_shared_among_its_members() {
    let [first, second, other] = served_through_a_gateway("", ["web", "web", "data"]).await;
    assert!(
        [first - 0.25, second - 0.25, other - 0.5].iter().all(|error| error.abs() < 0.06),
        "{first} {second} {other}"
    );
}

#[tokio::test]
async fn users_behind_one_gateway_have_shares_of_their_own() {
    let [first, second, third] = served_through_a_gateway("users.user2.weight = 2", [""; 3]).await;
    assert!(
        [first - 0.25, second - 0.25, third - 0.5].iter().all(|error| error.abs() < 0.06),
        "{first} {second} {third}"
    );
}

#[tokio::test]
async fn a_caller_who_is_flagged_often_is_kept_out_of_others_batches() {
    let (_server, simulator, [first, second]) = two_callers("").await;
    let send = async |client: &Client, text: String| {
        let request = Request::new(Boundary::Turn, vec![Block::new(Role::Code, text)]);
        client.check(request, Duration::from_secs(60)).await.unwrap().decision()
    };
    for nth in 0..2 {
        send(&first, format!("{} {nth}", judge::VIOLENCE)).await;
    }

    simulator.fail_next([Fault::Delay(Duration::from_secs(1))]);
    let flagged = join_all((2..10).map(|nth| send(&first, format!("{} {nth}", judge::VIOLENCE))));
    let clean = join_all((0..10).map(|nth| send(&second, format!("clean = {nth}"))));
    assert_eq!(tokio::join!(flagged, clean), (vec![Decision::Block; 8], vec![Decision::Allow; 10]));
    assert_eq!(simulator.received().matches("clean").count(), 10);
}

#[tokio::test]
async fn a_tiny_call_takes_a_whole_unit_of_its_callers_share() {
    let (_server, simulator, [first, second]) = two_callers("").await;
    simulator.fail_next([Fault::Delay(Duration::from_secs(2))]);
    let prompt = |nth| Request::new(Boundary::Turn, vec![Block::new(Role::Prompt, format!("prompt {nth}"))]);
    let prompts = join_all((0..60).map(|nth| first.check(prompt(nth), Duration::from_secs(60))));
    tokio::join!(prompts, check(&second, Boundary::Turn, 2, 30_000));

    let calls = simulator.calls();
    let last_of_second = calls.iter().rposition(|call| call.source == "OUTPUT").unwrap();
    assert!(last_of_second < 45, "{last_of_second}");
}
