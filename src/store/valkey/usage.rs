//! The shared ledger. Each process writes its own totals and never an increment, so a write can be repeated safely.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::Valkey;
use crate::checkpoint::Caller;
use crate::store::{Day, Ledger, Row};

fn key(day: Day) -> String {
    format!("turnstop:1:usage:{}", day.date())
}

impl Valkey {
    pub(super) async fn exchange_usage(&self, ledger: &Ledger, all: bool) -> Option<()> {
        let mut writes = redis::pipe();
        for ((day, caller), tally) in ledger.take_changed(all) {
            let field = serde_json::to_string(&(&self.process, &*caller.name, caller.team.as_deref())).ok()?;
            writes.hset(key(day), field, serde_json::to_string(&tally).ok()?).ignore();
            writes.expire(key(day), i64::from(Day::KEPT + 1) * 24 * 3600).ignore();
        }
        if !writes.is_empty() {
            self.ask::<()>(&writes).await?;
        }
        ledger.learn_of_others(self.usage_of_others(Day::last(1)).await?);
        Some(())
    }

    pub async fn usage_of_others(&self, days: RangeInclusive<Day>) -> Option<Vec<Row>> {
        let (days, mut reads) = ((days.start().0..=days.end().0).map(Day), redis::pipe());
        days.clone().for_each(|day| _ = reads.hgetall(key(day)));
        let tables: Vec<HashMap<String, String>> = self.ask(&reads).await?;
        let row = |day, field: &str, tally: &str| {
            let (process, name, team): (String, String, Option<String>) = serde_json::from_str(field).ok()?;
            let caller = Caller { name: name.into(), team: team.map(Into::into) };
            Some(((day, caller), serde_json::from_str(tally).ok()?)).filter(|_| process != self.process)
        };
        Some(
            days.zip(&tables)
                .flat_map(|(day, table)| table.iter().filter_map(move |(field, tally)| row(day, field, tally)))
                .collect(),
        )
    }
}
