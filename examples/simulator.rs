//! Runs the Bedrock simulator, for trying turnstop without AWS. `examples/simulator.toml` holds settings to match.
//!
//! ```text
//! cargo run --example simulator -- --help
//! ```

#[allow(dead_code, unused_imports, reason = "the tests use more of it")]
#[path = "../tests/support/simulator/mod.rs"]
mod simulator;

use clap::Parser;
use simulator::{Options, Simulator, judge};

/// Amazon Bedrock's ApplyGuardrail and InvokeGuardrailChecks on loopback. GET /totals tells what it has metered.
#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 9000)]
    port: u16,
    #[command(flatten)]
    options: Options,
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let Arguments { port, options } = Arguments::parse();
    let simulator = Simulator::start_on(port, options).await;
    println!("listening on {}; it blocks text that holds {} or {}", simulator.url(), judge::VIOLENCE, judge::WORD);
    tokio::signal::ctrl_c().await
}
