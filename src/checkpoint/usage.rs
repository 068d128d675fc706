use std::ops::{AddAssign, Index, IndexMut};

use serde::{Deserialize, Serialize};

/// The characters in one Bedrock text unit.
pub const UNIT: usize = 1000;

/// A part of a guardrail that Bedrock meters by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum GuardrailPolicy {
    Content,
    Topic,
    Word,
    Sensitive,
    Grounding,
}

impl GuardrailPolicy {
    pub const ALL: [Self; 5] = [Self::Content, Self::Topic, Self::Word, Self::Sensitive, Self::Grounding];

    /// AWS's list price for 1,000 units, in US dollars.
    fn price(self) -> f64 {
        match self {
            Self::Content | Self::Topic => 0.15,
            Self::Sensitive | Self::Grounding => 0.10,
            Self::Word => 0.0,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Content => "content",
            Self::Topic => "topic",
            Self::Word => "word",
            Self::Sensitive => "sensitive",
            Self::Grounding => "grounding",
        }
    }
}

/// A figure for each policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PerPolicy<T = f64>([T; GuardrailPolicy::ALL.len()]);

impl<T> PerPolicy<T> {
    pub fn from_fn(figure: impl FnMut(GuardrailPolicy) -> T) -> Self {
        Self(GuardrailPolicy::ALL.map(figure))
    }

    pub fn iter(&self) -> impl Iterator<Item = (GuardrailPolicy, &T)> {
        GuardrailPolicy::ALL.into_iter().zip(&self.0)
    }
}

impl PerPolicy {
    #[must_use]
    pub fn times(self, factor: f64) -> Self {
        Self(self.0.map(|figure| figure * factor))
    }

    /// What these billed units cost.
    pub fn dollars(self) -> f64 {
        self.iter().map(|(policy, units)| policy.price() * units / 1000.0).sum()
    }

    pub fn max(self) -> f64 {
        self.0.into_iter().fold(0.0, f64::max)
    }
}

impl<T> Index<GuardrailPolicy> for PerPolicy<T> {
    type Output = T;
    fn index(&self, policy: GuardrailPolicy) -> &T {
        &self.0[policy as usize]
    }
}

impl<T> IndexMut<GuardrailPolicy> for PerPolicy<T> {
    fn index_mut(&mut self, policy: GuardrailPolicy) -> &mut T {
        &mut self.0[policy as usize]
    }
}

impl AddAssign for PerPolicy {
    fn add_assign(&mut self, other: Self) {
        *self = Self::from_fn(|policy| self[policy] + other[policy]);
    }
}

/// Text units. Requests share calls, so the figures are fractions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Metered text, counted once however many policies read it.
    pub spent: f64,
    /// Text that did not have to be sent.
    pub saved: f64,
    pub billed: PerPolicy,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.spent += other.spent;
        self.saved += other.saved;
        self.billed += other.billed;
    }
}
