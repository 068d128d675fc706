//! `check --staged` and `check --range`, and the traps that git sets for them.

use crate::support::Sandbox;
use crate::support::sample::{UNSAFE_LINE, code, expand, key, line_with_key};

fn staged(sandbox: &Sandbox) -> Vec<String> {
    sandbox.run("check --staged --format json").findings()
}

const NOTHING: [&str; 0] = [];

#[test]
fn the_index_is_read_and_not_the_working_copy_even_before_the_first_commit() {
    let sandbox = Sandbox::repository();
    sandbox.write("staged.py", UNSAFE_LINE).write("unstaged.py", "clean = 1").git("add -A");
    sandbox.write("staged.py", "clean = 1").write("unstaged.py", UNSAFE_LINE);
    assert_eq!(staged(&sandbox), ["staged.py:1 tls-verification-off"]);
    Sandbox::new().run("check --staged").exits(2).says("git");
}

#[test]
fn a_rename_keeps_its_old_findings_and_shows_its_new_ones() {
    let (sandbox, old) = (Sandbox::repository(), format!("{}\n{}", line_with_key(1), code(1, 2000)));
    sandbox.write("old.py", &old).commit();
    sandbox.git("mv old.py new.py");
    assert_eq!(staged(&sandbox), NOTHING);
    sandbox.write("new.py", format!("{UNSAFE_LINE}\n{old}")).git("add -A");
    assert_eq!(staged(&sandbox), ["new.py:1 tls-verification-off"]);
}

#[cfg(unix)]
#[test]
fn odd_names_contents_and_modes_hide_nothing() {
    use std::os::unix::ffi::OsStrExt;

    let (sandbox, line) = (Sandbox::repository(), format!("KEY={}\r\n", key(1)));
    let head = sandbox.write(".gitattributes", ".env -diff\n").commit();
    let utf16: Vec<u8> = format!("\u{feff}\r\n{line}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    sandbox.write(".env", &line).write("a \"é\"\n.txt", format!("++ b/other\n{line}")).write("wide.txt", utf16);
    sandbox
        .write(std::ffi::OsStr::from_bytes(b"latin\xe9"), &line)
        .write("../outside", &line)
        .write("logo.png", b"\0\0");
    sandbox.write("big.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n");
    std::os::unix::fs::symlink("../outside", sandbox.root().join("link")).unwrap();
    sandbox.git("add -A");
    sandbox.git(&format!("update-index --add --cacheinfo 160000,{head},module"));

    let places: Vec<String> = staged(&sandbox).iter().map(|found| found.replace(" anthropic-api-key", "")).collect();
    assert_eq!(places, [".env:1", "a \"é\"\n.txt:2", "latin\u{fffd}:1", "wide.txt:2"]);
    sandbox.run("check --staged").says("4 skipped");
}

#[test]
fn a_secret_that_a_later_commit_removes_still_blocks_and_names_its_commit() {
    for format in ["sha1", "sha256"] {
        let sandbox = Sandbox::new();
        sandbox.git(&format!("init -q --object-format={format}"));
        let base = sandbox.write("a.py", "a = 1\n").commit();
        let culprit = sandbox
            .write("a.py", format!("{}\n{UNSAFE_LINE}\n", line_with_key(1)))
            .write("b.py", line_with_key(2))
            .commit();
        sandbox.write("a.py", "a = 1\n").write("b.py", format!("moved = 1\n{}", line_with_key(2))).commit();

        let outcome = sandbox.run(&format!("check --format json --range {base}..HEAD")).exits(1);
        assert_eq!(outcome.findings(), ["a.py:1 anthropic-api-key", "b.py:2 anthropic-api-key"]);
        assert!(outcome.json()["findings"].as_array().unwrap().iter().all(|finding| finding["commit"] == culprit));
        sandbox.run("check --range HEAD~1..").exits(0);
        sandbox.run(&format!("check --range {}..HEAD", "0".repeat(base.len()))).exits(1).says(&culprit[..12]);
    }
}

#[test]
fn a_merge_is_blamed_only_for_what_it_adds_itself() {
    let (sandbox, common) = (Sandbox::repository(), code(1, 2000));
    sandbox.write("a.py", &common).commit();
    sandbox.git("branch topic");
    sandbox.write("a.py", format!("{}\n{common}", line_with_key(1))).write("theirs.py", UNSAFE_LINE).commit();
    sandbox.git("checkout -q topic");
    sandbox.write("a.py", format!("{common}last = 1\n")).commit();
    sandbox.git("merge -q --no-commit main");
    assert_eq!(staged(&sandbox), NOTHING);

    sandbox.write("slipped.py", line_with_key(2)).commit();
    assert_eq!(sandbox.run("check --format json --range main..topic").findings(), ["slipped.py:1 anthropic-api-key"]);
}

#[test]
fn the_policy_comes_from_before_the_change() {
    let sandbox = Sandbox::repository();
    sandbox.commit();
    sandbox
        .write("turnstop.toml", "[[exceptions]]\npaths = ['**']\nreason = 'all'")
        .write("a.py", UNSAFE_LINE)
        .git("add -A");
    sandbox.run("check --staged").exits(1);
    sandbox.commit();
    sandbox.run("check --range HEAD~1..HEAD").exits(1);
    sandbox.write("b.py", UNSAFE_LINE).commit();
    sandbox.run("check --range HEAD~1..HEAD").exits(0).says("waived");
}

#[test]
fn a_shallow_clone_or_an_unknown_commit_is_refused_with_the_fix() {
    let (origin, clone) = (Sandbox::repository(), Sandbox::new());
    origin.commit();
    origin.write("a.py", "a = 1").commit();
    clone.git(&format!("clone -q --depth 1 file://{} .", origin.root().display()));
    for range in ["HEAD~1..HEAD".to_owned(), format!("{}..HEAD", "0".repeat(40))] {
        clone.run(&format!("check --range {range}")).exits(2).says("fetch-depth: 0");
    }
    origin.run("check --range nothing..HEAD").exits(2).says("does not know the commit nothing");
    origin.run("check --range=--all..HEAD").exits(2);
}

#[test]
fn a_move_out_of_the_tests_or_into_a_language_makes_findings_new() {
    for (from, text) in [("tests/a.py", expand("password = '<20 b62>'", 1)), ("a.md", UNSAFE_LINE.into())] {
        let sandbox = Sandbox::repository();
        sandbox.write(from, text).commit();
        sandbox.git(&format!("mv {from} a.py"));
        sandbox.run("check --staged").exits(1);
        sandbox.commit();
        sandbox.run("check --range HEAD~..HEAD").exits(1);
        sandbox.run("check --range HEAD").exits(2).says("name both ends");
    }
}

#[test]
fn a_tracked_file_is_checked_although_a_pattern_ignores_it() {
    let sandbox = Sandbox::repository();
    sandbox.write("sub/a.py", line_with_key(1)).commit();
    sandbox.write(".gitignore", "*.py").write("b.py", line_with_key(2));
    assert_eq!(sandbox.run("check --format json").findings(), ["sub/a.py:1 anthropic-api-key"]);
}
