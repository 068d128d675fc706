//! All integration tests, in one binary because each would link the AWS SDK. A file holds one behaviour.

#![allow(clippy::unwrap_used, reason = "a failure in a test's helper is a panic too")]

#[path = "../support/mod.rs"]
mod support;

mod api;
mod bad_input;
mod batching;
mod bedrock_faults;
mod bedrock_results;
mod cases;
mod check_command;
mod dedupe;
mod own_rules;
mod previous;
mod promises;
mod retire;
mod routes;
mod secrets;
mod settings;
mod waivers;
