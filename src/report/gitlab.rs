//! GitLab's Code Quality report, which merge requests show on every tier.

use serde_json::{Value, json};

use super::{Report, sentence};
use crate::checkpoint::Check;

pub fn issues(report: &Report) -> Value {
    let issue = |description: String, rule: &str, fingerprint: &str, severity: &str, path: &str, line: usize| {
        json!({
            "description": description,
            "check_name": rule,
            "fingerprint": fingerprint,
            "severity": severity,
            "location": {"path": path, "lines": {"begin": line}},
        })
    };
    let findings = report.heaviest_first().into_iter().map(|finding| {
        let severity = match (finding.blocks(), finding.category) {
            (true, Check::Secrets) => "blocker",
            (true, _) => "critical",
            (false, _) => "minor",
        };
        issue(
            sentence(finding),
            &finding.rule_id,
            &finding.fingerprint,
            severity,
            finding.path_or_input(),
            finding.span.start_line,
        )
    });
    // An empty report would read as a clean one.
    let gaps = report.verdict.unchecked.iter().map(|gap| {
        let (description, path) =
            (report.describe_gap(gap), gap.blocks.first().and_then(|&block| report.paths.get(block)));
        let fingerprint = blake3::hash(description.as_bytes()).to_hex();
        issue(
            description,
            "not-checked",
            &fingerprint[..16],
            "major",
            path.filter(|path| !path.is_empty()).map_or(".", String::as_str),
            1,
        )
    });
    findings.chain(gaps).collect()
}
