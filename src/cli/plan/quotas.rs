//! AWS's default quotas, in text units a second, for the Standard tier, which code needs.
//!
//! From the Amazon Bedrock page of the AWS General Reference. An account's own may be lower or higher.

use crate::checkpoint::{GuardrailPolicy, PerPolicy};

/// Content filters, denied topics, word filters and sensitive information.
const REGIONS: [(&str, [u32; 4]); 12] = [
    ("us-east-1", [200, 200, 500, 1000]),
    ("us-west-2", [200, 200, 500, 500]),
    ("us-east-2", [200, 75, 500, 100]),
    ("us-west-1", [200, 75, 500, 50]),
    ("eu-central-1", [50, 25, 500, 500]),
    ("eu-west-1", [200, 200, 25, 500]),
    ("eu-west-3", [25, 25, 25, 250]),
    ("ap-northeast-1", [50, 25, 500, 500]),
    ("ap-northeast-2", [100, 25, 500, 100]),
    ("ap-south-1", [50, 25, 500, 200]),
    ("ap-southeast-1", [100, 25, 500, 100]),
    ("ap-southeast-2", [25, 25, 25, 250]),
];
/// The lowest that any other region has.
const ELSEWHERE: [u32; 4] = [25; 4];
const GROUNDING: u32 = 106;

/// The quotas, and whether the region has figures of its own here.
pub fn of_region(region: &str) -> (PerPolicy, bool) {
    let listed = REGIONS.iter().find(|(name, _)| *name == region).map(|(_, rates)| *rates);
    let rate =
        |policy: GuardrailPolicy| listed.unwrap_or(ELSEWHERE).get(policy as usize).copied().unwrap_or(GROUNDING).into();
    (PerPolicy::from_fn(rate), listed.is_some())
}
