//! `turnstop serve`

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;
use tokio::net::TcpListener;

use super::ConfigArgument;
use crate::checkpoint::{Check, Checks};
use crate::engine::{Engine, Inspector};
use crate::server::{self, Service};

#[derive(Args)]
pub struct Arguments {
    /// [default: 127.0.0.1:7411]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// Run only these checks. Secrets are masked whatever this says
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    only: Vec<Check>,
    #[command(flatten)]
    config: ConfigArgument,
}

#[tokio::main]
pub async fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    use tracing_subscriber::prelude::*;
    // The SDK's own events quote requests and replies.
    let own = tracing_subscriber::filter::Targets::new().with_target("turnstop", tracing::Level::INFO);
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(false))
        .with(own)
        .init();
    let settings = arguments.config.load()?;
    let inspector =
        Inspector::load(&settings, settings.policy().narrowed(Checks::only(arguments.only.clone())), Vec::new())?;
    let service = Service::new(Engine::start(inspector.into(), &settings).await?, &settings);
    let address = arguments.listen.unwrap_or(settings.server.listen);
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    if settings.guardrails.is_empty() {
        tracing::info!(
            "no guardrail is configured, so only the local checks run; name one in a file given with --config"
        );
    }
    tracing::info!("listening on http://{}", listener.local_addr()?);
    server::serve(listener, service.into(), async { drop(tokio::signal::ctrl_c().await) }).await;
    Ok(ExitCode::SUCCESS)
}
