use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use serde::Deserialize;

/// One of the four checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Check {
    Secrets,
    Unsafe,
    Commands,
    Guardrail,
}

impl Check {
    pub const ALL: [Self; 4] = [Self::Secrets, Self::Unsafe, Self::Commands, Self::Guardrail];

    pub fn name(self) -> &'static str {
        match self {
            Self::Secrets => "secrets",
            Self::Unsafe => "unsafe",
            Self::Commands => "commands",
            Self::Guardrail => "guardrail",
        }
    }
}

/// A set of checks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Vec<Check>")]
pub struct Checks(u8);

impl Checks {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(0b1111);
    /// All that run in process.
    pub const LOCAL: Self = Self(0b0111);

    /// Reads a list that narrows the checks, where an empty one narrows nothing.
    pub fn only(checks: impl IntoIterator<Item = Check>) -> Self {
        Some(checks.into_iter().collect()).filter(|&set| set != Self::NONE).unwrap_or(Self::ALL)
    }

    pub fn contains(self, check: Check) -> bool {
        self & check.into() != Self::NONE
    }

    pub fn iter(self) -> impl Iterator<Item = Check> {
        Check::ALL.into_iter().filter(move |&check| self.contains(check))
    }
}

impl From<Check> for Checks {
    fn from(check: Check) -> Self {
        Self(1 << check as u8)
    }
}

impl From<Vec<Check>> for Checks {
    fn from(checks: Vec<Check>) -> Self {
        checks.into_iter().collect()
    }
}

impl FromIterator<Check> for Checks {
    fn from_iter<I: IntoIterator<Item = Check>>(checks: I) -> Self {
        checks.into_iter().fold(Self::NONE, |set, check| set | check.into())
    }
}

impl BitOr for Checks {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Checks {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Checks {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Checks {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Display for Checks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(Check::name).collect::<Vec<_>>().join(", "))
    }
}
