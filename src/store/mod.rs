//! What outlives a request: the guardrail's verdicts, the budget and retired secrets. It holds keyed hashes, never text.

mod bucket;
mod budget;
mod cache;
mod entry;
mod key;
mod pace;
mod passes;
mod retired_file;

pub use budget::{Budget, Outlook};
pub use cache::Cache;
pub use entry::{Entry, Flag, Label, LabelKind, UnixTime};
pub use key::{Key, KeyMap, KeySet, Keyring};
pub use retired_file::RetiredFile;
