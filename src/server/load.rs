//! Bounds the bytes of the requests under way, so that a flood costs its sender and not the server's memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::refusal::Refusal;

/// What a request holds beside its body: its task, its stream and its buffers.
const REQUEST_OVERHEAD: usize = 16 << 10;
/// A request is held in a few forms at once, so the memory is a multiple of this.
const LEAST_PER_CALLER: usize = 24 << 20;

#[derive(Clone, Default)]
pub struct Load(Arc<Mutex<Bytes>>);

#[derive(Default)]
struct Bytes {
    total: usize,
    by_caller: HashMap<Arc<str>, usize>,
}

/// One request's bytes, which are given back when it is dropped.
pub struct Share {
    load: Load,
    caller: Arc<str>,
    limit: usize,
    held: AtomicUsize,
}

impl Load {
    /// One caller may hold a request of the largest size and half as much again, and all callers twice that.
    pub fn admit(&self, caller: &Arc<str>, largest_request: usize) -> Result<Share, Refusal> {
        let limit = LEAST_PER_CALLER.max(largest_request.saturating_add(largest_request / 2));
        let share = Share { load: self.clone(), caller: caller.clone(), limit, held: AtomicUsize::new(0) };
        share.grow(REQUEST_OVERHEAD).map(|()| share)
    }
}

impl Share {
    pub fn grow(&self, bytes: usize) -> Result<(), Refusal> {
        let mut load = self.load.0.lock();
        let own = load.by_caller.get(&self.caller).copied().unwrap_or(0) + bytes;
        if own > self.limit || load.total + bytes > self.limit.saturating_mul(2) {
            return Err(Refusal::Overloaded);
        }
        load.total += bytes;
        load.by_caller.insert(self.caller.clone(), own);
        self.held.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let (mut load, held) = (self.load.0.lock(), *self.held.get_mut());
        load.total -= held;
        if let Some(left) = load.by_caller.remove(&self.caller).map(|own| own - held).filter(|&left| left > 0) {
            load.by_caller.insert(self.caller.clone(), left);
        }
    }
}
