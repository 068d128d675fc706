//! Finds the code inside other things: Markdown fences, diffs, patches and tool calls. Gateways and hooks share it.

mod diff;
mod fences;
pub mod patch;
mod script;
pub mod tool_call;

pub use diff::{NewSide, is_diff, new_side};
pub use fences::{Fence, fences};
