//! Real commits and pushes, through the installed hooks.

use crate::support::sample::{UNSAFE_LINE, line_with_key};
use crate::support::{Outcome, Sandbox};

/// A repository with one pushed commit, and the folder of its bare remote.
fn with_remote() -> (Sandbox, Sandbox) {
    let (sandbox, remote) = (Sandbox::repository(), Sandbox::new());
    remote.git("init -q --bare");
    sandbox.write("known.py", line_with_key(9)).commit();
    sandbox.git(&format!("remote add origin {}", remote.root().display()));
    sandbox.git("push -q origin main");
    (sandbox, remote)
}

#[test]
fn pre_commit_sees_the_index_that_git_is_about_to_record() {
    let sandbox = Sandbox::repository();
    sandbox.write("src/a.py", "a = 1").commit();
    sandbox.run("install").exits(0);
    sandbox.write("src/a.py", UNSAFE_LINE);
    for command in ["commit -a -m change", "commit -m change src/a.py"] {
        sandbox.try_git(command).exits(1).says("src/a.py:1");
    }
    sandbox.write("src/a.py", "a = 2").try_git("commit -q -a -m change").exits(0).hides("ALLOW");
}

#[test]
fn an_outage_lets_a_commit_through_and_says_so() {
    let sandbox = Sandbox::repository().with("TURNSTOP_SERVER", "http://127.0.0.1:1");
    sandbox.run("install");
    sandbox.write("a.py", "a = 1").git("add -A");
    sandbox.try_git("commit -m change").exits(0).says("unreachable").says("lets this through");
}

#[test]
fn pushes_are_judged_on_either_side() {
    for side in ["pre-push", "pre-receive"] {
        let (sandbox, remote) = with_remote();
        if side == "pre-push" { &sandbox } else { &remote }.run("install").exits(0).says(side);
        sandbox.git("checkout -q -b clean");
        sandbox.write("a.py", "a = 1").commit();
        sandbox.git("tag -a -m tag v1");
        sandbox.try_git("push origin clean v1").exits(0);

        sandbox.git("checkout -q -b leaky");
        let culprit = sandbox.write("a.py", line_with_key(1)).commit();
        sandbox.write("a.py", "a = 3").commit();
        for refs in ["main clean leaky", "leaky:clean"] {
            sandbox.try_git(&format!("push origin {refs}")).exits(1).says(&culprit[..12]).hides("known.py");
        }
        sandbox.try_git("push --force origin main:clean").exits(0);
        sandbox.try_git("push origin :clean").exits(0);
    }
}

#[test]
fn a_forced_push_over_a_commit_that_is_missing_here_is_checked() {
    let (sandbox, _remote) = with_remote();
    let tip = sandbox.write("a.py", UNSAFE_LINE).commit();
    let refs = format!("refs/heads/main {tip} refs/heads/main {}\n", "1".repeat(40));
    sandbox.pipe("git-hook pre-push origin url", refs).exits(1).says("a.py:1").hides("known.py");
}

#[test]
fn under_the_pre_commit_framework_ranges_and_all_files_are_checked() {
    let (sandbox, _remote) = with_remote();
    sandbox.write("a.py", UNSAFE_LINE).commit();
    let run = |hook: &str, variables: &[(&str, &str)]| {
        Outcome::of(
            sandbox.command("turnstop").args(["git-hook", hook]).env("PRE_COMMIT", "1").envs(variables.to_vec()),
            b"",
        )
    };
    run("pre-push", &[("PRE_COMMIT_FROM_REF", "origin/main"), ("PRE_COMMIT_TO_REF", "HEAD")])
        .exits(1)
        .says("a.py:1")
        .hides("known.py");
    run("pre-commit", &[]).exits(1).says("known.py");
    run("pre-commit", &[("GIT_INDEX_FILE", ".git/index")]).exits(0);
}
