//! Text that is on its way to Bedrock, so that a request which brings it again can wait instead of paying.
//!
//! A flight is a task of its own, which no caller's cancelling stops.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::mpsc;

use super::job::{Order, Piece};
use super::segment::{Report, Segment};
use crate::store::{Cache, Key, KeyMap, UnixTime};

pub struct Flight {
    pub order: Arc<Order>,
    pub reports: Shared<BoxFuture<'static, Arc<[Report]>>>,
}

/// The flight that carries each window.
#[derive(Clone, Default)]
pub struct Flights(Arc<Mutex<KeyMap<Arc<Flight>>>>);

/// The flights, held still, so that two requests never both take off with the same text.
pub struct Tower<'a> {
    flights: &'a Flights,
    windows: MutexGuard<'a, KeyMap<Arc<Flight>>>,
}

impl Flights {
    pub fn tower(&self) -> Tower<'_> {
        Tower { flights: self, windows: self.0.lock() }
    }
}

impl Tower<'_> {
    pub fn carrying(&self, window: Key) -> Option<&Arc<Flight>> {
        self.windows.get(&window)
    }

    /// Starts a flight, and returns the pieces to queue for it.
    pub fn launch(
        &mut self,
        order: &Arc<Order>,
        segments: Vec<Segment>,
        cache: &Arc<Cache>,
    ) -> (Arc<Flight>, Vec<Piece>) {
        let segments: Vec<Arc<Segment>> = segments.into_iter().map(Arc::new).collect();
        // Its bound is the number of lines in these segments.
        let (sender, mut outcomes) = mpsc::unbounded_channel();
        let piece = |(place, segment): (usize, &Arc<Segment>)| {
            Piece::whole(order.clone(), segment.clone(), place, sender.clone())
        };
        let pieces = segments.iter().enumerate().map(piece).collect();

        let expires = UnixTime::after(order.lane.lifetime);
        let mut reports: Vec<Report> = segments.iter().map(|segment| Report::new(segment.clone(), expires)).collect();
        let (flights, cache, owner) = (self.flights.clone(), cache.clone(), order.clone());
        let task = tokio::spawn(async move {
            while let Some((place, lines, outcome)) = outcomes.recv().await {
                reports[place].add(lines, outcome);
            }
            reports.iter_mut().for_each(Report::close);
            // The cache comes first, so that a passed window is always in one place or the other.
            if owner.lane.keeps_verdicts() {
                cache.put(reports.iter().flat_map(Report::entries).collect()).await;
            }
            let mut windows = flights.0.lock();
            for window in reports.iter().flat_map(|report| &report.segment.windows) {
                if windows.get(window).is_some_and(|flight| Arc::ptr_eq(&flight.order, &owner)) {
                    windows.remove(window);
                }
            }
            Arc::from(reports)
        });

        let flight =
            Arc::new(Flight { order: order.clone(), reports: task.map(Result::unwrap_or_default).boxed().shared() });
        for window in segments.iter().flat_map(|segment| &segment.windows) {
            self.windows.entry(*window).or_insert_with(|| flight.clone());
        }
        (flight, pieces)
    }
}
