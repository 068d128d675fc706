//! `turnstop install` and `turnstop doctor`.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::Sandbox;
use crate::support::sample::{UNSAFE_LINE, key};

const SETTINGS: &str = r#"{
  // mine
  "model": "large",
  "hooks": {
    "Stop": [
      { "hooks": [{ "type": "command", "command": "notify-me" }] }
    ]
  }
}
"#;

fn script(sandbox: &Sandbox, path: &str, text: &str) {
    fs::set_permissions(sandbox.write(path, text).root().join(path), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn it_merges_runs_twice_shows_first_and_undoes_itself() {
    let sandbox = Sandbox::new();
    let path = sandbox.home().join(".claude/settings.json");
    sandbox.write(&path, SETTINGS).write(sandbox.home().join(".cursor/other"), "");

    sandbox.run("install --dry-run").exits(0).says("+").says("hook claude stop");
    assert_eq!(sandbox.read(&path), SETTINGS);
    sandbox.run("install").exits(0).says("Claude Code: installed").says("Cursor: installed").hides("Gemini");
    let installed = sandbox.read(&path);
    assert!(
        ["// mine", "notify-me", "hook claude prompt", "hook claude tool", "hook claude stop"]
            .iter()
            .all(|part| installed.contains(part))
    );
    sandbox.run("install").exits(0).says("already installed");
    assert_eq!(sandbox.read(&path), installed);

    sandbox.run("install --uninstall").exits(0);
    assert_eq!((sandbox.read(&path), sandbox.home().join(".cursor/hooks.json").exists()), (SETTINGS.to_owned(), false));
}

#[test]
fn a_file_that_it_cannot_parse_is_left_and_the_others_are_done() {
    let sandbox = Sandbox::new();
    let path = sandbox.home().join(".gemini/settings.json");
    for broken in [format!("{{\"key\": \"{}\" oops", key(1)), "{\"hooks\": []}".into(), "[]".into()] {
        sandbox
            .write(&path, &broken)
            .run("install --agents gemini,codex")
            .exits(2)
            .says("is left as it is")
            .says("Codex: ")
            .hides(&key(1));
        assert_eq!(sandbox.read(&path), broken);
    }
}

#[test]
fn other_git_hooks_keep_running_with_their_input() {
    let (sandbox, remote) = (Sandbox::repository(), Sandbox::new());
    remote.git("init -q --bare");
    sandbox.git("config core.hooksPath hooks");
    let (shell, other) =
        ("#!/bin/sh\ncat > ../pushed\nexit 0\n", "#!/usr/bin/env perl\nopen(my $file, '>', '../committed');\n");
    script(&sandbox, "hooks/pre-push", shell);
    script(&sandbox, "hooks/pre-commit", other);
    sandbox.run("install").exits(0);

    sandbox.write("a.py", UNSAFE_LINE).git("add a.py");
    sandbox.try_git("commit -m change").exits(1);
    sandbox.write("a.py", "a = 1").git("commit -q -a -m change");
    sandbox.git(&format!("push -q {} main", remote.root().display()));
    assert!(sandbox.read("../committed").is_empty() && sandbox.read("../pushed").starts_with("refs/heads/main "));

    sandbox.run("install --uninstall").exits(0);
    assert_eq!(
        [sandbox.read("hooks/pre-push"), sandbox.read("hooks/pre-commit"), sandbox.git("config core.hooksPath")],
        [shell, other, "hooks"]
    );
}

#[test]
fn managed_settings_are_printed_and_nothing_is_written() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.run("install --managed --agents gemini").exits(0).json()["hooks"]["AfterAgent"][0]["hooks"][0]["timeout"],
        30_000
    );
    let codex: toml::Table = sandbox.run("install --managed --agents codex").stdout.parse().unwrap();
    assert_eq!(codex["hooks"]["Stop"][0]["hooks"][0]["command"].as_str(), Some("turnstop hook codex stop"));
    sandbox.run("install --managed").says("/etc/claude-code/").says("/etc/cursor/");
    assert_eq!(fs::read_dir(sandbox.home()).unwrap().count(), 0);
}

#[test]
fn doctor_tries_every_path_and_says_how_to_mend_it() {
    let sandbox = Sandbox::repository();
    let path = sandbox.home().join(".claude/settings.json");
    sandbox
        .write(&path, SETTINGS)
        .run("doctor")
        .exits(1)
        .says("FAIL  Claude Code")
        .says("FAIL  pre-commit")
        .says("run `turnstop install`");
    sandbox.run("install --git --agents claude,gemini,copilot,cursor").exits(0);
    sandbox.run("doctor").exits(0).says("ok    Cursor").says("ok    pre-push").says("no guardrail is configured");
    assert_eq!(sandbox.git("status --porcelain"), "");

    sandbox
        .write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#)
        .run("doctor")
        .exits(1)
        .says("hooks off");
    sandbox.write(&path, sandbox.read(&path).replace("turnstop hook claude tool", "turnstop-gone hook claude tool"));
    sandbox.run("install --agents codex");
    sandbox
        .with("TURNSTOP_CLIENT_SERVER", "http://127.0.0.1:1")
        .run("doctor")
        .exits(1)
        .says("its tool hook")
        .says("/hooks")
        .says("is unreachable");
}
