//! The quotas of an AWS account in one region, as `[budget]` and a copy's `budget` state them.

use std::num::NonZeroU32;

use serde::Deserialize;

use crate::checkpoint::GuardrailPolicy;

/// It fits every region's published figures, for units and for requests.
const DEFAULT_FIGURE: f64 = 25.0;
/// `InvokeGuardrailChecks` lists a burst of a whole minute's requests, but throttles calls that are not spread out.
const CHECKS_BURST_SECONDS: f64 = 0.2;

/// Something that Bedrock has a quota on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Units(GuardrailPolicy),
    Requests,
}

impl Resource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Units(policy) => policy.name(),
            Self::Requests => "requests",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quota {
    pub resource: Resource,
    pub per_second: f64,
    pub burst: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct PolicyBudget {
    units_per_second: Option<NonZeroU32>,
    burst: Option<NonZeroU32>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetSettings {
    units_per_second: Option<NonZeroU32>,
    burst: Option<NonZeroU32>,
    requests_per_second: Option<NonZeroU32>,
    checks_per_second: Option<NonZeroU32>,
    content: PolicyBudget,
    topic: PolicyBudget,
    word: PolicyBudget,
    sensitive: PolicyBudget,
    grounding: PolicyBudget,
}

impl BudgetSettings {
    /// The policies that have a quota on their units.
    pub const POLICIES: [GuardrailPolicy; 5] = [
        GuardrailPolicy::Content,
        GuardrailPolicy::Topic,
        GuardrailPolicy::Word,
        GuardrailPolicy::Sensitive,
        GuardrailPolicy::Grounding,
    ];

    /// The quotas of `ApplyGuardrail`. `base` gives the figures that these settings leave out.
    pub fn apply_quotas(&self, base: &Self) -> Vec<Quota> {
        let mut quotas = Vec::new();
        for policy in Self::POLICIES {
            let own = self.of_policy(policy);
            let inherited = base.of_policy(policy);
            quotas.push(Quota {
                resource: Resource::Units(policy),
                per_second: figure(own.units_per_second.or(inherited.units_per_second)),
                burst: figure(own.burst.or(inherited.burst)),
            });
        }

        // Bedrock's burst of requests equals their rate.
        let per_second = figure(self.requests_per_second.or(base.requests_per_second));
        quotas.push(Quota { resource: Resource::Requests, per_second, burst: per_second });
        quotas
    }

    /// The quotas of `InvokeGuardrailChecks`, which has none on units.
    pub fn checks_quotas(&self, base: &Self) -> Vec<Quota> {
        let default = figure(self.requests_per_second.or(base.requests_per_second)).min(DEFAULT_FIGURE);
        let per_second = self.checks_per_second.or(base.checks_per_second).map_or(default, |rate| rate.get().into());
        vec![Quota { resource: Resource::Requests, per_second, burst: (per_second * CHECKS_BURST_SECONDS).max(1.0) }]
    }

    fn of_policy(&self, policy: GuardrailPolicy) -> PolicyBudget {
        let own = match policy {
            GuardrailPolicy::Content => self.content,
            GuardrailPolicy::Topic => self.topic,
            GuardrailPolicy::Word => self.word,
            GuardrailPolicy::Sensitive => self.sensitive,
            GuardrailPolicy::Grounding => self.grounding,
            _ => PolicyBudget::default(),
        };
        PolicyBudget {
            units_per_second: own.units_per_second.or(self.units_per_second),
            burst: own.burst.or(self.burst),
        }
    }
}

fn figure(setting: Option<NonZeroU32>) -> f64 {
    setting.map_or(DEFAULT_FIGURE, |figure| figure.get().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copys_general_rate_comes_before_the_bases_rate_for_one_policy() {
        let base: BudgetSettings = toml::from_str("burst = 900\nsensitive.units_per_second = 500").unwrap();
        let copy: BudgetSettings = toml::from_str("units_per_second = 50").unwrap();
        let sensitive = copy.apply_quotas(&base)[GuardrailPolicy::Sensitive as usize];
        assert_eq!([sensitive.per_second, sensitive.burst], [50.0, 900.0]);
    }
}
