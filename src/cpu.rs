//! Keeps large synchronous work from holding up small requests.

use tokio::runtime::{Handle, RuntimeFlavor};

/// Below this, the work takes less time than handing over the thread would.
const LARGE: usize = 256 << 10;

/// Runs work on `bytes` of text. If that is much, the runtime's other tasks move to another thread meanwhile.
pub fn run<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    let can_hand_over =
        || Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread);
    if bytes >= LARGE && can_hand_over() { tokio::task::block_in_place(work) } else { work() }
}
