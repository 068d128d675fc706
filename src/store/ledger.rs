//! Who checked and spent how much, by day.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{AddAssign, RangeInclusive};

use jiff::civil::Date;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::UnixTime;
use crate::checkpoint::{Caller, Usage};

const SECONDS_PER_DAY: u32 = 24 * 3600;
/// Gateways name the teams and users, so there could be any number. Past this, further ones are booked to the gateway.
const MOST_ROWS: usize = 500_000;

/// A day in UTC, counted from 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(pub u32);

impl Day {
    /// How far back usage is kept.
    pub const KEPT: u32 = 92;

    pub fn today() -> Self {
        Self(UnixTime::now().0 / SECONDS_PER_DAY)
    }

    /// The last `count` days, with today.
    pub fn last(count: u32) -> RangeInclusive<Self> {
        let today = Self::today();
        Self(today.0.saturating_sub(count.clamp(1, Self::KEPT) - 1))..=today
    }

    pub fn date(self) -> Date {
        Date::constant(1970, 1, 1).saturating_add(jiff::SignedDuration::from_hours(i64::from(self.0) * 24))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub checks: u64,
    pub blocks: u64,
    pub undecided: u64,
    pub usage: Usage,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.checks += other.checks;
        self.blocks += other.blocks;
        self.undecided += other.undecided;
        self.usage += other.usage;
    }
}

pub type Row = ((Day, Caller), Tally);

/// Text units of one day.
pub struct Spent {
    /// By this process.
    pub own: f64,
    /// By the other replicas, as of the last heartbeat.
    pub others: f64,
}

impl Spent {
    pub fn total(&self) -> f64 {
        self.own + self.others
    }
}

/// What the shared store has yet to be told.
pub(super) struct Changes {
    pub rows: Vec<Row>,
    /// For each day of those rows, how many this process has in all.
    pub rows_by_day: BTreeMap<Day, usize>,
}

#[derive(Default)]
pub struct Ledger(Mutex<Books>);

#[derive(Default)]
struct Books {
    own: BTreeMap<(Day, Caller), Tally>,
    /// The rows that the shared store has not seen in their present state.
    changed: BTreeSet<(Day, Caller)>,
    /// Today's rows of the other replicas, for the daily caps.
    others: Vec<Row>,
}

impl Books {
    /// The row to write to. It counts as changed.
    fn tally_of(&mut self, day: Day, caller: &Caller) -> &mut Tally {
        let mut key = (day, caller.clone());
        if !self.own.contains_key(&key) {
            let oldest = *Day::last(Day::KEPT).start();
            while let Some(expired) = self.own.first_entry().filter(|first| first.key().0 < oldest) {
                self.changed.remove(&expired.remove_entry().0);
            }
            if self.own.len() >= MOST_ROWS {
                key.1 = Caller::named(&caller.name);
            }
        }
        self.changed.insert(key.clone());
        self.own.entry(key).or_default()
    }
}

impl Ledger {
    pub fn record(&self, caller: &Caller, tally: Tally) {
        self.record_on(Day::today(), caller, tally);
    }

    pub(super) fn record_on(&self, day: Day, caller: &Caller, tally: Tally) {
        *self.0.lock().tally_of(day, caller) += tally;
    }

    pub(super) fn amend(&self, day: Day, caller: &Caller, estimate: Usage, actual: Usage) {
        self.0.lock().tally_of(day, caller).usage.amend(estimate, actual);
    }

    /// What the callers who fit have spent today.
    pub(super) fn spent_today(&self, fits: impl Fn(&Caller) -> bool) -> Spent {
        let today = Day::today();
        let units = |(day, caller): &(Day, Caller), tally: &Tally| {
            if *day == today && fits(caller) { tally.usage.spent } else { 0.0 }
        };
        let books = self.0.lock();
        Spent {
            own: books.own.range((today, Caller::named(""))..).map(|(key, tally)| units(key, tally)).sum(),
            others: books.others.iter().map(|(key, tally)| units(key, tally)).sum(),
        }
    }

    /// This process's rows added to those of others, in order.
    pub(super) fn rows(&self, days: RangeInclusive<Day>, others: Vec<Row>) -> Vec<Row> {
        let mut rows: BTreeMap<_, _> = self
            .0
            .lock()
            .own
            .iter()
            .filter(|((day, _), _)| days.contains(day))
            .map(|(key, tally)| (key.clone(), *tally))
            .collect();
        others.into_iter().for_each(|(key, tally)| *rows.entry(key).or_default() += tally);
        rows.into_iter().collect()
    }

    /// The rows that changed since the last call, or with `all` every row.
    pub(super) fn take_changed(&self, all: bool) -> Changes {
        let mut books = self.0.lock();
        let changed = std::mem::take(&mut books.changed);
        let keys = if all { books.own.keys().cloned().collect() } else { changed };
        let rows: Vec<Row> = keys.into_iter().filter_map(|key| Some((key.clone(), *books.own.get(&key)?))).collect();

        let mut rows_by_day = BTreeMap::new();
        for &((day, _), _) in &rows {
            let of_day = (day, Caller::named(""))..(Day(day.0 + 1), Caller::named(""));
            rows_by_day.entry(day).or_insert_with(|| books.own.range(of_day).count());
        }
        Changes { rows, rows_by_day }
    }

    pub(super) fn learn_of_others(&self, rows: Vec<Row>) {
        self.0.lock().others = rows;
    }
}
