//! `turnstop doctor`: sends a harmless canary down every installed path, and says what is wrong and how to mend it.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode, Output, Stdio};

use anyhow::{Context, anyhow, bail, ensure};
use clap::Args;
use serde_json::json;

use super::{ConfigArgument, install::git_hooks, print};
use crate::agent::{Agent, Event};
use crate::api::Client;
use crate::api::proto::ProviderTrial;
use crate::change::{Project, Revision};
use crate::checker::Run;
use crate::checkpoint::{Block, Boundary, Check, Request, Role};
use crate::config::{HttpUrl, Policy, Settings};
use crate::files;
use crate::git::Git;
use crate::guardrail::trial::{Trial, try_each_copy};
use crate::install::{self, GitHook, Place};
use crate::proxy::{Upstreams, trial};
use crate::scan::rules::template;
use crate::store::Store;
use crate::text::printable;

/// A key of the right form that opens nothing, and the rule that must find it.
const CANARY: &str = "sk-ant-api03-<93 url>AA\n";
const CANARY_RULE: &str = "anthropic-api-key";
const REINSTALL: &str = "run `turnstop install`";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArgument,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let (project, scratch) = (Project::here()?, tempfile::tempdir()?);
    let mut results = Vec::new();
    let mut server = None;
    match arguments.config.load() {
        Ok(settings) => {
            server.clone_from(&settings.client.server);
            results.push(("checks", checks(&project, settings.clone())));
            results.extend(further_guardrails(&settings).into_iter().map(|result| ("guardrail", result)));
            results.extend(proxy(&settings).into_iter().map(|result| ("proxy", result)));
        }
        Err(error) => results.push(("settings", Err(error.into()))),
    }
    results.extend(
        Agent::ALL
            .into_iter()
            .filter(|&it| install::is_in_use(it))
            .map(|it| (it.title(), agent(it, &project, server.as_ref(), scratch.path()))),
    );
    if let Some((folder, hooks)) = git_hooks(&project) {
        results.extend(
            hooks.iter().map(|&hook| (hook.name(), git_hook(hook, &folder, &scratch.path().join(hook.name())))),
        );
    }
    print(|out| {
        results.iter().try_for_each(|(name, result)| match result {
            Ok(news) => writeln!(out, "ok    {name}: {}", printable(news)),
            Err(fault) => writeln!(out, "FAIL  {name}: {}", printable(&format!("{fault:#}"))),
        })
    })?;
    Ok(u8::from(results.iter().any(|(_, result)| result.is_err())).into())
}

/// The rules, the server and the guardrail. The clean text is new each time, so that no cache answers for Bedrock.
fn checks(project: &Project, settings: Settings) -> anyhow::Result<String> {
    let time = settings.limits.deadline;
    let server = settings.client.server.clone();
    let checker = Run::new(settings).checker(project, |path| project.read(path), Revision::WORKING_TREE)?;
    let store = checker.store().valkey.as_ref();
    if let Some(fault) = store.and_then(|store| store.fault()) {
        bail!("the store cannot be read and written ({fault}); look at [store]");
    }
    let check = |text: String| checker.check(Request::new(Boundary::Turn, vec![Block::new(Role::Code, text)]), time);
    let clean = check(format!("turnstop_canary = {}", fastrand::u64(..)))?;
    if let Some(gap) = clean.unchecked.first() {
        bail!("{}", gap.reason);
    }
    let keyed = check(template::expand(CANARY, 1))?;
    ensure!(
        keyed.findings.iter().any(|finding| finding.rule_id == CANARY_RULE),
        "a made-up key was not found; look at the routes and exceptions"
    );
    let place = server.map_or("this machine".into(), |server| format!("the server at {server}"));
    let guardrail =
        if clean.checked().contains(Check::Guardrail) { "its guardrail answers" } else { "no guardrail is configured" };
    let verb = if keyed.shadowed.is_some() { "is in shadow mode, and only reports" } else { "blocks" };
    let store = if store.is_some() { "; the store answers" } else { "" };
    Ok(format!("{place} {verb} a made-up key, and {guardrail}{store}"))
}

/// [`checks`] reaches only one copy of the default guardrail. A server's guardrails are its own to try.
#[tokio::main(flavor = "current_thread")]
async fn further_guardrails(settings: &Settings) -> Vec<anyhow::Result<String>> {
    let has_more =
        settings.guardrails.iter().any(|(name, it)| name != Policy::DEFAULT_GUARDRAIL || !it.copies.is_empty());
    if !has_more || settings.client.server.is_some() {
        return Vec::new();
    }
    let trials =
        async { anyhow::Ok(try_each_copy(settings, &Store::offline(settings)?, settings.limits.deadline).await?) };
    let describe = |Trial { guardrail, region, failure }| match failure {
        None => Ok(format!("{guardrail} in {region} answers")),
        Some(failure) => Err(anyhow!("{guardrail} in {region}: {failure}")),
    };
    trials.await.map_or_else(|error| vec![Err(error)], |trials| trials.into_iter().map(describe).collect())
}

/// The providers behind the server's proxy, or behind the one that these settings would start.
#[tokio::main(flavor = "current_thread")]
async fn proxy(settings: &Settings) -> Vec<anyhow::Result<String>> {
    let trials = match &settings.client.server {
        Some(server) => {
            // [`checks`] reports a server that cannot be reached.
            let Ok(client) = Client::connect(server, &settings.client).await else { return Vec::new() };
            client.try_proxy().await.map_err(|fault| anyhow!("the server at {server} {fault}"))
        }
        None => async { Ok(trial::try_each(&Upstreams::connect(settings).await?).await) }.await,
    };
    let describe = |ProviderTrial { name, works, message }| {
        let line = format!("/{name}: {message}");
        if works { Ok(line) } else { Err(anyhow!(line)) }
    };
    trials.map_or_else(|error| vec![Err(error)], |trials| trials.into_iter().map(describe).collect())
}

fn agent(agent: Agent, project: &Project, server: Option<&HttpUrl>, scratch: &Path) -> anyhow::Result<String> {
    let managed = install::managed_settings(agent).0;
    if fs::read_to_string(managed).is_ok_and(|text| text.contains("turnstop hook")) {
        install::ensure_switched_on(agent, &project.root, None)?;
        return try_hooks(
            agent,
            &Event::ALL.map(|event| format!("turnstop hook {} {}", agent.name(), event.name())),
            scratch,
        )
        .map(|()| format!("managed in {managed}"));
    }
    let mut found = None;
    for path in [Place::User, Place::Project(&project.root)].into_iter().filter_map(|place| agent.settings_path(place))
    {
        if let [Some(prompt), Some(tool), Some(stop)] = install::commands_in(agent, &path)? {
            found = Some(([prompt, tool, stop], path));
        }
    }
    if found.is_none() && server.is_some_and(|server| install::is_proxied(agent, server)) {
        return Ok("it has no hooks, and its settings send it through the proxy".into());
    }
    let (commands, path) =
        found.with_context(|| format!("turnstop's hooks are missing from its settings; {REINSTALL}"))?;
    try_hooks(agent, &commands, scratch)?;
    install::ensure_switched_on(agent, &project.root, Some(&path))?;
    Ok(format!("the hooks in {} stop a made-up key", path.display()))
}

/// Runs each hook's command as the agent would, in a scratch repository.
fn try_hooks(agent: Agent, commands: &[String; 3], scratch: &Path) -> anyhow::Result<()> {
    let folder = scratch.join(agent.name());
    let canary = canary_repository(&folder)?;
    let payload = json!({"cwd": folder, "prompt": canary, "tool_input": {"file_path": "new.txt", "content": canary}});
    // The turn's end comes first, while the canary still counts as new.
    for (event, command) in Event::ALL.into_iter().zip(commands).rev() {
        let output = shell(command, &folder, &payload.to_string())?;
        let is_found = String::from_utf8_lossy(&output.stdout).contains(CANARY_RULE);
        ensure!(
            is_found,
            "its {} hook (`{command}`) did not stop a made-up key{}; {REINSTALL}",
            event.name(),
            complaint(&output)
        );
    }
    Ok(())
}

/// Runs only turnstop's part of the script, since the rest is not ours to run.
fn git_hook(hook: GitHook, hooks_folder: &Path, folder: &Path) -> anyhow::Result<String> {
    let path = hooks_folder.join(hook.name());
    let script = fs::read_to_string(&path).unwrap_or_default();
    let block =
        install::block_in(&script).with_context(|| format!("{} does not run turnstop; {REINSTALL}", path.display()))?;
    ensure!(files::is_executable(&path), "git ignores {}; make it executable", path.display());
    canary_repository(folder)?;
    let git = Git::new(folder);
    git.run(&["add", "--force", "."])?;
    let tree = git.lines(&["write-tree"])?.concat();
    let commit = git
        .lines(&[
            "-c",
            "user.name=turnstop",
            "-c",
            "user.email=doctor@localhost",
            "commit-tree",
            "--no-gpg-sign",
            "-m",
            "canary",
            &tree,
        ])?
        .concat();
    let none = "0".repeat(commit.len());
    let refs = if hook == GitHook::PreReceive {
        format!("{none} {commit} refs/heads/canary\n")
    } else {
        format!("canary {commit} canary {none}\n")
    };
    let output = shell(&script[block], folder, &refs)?;
    ensure!(
        String::from_utf8_lossy(&output.stdout).contains(CANARY_RULE),
        "{} did not stop a made-up key{}; {REINSTALL}",
        path.display(),
        complaint(&output)
    );
    Ok(format!("{} stops a made-up key", path.display()))
}

fn canary_repository(folder: &Path) -> anyhow::Result<String> {
    ensure!(
        std::env::var_os("GIT_DIR").is_none(),
        "GIT_DIR is set, which would send the canary to your repository; unset it"
    );
    let canary = template::expand(CANARY, 1);
    fs::create_dir(folder)?;
    fs::write(folder.join("canary.txt"), &canary)?;
    Git::new(folder).run(&["init", "--quiet", "--template="])?;
    Ok(canary)
}

fn shell(script: &str, folder: &Path, input: &str) -> anyhow::Result<Output> {
    let mut command = Command::new("sh");
    command
        .args(["-c", script])
        .current_dir(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot run sh")?;
    // A command that does not exist reads nothing, and its complaint says more than this error would.
    child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    Ok(child.wait_with_output()?)
}

fn complaint(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).lines().next().map(|line| format!(" ({line})")).unwrap_or_default()
}
