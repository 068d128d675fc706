//! Finds the code inside other things: Markdown fences and diffs.

mod diff;
mod fences;

pub use diff::{is_diff, new_side};
pub use fences::{Fence, fences};
