//! AWS's default quotas for `ApplyGuardrail`, on the Standard tier, which code needs.
//!
//! From the Amazon Bedrock page of the AWS General Reference. An account's own may be lower or higher.

use crate::checkpoint::GuardrailPolicy;

/// `InvokeGuardrailChecks` has the same quota wherever it is offered.
pub const CHECKS_PER_SECOND: f64 = 25.0;

#[derive(Clone, Copy)]
pub struct RegionQuotas {
    name: &'static str,
    pub requests_per_second: u32,
    /// Content filters, denied topics, word filters and sensitive information.
    units_per_second: [u32; 4],
    pub has_checks: bool,
}

const fn region(name: &'static str, requests_per_second: u32, units_per_second: [u32; 4]) -> RegionQuotas {
    RegionQuotas { name, requests_per_second, units_per_second, has_checks: false }
}

const REGIONS: [RegionQuotas; 14] = [
    region("us-east-1", 100, [200, 200, 500, 1000]).with_checks(),
    region("us-west-2", 100, [200, 200, 500, 500]).with_checks(),
    region("us-east-2", 100, [200, 75, 500, 100]).with_checks(),
    region("us-west-1", 100, [200, 75, 500, 50]),
    region("eu-central-1", 100, [50, 25, 500, 500]),
    region("eu-north-1", 25, [25, 25, 25, 75]).with_checks(),
    region("eu-west-1", 25, [200, 200, 25, 500]),
    region("eu-west-2", 25, [25, 25, 25, 100]).with_checks(),
    region("eu-west-3", 25, [25, 25, 25, 250]),
    region("ap-northeast-1", 100, [50, 25, 500, 500]).with_checks(),
    region("ap-northeast-2", 100, [100, 25, 500, 100]),
    region("ap-south-1", 100, [50, 25, 500, 200]),
    region("ap-southeast-1", 100, [100, 25, 500, 100]),
    region("ap-southeast-2", 25, [25, 25, 25, 250]).with_checks(),
];
const GROUNDING_UNITS_PER_SECOND: u32 = 106;

impl RegionQuotas {
    /// The lowest that any region has.
    pub const ELSEWHERE: Self = region("", 25, [25; 4]);

    pub fn of(name: &str) -> Option<Self> {
        REGIONS.into_iter().find(|region| region.name == name)
    }

    pub fn units_per_second(&self, policy: GuardrailPolicy) -> u32 {
        self.units_per_second.get(policy as usize).copied().unwrap_or(GROUNDING_UNITS_PER_SECOND)
    }

    const fn with_checks(self) -> Self {
        Self { has_checks: true, ..self }
    }
}
