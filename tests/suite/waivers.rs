//! Markers, exceptions and the fingerprints that exceptions name.

use turnstop::checkpoint::{Block, Decision, Role};

use crate::support::sample::{UNSAFE_LINE, expand, line_with_key};
use crate::support::{Sandbox, Server};

fn fingerprint(sandbox: &Sandbox, text: &str) -> String {
    sandbox.write("a.py", text).run("check a.py --format json").json()["findings"][0]["fingerprint"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn a_marker_lifts_a_finding_at_a_commit_and_is_listed() {
    let (sandbox, line) = (Sandbox::new(), line_with_key(1));
    for marker in ["turnstop:allow", "gitleaks:allow", "pragma: allowlist secret"] {
        sandbox
            .write("a.py", format!("{line}  # {marker}\n"))
            .run("check")
            .exits(0)
            .says(&format!("waived anthropic-api-key: {marker}"));
    }
    sandbox.write("a.py", format!("# turnstop:allow\r\n{UNSAFE_LINE}\r\n")).run("check").exits(0);
    sandbox.write("a.py", format!("other = 1  # turnstop:allow\n{UNSAFE_LINE}\n")).run("check").exits(1);
    sandbox.write("a.py", format!("{UNSAFE_LINE}  # gitleaks:allow\n")).run("check").exits(1);
}

#[tokio::test]
async fn a_marker_that_a_turn_or_a_reply_adds_lifts_nothing() {
    let (server, marked) = (Server::start("").await, format!("{}  # turnstop:allow\n", line_with_key(1)));
    for role in [Role::Code, Role::Reply] {
        assert_eq!(server.check([Block::new(role, &marked)]).await.decision(), Decision::Block);
    }
    let was_there = Block::file("a.py", format!("added = 1\n{marked}")).with_previous(&marked);
    assert_eq!(server.check([was_there]).await.decision(), Decision::Allow);
}

#[test]
fn an_exception_must_fit_all_that_it_names_and_may_expire() {
    let sandbox = Sandbox::new();
    let by_fingerprint = format!("fingerprint = '{}'", fingerprint(&sandbox, UNSAFE_LINE));
    let cases = [
        ("rule = 'tls-verification-off'", 0),
        ("paths = ['*.py']", 0),
        (&by_fingerprint, 0),
        ("rule = 'tls-verification-off'\npaths = 'other/**'", 1),
        ("paths = ['*.py']\nexpires = 2999-01-01", 0),
        ("paths = ['*.py']\nexpires = '2020-01-01'", 1),
    ];
    for (exception, code) in cases {
        sandbox
            .write("turnstop.toml", format!("[[exceptions]]\nreason = 'a test server'\n{exception}"))
            .run("check a.py")
            .exits(code);
    }
}

#[test]
fn a_fingerprint_survives_moved_lines_and_gives_no_password_away() {
    let sandbox = Sandbox::new();
    let of_key = fingerprint(&sandbox, &line_with_key(1));
    assert_eq!(fingerprint(&sandbox, &format!("\n\nif ready:\n    {}", line_with_key(1))), of_key);
    assert_ne!(fingerprint(&sandbox, &line_with_key(2)), of_key);

    let of_password = |seed| fingerprint(&sandbox, &expand("password = 'Hunter<2 digits>!'", seed));
    assert_eq!(of_password(1), of_password(2), "it does not depend on the password at all");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repository_cannot_loosen_a_servers_policy() {
    let (server, sandbox) = (Server::start("").await, Sandbox::repository());
    sandbox.write("turnstop.toml", "[[exceptions]]\npaths = ['**']\nreason = 'trust me'").write("a.py", UNSAFE_LINE);
    sandbox.run("check").exits(0);
    sandbox.run(&format!("check --server {}", server.url)).exits(1);
}
