use std::ops::{AddAssign, Index, IndexMut};

use serde::{Deserialize, Deserializer, Serialize};

/// The characters in one Bedrock text unit.
pub const UNIT: usize = 1000;
/// Sums of fractions that should cancel out leave less than this.
const ROUNDING_ERROR: f64 = 1e-9;

/// A kind of check that Bedrock meters by itself. The ledger stores figures in this order, so new ones go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum GuardrailPolicy {
    Content,
    Topic,
    Word,
    Sensitive,
    Grounding,
    #[value(skip)]
    ChecksContent,
    #[value(skip)]
    ChecksPromptAttack,
    #[value(skip)]
    ChecksSensitive,
}

impl GuardrailPolicy {
    pub const ALL: [Self; 8] = [
        Self::Content,
        Self::Topic,
        Self::Word,
        Self::Sensitive,
        Self::Grounding,
        Self::ChecksContent,
        Self::ChecksPromptAttack,
        Self::ChecksSensitive,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Content => "content",
            Self::Topic => "topic",
            Self::Word => "word",
            Self::Sensitive => "sensitive",
            Self::Grounding => "grounding",
            Self::ChecksContent => "checks-content",
            Self::ChecksPromptAttack => "checks-prompt-attack",
            Self::ChecksSensitive => "checks-sensitive",
        }
    }
}

/// A figure for each policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct PerPolicy([f64; GuardrailPolicy::ALL.len()]);

impl PerPolicy {
    pub fn from_fn(figure: impl FnMut(GuardrailPolicy) -> f64) -> Self {
        Self(GuardrailPolicy::ALL.map(figure))
    }

    /// 1 for each of these policies, and 0 for the others.
    pub fn one_of_each(policies: &[GuardrailPolicy]) -> Self {
        Self::from_fn(|policy| if policies.contains(&policy) { 1.0 } else { 0.0 })
    }

    /// The figures that are not 0.
    pub fn iter(self) -> impl Iterator<Item = (GuardrailPolicy, f64)> {
        GuardrailPolicy::ALL.into_iter().zip(self.0).filter(|(_, figure)| *figure != 0.0)
    }

    #[must_use]
    pub fn times(self, factor: f64) -> Self {
        Self(self.0.map(|figure| figure * factor))
    }

    pub fn max(self) -> f64 {
        self.0.into_iter().fold(0.0, f64::max)
    }
}

/// A stored list ends with the last policy that its writer knew.
impl<'de> Deserialize<'de> for PerPolicy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let figures = Vec::<f64>::deserialize(deserializer)?;
        Ok(Self::from_fn(|policy| figures.get(policy as usize).copied().unwrap_or_default()))
    }
}

impl Index<GuardrailPolicy> for PerPolicy {
    type Output = f64;
    fn index(&self, policy: GuardrailPolicy) -> &f64 {
        &self.0[policy as usize]
    }
}

impl IndexMut<GuardrailPolicy> for PerPolicy {
    fn index_mut(&mut self, policy: GuardrailPolicy) -> &mut f64 {
        &mut self.0[policy as usize]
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

impl Usage {
    /// Takes back an estimate that was added before, and adds what it turned out to be.
    pub fn amend(&mut self, estimate: Self, actual: Self) {
        let less = |sum: f64, part: f64| if sum - part < ROUNDING_ERROR { 0.0 } else { sum - part };
        self.spent = less(self.spent, estimate.spent);
        self.billed = PerPolicy::from_fn(|policy| less(self.billed[policy], estimate.billed[policy]));
        *self += actual;
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.spent += other.spent;
        self.saved += other.saved;
        self.billed = PerPolicy::from_fn(|policy| self.billed[policy] + other.billed[policy]);
    }
}
