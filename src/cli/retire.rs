//! `turnstop retire`

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;

use super::{ConfigArgument, print, read_input};
use crate::config::Settings;
use crate::store::{RetiredFile, Store};
use crate::text::printable;

const LONGEST_SECRET: usize = 64 << 10;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArgument,
    /// Caught here, since the usual complaint about a stray argument would repeat the secret.
    #[arg(hide = true, allow_hyphen_values = true)]
    misplaced: Vec<String>,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(
        arguments.misplaced.is_empty(),
        "give the secret on standard input: arguments are kept in the shell's history"
    );
    let settings = arguments.config.load()?;
    let secret = if io::stdin().is_terminal() {
        eprint!("The secret to retire (it is not shown): ");
        console::Term::stderr().read_secure_line()?
    } else {
        read_input(LONGEST_SECRET)?
    };
    let file = RetiredFile::of(&settings.rules);
    let is_new = file.add(secret.trim())?;
    if settings.store.is_some() {
        share(&settings, secret.trim())?;
    }
    let lines = if secret.trim().contains('\n') { " Its lines count as one secret." } else { "" };
    let (outcome, path) =
        (if is_new { "Retired" } else { "Already retired" }, printable(&file.path()?.display().to_string()));
    print(|out| writeln!(out, "{outcome}.{lines} It blocks wherever it appears; its keyed hash is in {path}"))?;
    Ok(ExitCode::SUCCESS)
}

#[tokio::main(flavor = "current_thread")]
async fn share(settings: &Settings, secret: &str) -> anyhow::Result<()> {
    let store = Store::open(settings).await?;
    if let Some(valkey) = &store.valkey {
        valkey.retire(secret).await.context(
            "it is retired on this machine only, since the store did not answer; run this again when it does",
        )?;
    }
    store.close().await;
    Ok(())
}
