//! A request on its way to the model: the whole conversation so far, nearly all of which has been paid for.
//!
//! Secrets are masked, doubtful ones too, and so is what the guardrail anonymises. Flagged text blocks only in the
//! newest user message, and is replaced anywhere else, so that one bad message never ends a conversation. Unsafe code
//! is not looked for: asking to fix it must be possible.

use foldhash::HashSet;

use super::consultation::Consultation;
use super::conversation::{Conversation, Rewrites};
use super::litellm::{Call, Reply};
use super::redact::Masked;
use crate::checkpoint::{Action, Block, Check, Finding, Role, Verdict};
use crate::engine::Engine;
use crate::guardrail::Terms;
use crate::pool;

pub async fn check(mut call: Call, tool_blocks: Vec<Block>, engine: &Engine, terms: &Terms) -> (Reply, Verdict) {
    let size = call.bytes;
    let mut conversation = pool::run_in_place(size, || Conversation::of(&mut call, tool_blocks));
    let mut concealed = engine.conceal(conversation.blocks.clone(), terms).await;
    let secrets = std::mem::take(&mut concealed.secrets);
    let mut masked = Masked::new(concealed, &mut conversation.blocks);
    let mut verdict = std::mem::take(&mut masked.verdict);

    let can_consult =
        verdict.unchecked.is_empty() && engine.inspector().policy().offers(Role::Prompt).contains(Check::Guardrail);
    let mut rewrites = Rewrites::default();
    if can_consult {
        let consultation = Consultation { conversation: &conversation, engine, terms, secrets: &secrets, size };
        rewrites = consultation.run(&mut verdict).await;
    }

    let newest: HashSet<usize> = conversation.user_messages.last().into_iter().flatten().copied().collect();
    for finding in verdict.findings.iter_mut().filter(|finding| !newest.contains(&finding.block)) {
        finding.action = Action::Warn;
    }
    if verdict.findings.iter().any(Finding::blocks) {
        return (
            Reply::refusal("refused your last message. Send it again without the following:", &verdict.findings),
            verdict,
        );
    }
    if rewrites.is_empty() && masked.originals.is_empty() {
        return (Reply::Pass, verdict);
    }
    if let Some(gap) = verdict.unchecked.first() {
        // An undecided request may go to the model as it came, with all that should have been taken out.
        let what = format!("refused this request: it holds text that must not reach the model, and {}", gap.reason);
        for finding in &mut verdict.findings {
            finding.action = Action::Block;
        }
        return (Reply::refusal(&what, &verdict.findings), verdict);
    }
    (pool::run_in_place(size, || conversation.rewrite(call, &masked, &rewrites)), verdict)
}
