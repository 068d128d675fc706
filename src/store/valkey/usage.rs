//! The shared ledger. Each process writes its own totals and never an increment, so a write can be repeated safely.
//!
//! A store can lose rows, by eviction or a restart. So each process also records how many it has written, and
//! remembers how many it has seen of the others. A ledger that has fewer is not reported as complete.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use redis::Cmd;
use serde::{Deserialize, Serialize};

use super::Valkey;
use crate::checkpoint::Caller;
use crate::store::{Day, Ledger, Row};

const ROW_COUNTS: &str = "turnstop:1:usage:rows";

/// One process on one day.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Writer {
    day: Day,
    process: String,
}

/// The name of a row in a day's table: the process, and then the caller's name, team and user.
#[derive(Serialize, Deserialize)]
struct RowName(String, String, Option<String>, #[serde(default)] Option<String>);

type RowCounts = BTreeMap<Writer, usize>;

#[derive(Default)]
pub struct UsageState {
    /// The most rows that each writer is known to have had in the store.
    expected: RowCounts,
    /// Some of this process's rows have gone from the store.
    has_lost_own: bool,
    tidied_on: Option<Day>,
}

pub struct Rows {
    pub rows: Vec<Row>,
    pub is_complete: bool,
}

struct OthersRows {
    rows_by_process: HashMap<String, Vec<Row>>,
    is_complete: bool,
}

fn key(day: Day) -> String {
    format!("turnstop:1:usage:{}", day.date())
}

impl Writer {
    fn field(&self) -> String {
        format!("{} {}", self.day.0, self.process)
    }

    fn of_field(field: &str) -> Option<Self> {
        let (day, process) = field.split_once(' ')?;
        Some(Self { day: Day(day.parse().ok()?), process: process.to_owned() })
    }
}

impl UsageState {
    fn expect(&mut self, counts: &RowCounts) {
        for (writer, &count) in counts {
            let expected = self.expected.entry(writer.clone()).or_default();
            *expected = count.max(*expected);
        }
    }
}

impl Valkey {
    pub(super) async fn exchange_usage(&self, ledger: &Ledger, is_rejoining: bool) -> Option<()> {
        let has_lost_own = std::mem::take(&mut self.usage.lock().has_lost_own);
        self.write_usage(ledger, is_rejoining || has_lost_own).await?;
        ledger.learn_of_others(&self.read_usage(Day::last(1)).await?.rows_by_process);
        if self.usage.lock().tidied_on != Some(Day::today()) {
            self.tidy_usage().await?;
        }
        Some(())
    }

    /// Writes the rows that have changed, or all of them.
    pub(super) async fn write_usage(&self, ledger: &Ledger, all: bool) -> Option<()> {
        let changes = ledger.take_changed(all);
        let mut writes = Vec::new();
        for ((day, caller), tally) in changes.rows {
            let [team, user] = [caller.team, caller.user].map(|name| name.as_deref().map(str::to_owned));
            let field =
                serde_json::to_string(&RowName(self.process.clone(), caller.name.to_string(), team, user)).ok()?;
            writes.push(Cmd::hset(key(day), field, serde_json::to_string(&tally).ok()?));
        }
        self.tell(writes).await?;

        // The counts follow the rows, so that no reader expects a row which is still on its way.
        let own = |(day, count)| (Writer { day, process: self.process.clone() }, count);
        let counts: RowCounts = changes.rows_by_day.into_iter().map(own).collect();
        self.usage.lock().expect(&counts);
        self.tell(counts.iter().map(|(writer, count)| Cmd::hset(ROW_COUNTS, writer.field(), count)).collect()).await
    }

    /// The rows of the other processes.
    pub async fn usage_of_others(&self, days: RangeInclusive<Day>) -> Option<Rows> {
        let recorded = self.recorded_row_counts().await?;
        self.usage.lock().expect(&recorded);
        let OthersRows { rows_by_process, is_complete } = self.read_usage(days).await?;
        Some(Rows { rows: rows_by_process.into_values().flatten().collect(), is_complete })
    }

    async fn read_usage(&self, days: RangeInclusive<Day>) -> Option<OthersRows> {
        let is_wanted = |(writer, _): &(&Writer, &usize)| days.contains(&writer.day);
        let expected: RowCounts = self
            .usage
            .lock()
            .expected
            .iter()
            .filter(is_wanted)
            .map(|(writer, count)| (writer.clone(), *count))
            .collect();
        let days: Vec<Day> = (days.start().0..=days.end().0).map(Day).collect();
        let tables: Vec<HashMap<String, String>> =
            self.ask_all(days.iter().map(|&day| Cmd::hgetall(key(day))).collect()).await?;

        let mut rows_by_process: HashMap<String, Vec<Row>> = HashMap::new();
        let mut found = RowCounts::new();
        for (day, table) in days.into_iter().zip(tables) {
            for (field, tally) in table {
                let Ok(RowName(process, name, team, user)) = serde_json::from_str(&field) else { continue };
                let Ok(tally) = serde_json::from_str(&tally) else { continue };
                if process != self.process {
                    let caller = Caller { name: name.into(), team: team.map(Arc::from), user: user.map(Arc::from) };
                    rows_by_process.entry(process.clone()).or_default().push(((day, caller), tally));
                }
                *found.entry(Writer { day, process }).or_default() += 1;
            }
        }

        let mut state = self.usage.lock();
        let mut is_complete = true;
        for (writer, count) in expected {
            let has_lost = found.get(&writer).is_none_or(|&found| found < count);
            if writer.process == self.process {
                state.has_lost_own |= has_lost;
            } else {
                is_complete &= !has_lost;
            }
        }
        state.expect(&found);
        Some(OthersRows { rows_by_process, is_complete })
    }

    async fn recorded_row_counts(&self) -> Option<RowCounts> {
        let fields: HashMap<String, usize> = self.ask(&Cmd::hgetall(ROW_COUNTS)).await?;
        Some(fields.into_iter().filter_map(|(field, count)| Some((Writer::of_field(&field)?, count))).collect())
    }

    /// Deletes the days that are no longer kept. An expiry would do that too, but would also let a day be evicted.
    async fn tidy_usage(&self) -> Option<()> {
        let kept = Day::last(Day::KEPT);
        let oldest = *kept.start();
        let mut commands: Vec<Cmd> = (oldest.0..=kept.end().0).map(|day| Cmd::persist(key(Day(day)))).collect();
        commands.extend((oldest.0.saturating_sub(Day::KEPT)..oldest.0).map(|day| Cmd::del(key(Day(day)))));
        for writer in self.recorded_row_counts().await?.keys().filter(|writer| writer.day < oldest) {
            commands.extend([Cmd::del(key(writer.day)), Cmd::hdel(ROW_COUNTS, writer.field())]);
        }
        self.tell(commands).await?;

        let mut state = self.usage.lock();
        state.expected.retain(|writer, _| writer.day >= oldest);
        state.tidied_on = Some(*kept.end());
        Some(())
    }
}
