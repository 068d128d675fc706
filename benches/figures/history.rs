//! Real repositories' commits, sent as whole files with no `previous`.

use std::collections::HashSet;

use turnstop::checkpoint::{Block, Boundary, Check, Decision, Request};

use crate::inputs::fetched;
use crate::page::Table;
use crate::support::{Outcome, Sandbox, Server};
use crate::{chart, load};

const REPOSITORIES: [&str; 2] = ["ripgrep", "flask"];
const COMMITS: usize = 300;

pub async fn measure() -> Table {
    let mut table = Table::new(&["Repository", "turnstop", "`git diff -U3`", "File-hash cache", "Met"]);
    let mut groups = Vec::new();
    for name in REPOSITORIES {
        let [own, diff, hashed] = replay(name).await;
        let times = |units: usize| format!("{units} ({:.1} times)", units as f64 / own as f64);
        let is_met = own <= diff && own * 5 <= hashed;
        table.row(&[name, &own.to_string(), &times(diff), &times(hashed), if is_met { "yes" } else { "**no**" }]);
        let title = format!("Text units for {COMMITS} commits of {name} (simulator)");
        groups.push((title, vec![("file-hash cache", hashed), ("git diff -U3", diff), ("turnstop", own)]));
    }
    chart::draw(&groups);
    table
}

/// Every way starts with the first commit's tree paid for, and is rounded up to whole units once a commit.
async fn replay(name: &str) -> [usize; 3] {
    let (sandbox, (server, simulator)) = (Sandbox::new(), Server::with_simulator("").await);
    let git = |arguments: &[&str]| {
        Outcome::of(sandbox.command("git").arg("-C").arg(fetched(name)).args(arguments), b"").exits(0).stdout
    };
    let texts = |commit: &str, paths: String| -> Vec<Block> {
        let paths = paths.split_terminator('\0').filter(|path| !path.ends_with(".lock"));
        let file = |path| Block::file(path, git(&["show", "-s", &format!("{commit}:{path}")]));
        paths.map(file).filter(|block| !block.text.contains('\0')).collect()
    };
    let send = async |blocks| {
        let request = Request { only: Check::Guardrail.into(), ..Request::new(Boundary::Commit, blocks) };
        let verdict = server.client().await.check(request, load::DEADLINE * 10).await.unwrap();
        assert_ne!(verdict.decision(), Decision::Undecided);
    };
    let commits = git(&["rev-list", "--first-parent", "--reverse", &format!("-{}", COMMITS + 1), "HEAD"]);
    let commits: Vec<&str> = commits.lines().collect();
    let base = texts(commits[0], git(&["ls-tree", "-r", "-z", "--name-only", commits[0]]));
    let mut seen: HashSet<String> = base.iter().map(|block| block.text.clone()).collect();
    send(base).await;
    simulator.take_calls();

    let (mut diff_units, mut hashed_units) = (0, 0);
    for &[old, new] in commits.array_windows() {
        let blocks = texts(new, git(&["diff", "-z", "--name-only", "--diff-filter=d", old, new]));
        let diff = git(&["diff", "-U3", "--diff-filter=d", old, new, "--", ":!*.lock"]);
        let lines = diff.lines().filter(|line| line.starts_with(['+', ' ']) && !line.starts_with("+++"));
        diff_units += lines.map(|line| line.chars().count()).sum::<usize>().div_ceil(1000);
        let unseen = blocks.iter().filter(|block| seen.insert(block.text.clone()));
        hashed_units += unseen.map(|block| block.text.chars().count()).sum::<usize>().div_ceil(1000);
        if !blocks.is_empty() {
            send(blocks).await;
        }
    }
    [simulator.totals().units, diff_units, hashed_units]
}
