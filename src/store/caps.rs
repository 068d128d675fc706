//! Daily caps on text units, for callers, teams and users.
//!
//! Two steps keep requests that run at the same time under a cap. A request first *holds* the units that it expects to
//! spend, and is refused at once if they do not fit. Each call is then *booked* before it is made, which fails once
//! the cap is reached. So retries and rounding, which no hold foresees, pass a cap by one call at most.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Day, Ledger, Tally, Valkey};
use crate::checkpoint::{Caller, Usage};

/// Whose spending a cap counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Account {
    Caller(Arc<str>),
    Team(Arc<str>),
    User(Arc<str>),
}

#[derive(Clone, Debug)]
pub struct Cap {
    pub account: Account,
    pub units: f64,
}

pub struct Caps {
    ledger: Arc<Ledger>,
    valkey: Option<Arc<Valkey>>,
    /// Its lock also makes a look at the ledger and the entry that follows one step.
    held: Mutex<HashMap<Account, f64>>,
}

/// One request's place in the books. What it still holds is released when it is dropped.
pub struct Payer {
    pub caller: Caller,
    limits: Vec<Cap>,
    caps: Arc<Caps>,
    held: Mutex<f64>,
    usage: Mutex<Usage>,
}

/// The estimate for a call. It stands unless it is amended.
pub struct Booking {
    day: Day,
    estimate: Usage,
}

impl Account {
    fn covers(&self, caller: &Caller) -> bool {
        match self {
            Self::Caller(name) => caller.name == *name,
            Self::Team(team) => caller.team.as_ref() == Some(team),
            Self::User(user) => caller.user.as_ref() == Some(user),
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Caller(name) => format!("caller:{name}"),
            Self::Team(team) => format!("team:{team}"),
            Self::User(user) => format!("user:{user}"),
        }
    }
}

impl Caps {
    pub(super) fn new(ledger: Arc<Ledger>, valkey: Option<Arc<Valkey>>) -> Self {
        Self { ledger, valkey, held: Mutex::default() }
    }

    pub fn payer(self: &Arc<Self>, caller: Caller, limits: Vec<Cap>) -> Payer {
        Payer { caller, limits, caps: self.clone(), held: Mutex::default(), usage: Mutex::default() }
    }

    fn spent_today(&self, account: &Account) -> f64 {
        self.ledger.spent_today(|caller| account.covers(caller)).total()
    }
}

impl Payer {
    /// What has been booked to this request.
    pub fn usage(&self) -> Usage {
        *self.usage.lock()
    }

    /// Returns whether the units fit under every cap, beside what other requests hold.
    pub fn hold(&self, units: f64) -> bool {
        if self.limits.is_empty() {
            return true;
        }
        let mut held = self.caps.held.lock();
        for cap in &self.limits {
            let taken = self.caps.spent_today(&cap.account) + held.get(&cap.account).unwrap_or(&0.0);
            if taken + units > cap.units {
                return false;
            }
        }
        for cap in &self.limits {
            *held.entry(cap.account.clone()).or_default() += units;
        }
        *self.held.lock() += units;
        true
    }

    pub fn release(&self, units: f64) {
        if !self.limits.is_empty() {
            self.release_from(&mut self.caps.held.lock(), units);
        }
    }

    /// Enters a call that is about to be made, unless a cap has been reached.
    pub async fn book(&self, estimate: Usage) -> Option<Booking> {
        let booking = Booking { day: Day::today(), estimate };
        {
            let mut held = self.caps.held.lock();
            if self.limits.iter().any(|cap| self.caps.spent_today(&cap.account) >= cap.units) {
                return None;
            }
            self.caps.ledger.record_on(booking.day, &self.caller, Tally { usage: estimate, ..Tally::default() });
            self.release_from(&mut held, estimate.spent);
        }
        *self.usage.lock() += estimate;

        if self.is_capped_by_other_replicas(&booking).await {
            self.amend(booking, Usage::default());
            return None;
        }
        Some(booking)
    }

    pub fn amend(&self, booking: Booking, actual: Usage) {
        self.caps.ledger.amend(booking.day, &self.caller, booking.estimate, actual);
        self.usage.lock().amend(booking.estimate, actual);
    }

    /// The ledger hears of other replicas only at each heartbeat, and they can spend a lot in between.
    async fn is_capped_by_other_replicas(&self, booking: &Booking) -> bool {
        let Some(valkey) = &self.caps.valkey else { return false };
        for cap in &self.limits {
            let own = self.caps.ledger.spent_today(|caller| cap.account.covers(caller)).own;
            let others = valkey.exchange_spent(booking.day, &cap.account.name(), own).await.unwrap_or_default();
            if others + own - booking.estimate.spent >= cap.units {
                return true;
            }
        }
        false
    }

    fn release_from(&self, held: &mut HashMap<Account, f64>, units: f64) {
        let mut own = self.held.lock();
        let units = units.min(*own);
        *own -= units;
        for cap in &self.limits {
            let left = held.remove(&cap.account).unwrap_or_default() - units;
            if left > f64::from(f32::EPSILON) {
                held.insert(cap.account.clone(), left);
            }
        }
    }
}

impl Drop for Payer {
    fn drop(&mut self) {
        self.release(f64::INFINITY);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(caps: &Arc<Caps>, name: &str) -> Payer {
        let cap = Cap { account: Account::Team("web".into()), units: 10.0 };
        caps.payer(Caller::named(name).in_team(Some("web")), vec![cap])
    }

    fn spent(units: f64) -> Usage {
        Usage { spent: units, ..Usage::default() }
    }

    #[tokio::test]
    async fn what_one_member_holds_or_has_booked_is_not_there_for_another() {
        let caps = Arc::new(Caps::new(Arc::default(), None));
        let first = member(&caps, "first");
        let second = member(&caps, "second");
        assert!(first.hold(8.0) && !second.hold(3.0));

        let booking = first.book(spent(5.0)).await.unwrap();
        assert!(!second.hold(3.0));
        first.amend(booking, spent(4.0));
        drop(first);
        assert!(second.hold(6.0));

        assert!(second.book(spent(7.0)).await.is_some());
        assert!(second.book(spent(1.0)).await.is_none());
    }
}
