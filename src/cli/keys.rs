//! `turnstop keys`

use std::io::Write;
use std::process::ExitCode;

use anyhow::ensure;
use clap::{Args, Subcommand};
use jiff::civil::Date;

use super::{ConfigArgument, print};
use crate::auth::{Grant, KeyFile, StoredKey};
use crate::report::table;
use crate::text::counted;

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    config: ConfigArgument,
}

#[derive(Subcommand)]
enum Action {
    /// Make a key for a caller, and print it once
    Add {
        #[arg(value_parser = name)]
        name: String,
        /// The caller's team. Leave it out for a gateway that serves several
        #[arg(long, value_parser = name)]
        team: Option<String>,
        /// Let it see everybody's usage
        #[arg(long)]
        admin: bool,
        /// Let it name the user and the team behind each call
        #[arg(long)]
        gateway: bool,
        /// The last day on which it holds, in UTC
        #[arg(long, value_name = "YYYY-MM-DD")]
        expires: Option<Date>,
    },
    /// List the keys
    List,
    /// Revoke all of a caller's keys, or one by its id
    Revoke {
        #[arg(value_name = "NAME_OR_ID")]
        name: String,
    },
}

/// A colon would let a key pose as a token's or a certificate's identity.
fn name(text: &str) -> Result<String, &'static str> {
    let is_plain = (1..=64).contains(&text.len()) && text.chars().all(|c| c.is_alphanumeric() || "-_.@".contains(c));
    is_plain.then(|| text.to_owned()).ok_or("expected up to 64 letters, digits and -_.@")
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let file = KeyFile::of(&arguments.config.load()?.auth);
    match arguments.action {
        Action::Add { name, team, admin, gateway, expires } => {
            let (key, stored) = StoredKey::generate(Grant { name, team, admin, gateway, expires })?;
            file.update(|keys| keys.push(stored))?;
            eprintln!("This key is shown once. Its hash is in {}.", file.path.unwrap_or_default().display());
            print(|out| writeln!(out, "{key}"))?;
        }
        Action::List => {
            let row = |key: &StoredKey| {
                let state = match () {
                    () if key.revoked => "revoked".into(),
                    () if key.has_expired() => "expired".into(),
                    () => key.expires.map_or("valid".into(), |day| format!("valid until {day}")),
                };
                let role = match (key.admin, key.gateway) {
                    (true, true) => "admin, gateway",
                    (true, false) => "admin",
                    (false, true) => "gateway",
                    (false, false) => "caller",
                };
                vec![
                    key.name.clone(),
                    key.id().into(),
                    key.team.clone().unwrap_or_default(),
                    role.into(),
                    key.created.to_string(),
                    state,
                ]
            };
            let rows: Vec<_> = file.list()?.iter().flatten().map(row).collect();
            print(|out| table::write(&["name", "id", "team", "role", "created", "state"], &rows, out))?;
        }
        Action::Revoke { name } => {
            let count = file.update(|keys| {
                keys.iter_mut().filter(|key| key.name == name || key.id() == name).map(|key| key.revoked = true).count()
            })?;
            ensure!(count > 0, "no key has that name or id; see `turnstop keys list`");
            print(|out| {
                writeln!(
                    out,
                    "Revoked {}. Servers that read this file refuse them within two seconds.",
                    counted(count, "key")
                )
            })?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
