//! What the local steps found in a request, and the masked text that may leave the process.

use std::borrow::Cow;
use std::ops::Range;

use crate::checkpoint::{Check, Finding, Reason, Request, Unchecked, Verdict};
use crate::scan::{Masker, forms_of, mask};

pub struct Inspection {
    pub verdict: Verdict,
    /// The forms of every secret that was found, reported or not. They must never be shown.
    pub secrets: Vec<String>,
    /// One for each block of the request, or none if the scan was interrupted.
    pub(super) blocks: Vec<InspectedBlock>,
    /// Every secret is known and located, so masked text is safe to send.
    pub(super) is_masked: bool,
}

/// All ranges are in order, and apart.
pub(super) struct InspectedBlock {
    /// The guardrail that it is owed to.
    pub guardrail: Option<String>,
    /// The policy asks for its secrets to be reported.
    pub reports_secrets: bool,
    pub text: SecretPlaces,
    /// `None` if it has no earlier version that counts.
    pub previous: Option<SecretPlaces>,
}

pub(super) struct SecretPlaces {
    /// What the scan of this text found.
    pub found: Vec<Range<usize>>,
    /// Those of them that hold a retired secret.
    pub retired: Vec<Range<usize>>,
    /// What it found, and the repeats of any known secret.
    pub all: Vec<Range<usize>>,
}

/// Masked text that is owed to a guardrail.
pub(super) struct Outbound<'a> {
    pub block: usize,
    pub guardrail: &'a str,
    pub text: Cow<'a, str>,
    /// Where the secrets stand in the block, which `text` has masks for.
    pub secrets: &'a [Range<usize>],
    pub previous: Option<Cow<'a, str>>,
}

/// A request's texts for a model or its client, with the secrets taken out that the policy does not lift.
pub struct Concealed {
    /// The new text of each block, or `None` where nothing changed.
    pub texts: Vec<Option<String>>,
    /// For each block, where those secrets stand in its plain text: in order, and apart.
    pub places: Vec<Vec<Range<usize>>>,
    /// Finds the same secrets in other text.
    pub masker: Masker,
    /// All that were found, lifted ones too. Bedrock gets none of them.
    pub secrets: Vec<String>,
    pub verdict: Verdict,
}

impl Inspection {
    /// For a scan that gave no result.
    pub(super) fn interrupted(verdict: Verdict) -> Self {
        Self { verdict, secrets: Vec::new(), blocks: Vec::new(), is_masked: false }
    }

    /// Why none of the text may leave the process, whatever was found in it.
    pub fn reason_to_hold_back(&self) -> Option<Reason> {
        (!self.is_masked).then_some(Reason::NotMasked)
    }

    /// Why the guardrail is not to be asked.
    pub(super) fn reason_to_stop(&self, is_final: impl Fn(&Finding) -> bool) -> Option<Reason> {
        if self.verdict.findings.iter().any(|finding| finding.blocks() && is_final(finding)) {
            Some(Reason::AlreadyBlocked)
        } else {
            self.reason_to_hold_back()
        }
    }

    /// The blocks that are owed to a guardrail.
    pub(super) fn owed(&self) -> impl Iterator<Item = usize> {
        self.blocks.iter().enumerate().filter(|(_, block)| block.guardrail.is_some()).map(|(index, _)| index)
    }

    pub(super) fn outbound<'a>(&'a self, request: &'a Request) -> Vec<Outbound<'a>> {
        let mut outbound = Vec::new();
        for (index, (block, inspected)) in request.blocks.iter().zip(&self.blocks).enumerate() {
            let Some(guardrail) = &inspected.guardrail else { continue };
            let previous = block.previous.as_deref().zip(inspected.previous.as_ref());
            outbound.push(Outbound {
                block: index,
                guardrail,
                text: mask(&block.text, &inspected.text.all),
                secrets: &inspected.text.all,
                previous: previous.map(|(text, places)| mask(text, &places.all)),
            });
        }
        outbound
    }

    /// The request as a turnstop server may see it. A server may lack this machine's rules, so it is told which values
    /// to mask. Retired secrets it must not learn at all: they are overwritten in place, so that its offsets hold.
    pub fn for_server(&self, request: &Request) -> Request {
        let mut request = request.clone();
        for (block, inspected) in request.blocks.iter_mut().zip(&self.blocks) {
            block.text = overwrite(&block.text, &inspected.text.retired);
            let previous = block.previous.as_deref().zip(inspected.previous.as_ref());
            block.previous = previous.map(|(text, places)| overwrite(text, &places.retired));
        }

        // Only a value that the server is given anyway, in the text, is named to it.
        let masker = Masker::new([&request.known_secrets[..], &self.secrets].concat());
        request.known_secrets = masker.values_in(request.texts());
        request
    }

    /// Masks doubtful secrets too, and every repeat. Only a route or an exception leaves one standing, which is how a
    /// person lets a model see a false alarm.
    pub(super) fn conceal(self, request: &Request) -> Concealed {
        let Self { mut verdict, secrets, blocks, is_masked } = self;
        if !is_masked && verdict.unchecked.is_empty() {
            verdict.leave_unchecked(Unchecked::new(Check::Secrets, Reason::TooComplex, 0..request.blocks.len()));
        }

        let mut lifted_values = foldhash::HashSet::default();
        let mut counted = Vec::with_capacity(blocks.len());
        for (index, (block, inspected)) in request.blocks.iter().zip(blocks).enumerate() {
            let is_lifted = |secret: &Range<usize>| {
                !starts_in(&verdict.findings, index, secret)
                    && (!inspected.reports_secrets || starts_in(&verdict.waived, index, secret))
            };
            let (lifted, rest): (Vec<_>, Vec<_>) = inspected.text.found.iter().cloned().partition(is_lifted);
            lifted_values.extend(forms_in(&block.text, &lifted));
            counted.push(rest);
        }
        let masker = Masker::new(secrets.iter().filter(|value| !lifted_values.contains(*value)).cloned().collect());

        let mut texts = vec![None; request.blocks.len()];
        let mut places = Vec::with_capacity(counted.len());
        for (index, own) in counted.iter().enumerate() {
            let text = &request.blocks[index].text;
            let in_text = masker.secrets_in(text, own);
            if let Cow::Owned(masked) = mask(text, &in_text) {
                texts[index] = Some(masked);
            }
            places.push(in_text);
        }
        Concealed { texts, places, masker, secrets, verdict }
    }
}

fn forms_in<'a>(text: &'a str, secrets: &'a [Range<usize>]) -> impl Iterator<Item = String> + 'a {
    secrets.iter().flat_map(|bytes| forms_of(&text[bytes.clone()]))
}

/// Whether one of some findings, which are in reading order, starts in these bytes of a block.
fn starts_in(findings: &[Finding], block: usize, bytes: &Range<usize>) -> bool {
    let first = findings.partition_point(|finding| (finding.block, finding.span.start_byte) < (block, bytes.start));
    findings.get(first).is_some_and(|finding| finding.block == block && finding.span.start_byte < bytes.end)
}

/// Turns every byte of these ranges into a star, but for line ends.
fn overwrite(text: &str, ranges: &[Range<usize>]) -> String {
    let mut overwritten = String::with_capacity(text.len());
    for range in ranges {
        overwritten.push_str(&text[overwritten.len()..range.start]);
        overwritten.extend(text[range.clone()].bytes().map(|byte| if byte == b'\n' { '\n' } else { '*' }));
    }
    overwritten.push_str(&text[overwritten.len()..]);
    overwritten
}
