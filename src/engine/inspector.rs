//! The local steps: route, scan and mask. They need no runtime and no network.

use std::borrow::Cow;
use std::ops::Range;

use super::findings::Findings;
use super::memory::CleanTexts;
use super::waivers;
use crate::checkpoint::{Action, Block, Check, Checks, Finding, Request, Unchecked, Verdict};
use crate::config::{ConfigError, Policy, Routing};
use crate::guardrail::Submission;
use crate::scan::{Language, Masker, RETIRED, Scan, Scanner, Subject, mask};

/// Of one block's findings only so many are listed, those that block first.
const MOST_FINDINGS: usize = 1000;

pub struct Inspector {
    scanner: Scanner,
    policy: Policy,
    clean: Option<CleanTexts>,
}

/// The local verdict, and the masked text that is still owed to a guardrail.
pub struct Inspection<'a> {
    pub verdict: Verdict,
    pub(super) outbound: Vec<Outbound<'a>>,
}

pub(super) struct Outbound<'a> {
    pub block: usize,
    pub guardrail: &'a str,
    pub text: Cow<'a, str>,
    previous: Option<Cow<'a, str>>,
}

struct Scanned<'a> {
    routing: Routing<'a>,
    scan: Scan<'a>,
    previous: Scan<'a>,
}

impl Inspector {
    pub fn new(scanner: Scanner, policy: Policy) -> Self {
        Self { scanner, policy, clean: None }
    }

    /// For a process that sees the same text again and again.
    pub fn remembering(self) -> Result<Self, ConfigError> {
        Ok(Self { clean: Some(CleanTexts::new()?), ..self })
    }

    pub fn scanner(&self) -> &Scanner {
        &self.scanner
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn inspect<'a>(&'a self, request: &'a Request) -> Inspection<'a> {
        let scanned: Vec<Scanned<'_>> = request.blocks.iter().map(|block| self.scan(request, block)).collect();
        // A secret found in one block is hidden in all, also where nothing marks it as one.
        let masker = Masker::new(request.blocks.iter().zip(&scanned).flat_map(|(block, scanned)| {
            values(&block.text, &scanned.scan.secrets)
                .chain(values(block.previous.as_deref().unwrap_or_default(), &scanned.previous.secrets))
        }));

        let mut inspection = Inspection { verdict: Verdict::default(), outbound: Vec::new() };
        for (index, (block, Scanned { routing, scan, previous })) in request.blocks.iter().zip(scanned).enumerate() {
            let (verdict, secrets) = (&mut inspection.verdict, masker.secrets_in(&block.text, &scan.secrets));
            verdict.asked |= routing.checks;
            scan.unfinished
                .iter()
                .for_each(|&(check, reason)| verdict.leave_unchecked(Unchecked::new(check, reason, [index])));

            let mut detections = waivers::subtract_previous(block, scan.detections, &previous.detections);
            // No route lifts a retired secret either.
            detections.retain(|it| {
                if it.rule.id == RETIRED.id { request.only } else { routing.checks }.contains(it.rule.check)
            });
            detections.sort_by_key(|detection| detection.action != Action::Block);
            let (mut findings, listed, waived) =
                (Findings::new(index, block, &secrets), verdict.findings.len(), verdict.waived.len());
            for detection in &detections {
                let marker = waivers::marker(request.boundary, block, detection);
                self.report(Finding { waived_by: marker.map(str::to_owned), ..findings.of(detection) }, verdict);
                verdict.waived.truncate(waived + MOST_FINDINGS);
                if verdict.findings.len() - listed == MOST_FINDINGS {
                    break;
                }
            }

            inspection.outbound.extend(routing.guardrail.map(|guardrail| Outbound {
                block: index,
                guardrail,
                text: mask(&block.text, &secrets),
                previous: block.previous.as_deref().map(|text| mask(text, &masker.secrets_in(text, &previous.secrets))),
            }));
        }
        inspection.verdict.sort();
        inspection
    }

    fn scan(&self, request: &Request, block: &Block) -> Scanned<'_> {
        let mut routing = self.policy.route(request.boundary, block);
        routing.checks = routing.checks & request.only;
        routing.guardrail = routing.guardrail.filter(|_| routing.checks.contains(Check::Guardrail));
        let language = Language::detect(block.language.as_deref(), block.path.as_deref(), &block.text);
        let subject = Subject {
            text: &block.text,
            path: block.path.as_deref(),
            language,
            role: block.role,
            checks: routing.checks,
        };
        let run = |subject: Subject<'_>| {
            self.clean.as_ref().map_or_else(|| self.scanner.scan(subject), |clean| clean.scan(&self.scanner, subject))
        };
        let scan = run(subject);
        // The earlier version matters only to what was found, and to what is masked for the guardrail.
        let checks: Checks = scan.detections.iter().map(|detection| detection.rule.check).collect();
        let previous = block.previous.as_deref().filter(|_| checks != Checks::NONE || routing.guardrail.is_some());
        Scanned {
            routing,
            scan,
            previous: previous.map(|text| run(Subject { text, checks, ..subject })).unwrap_or_default(),
        }
    }

    /// Lists a finding, as waived if a marker or an exception lifts it. Nothing lifts a retired secret.
    pub(super) fn report(&self, finding: Finding, verdict: &mut Verdict) {
        let waiver = finding.waived_by.clone().or_else(|| self.policy.exception_for(&finding).map(str::to_owned));
        let finding = Finding { waived_by: waiver.filter(|_| finding.rule_id != RETIRED.id), ..finding };
        if finding.waived_by.is_some() { &mut verdict.waived } else { &mut verdict.findings }.push(finding);
    }
}

impl Inspection<'_> {
    /// The verdict if the guardrail is not asked. Text that was owed to it counts as unchecked.
    pub fn without_guardrail(mut self, reason: &str) -> Verdict {
        if !self.outbound.is_empty() {
            self.verdict.leave_unchecked(Unchecked::new(
                Check::Guardrail,
                reason,
                self.outbound.iter().map(|text| text.block),
            ));
        }
        self.verdict
    }

    pub fn needs_guardrail(&self) -> bool {
        !self.outbound.is_empty()
    }
}

impl Outbound<'_> {
    pub fn submission(&self, request: &Request) -> Submission<'_> {
        let role = request.blocks[self.block].role;
        Submission { guardrail: self.guardrail, role, text: &self.text, previous: self.previous.as_deref() }
    }
}

fn values<'a>(text: &'a str, secrets: &'a [Range<usize>]) -> impl Iterator<Item = &'a str> {
    secrets.iter().map(|bytes| &text[bytes.clone()])
}
