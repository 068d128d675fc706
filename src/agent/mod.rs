//! Coding agents: what each sends to a hook and expects back, and what a turn has changed.

mod changes;
mod dialect;
mod snapshot;
mod turn;

pub use changes::{TurnChange, TurnChanges};
pub use dialect::{Agent, Answer, Event, Payload};
pub use snapshot::Snapshot;
pub use turn::{Turn, TurnFile};
