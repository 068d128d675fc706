//! Credentials with no fixed format: a name that promises one, an operator, and a value that looks like one.

use std::ops::Range;

use base64::Engine;

use super::assignment::{self, Assignment, Form};
use super::encoded::BASE64;
use super::name::{self, Meaning};
use super::value::{self, Strength};
use super::{Evidence, Found, shape};
use crate::checkpoint::Action;
use crate::scan::literals::{Region, Source};
use crate::scan::rules::{Reading, Rules, SecretRule, ValueKind};
use crate::scan::{Detection, Language};

/// How far before a value a provider's name still counts.
const PROVIDER_REACH: usize = 120;
const SCHEMES: [&str; 6] = ["bearer ", "basic ", "token ", "apikey ", "bot ", "key "];

pub fn read<'r>(rules: &'r Rules, source: &Source<'_>, name: Range<usize>) -> Option<Found<'r>> {
    let Assignment { value: mut bytes, form } = assignment::after(source.text, name.clone())?;
    let written = source.text.get(bytes.clone()).filter(|value| value.len() >= 4)?;
    let is_bare = matches!(form, Form::Bare | Form::Running);
    // A value in a query is judged once it has been decoded.
    if is_bare && (is_expression(written, form) || written.contains("%2F")) {
        return None;
    }
    let meaning =
        name::meaning(&source.text[name.clone()]).filter(|_| !source.text[name.clone()].ends_with(written))?;
    let scheme = SCHEMES
        .iter()
        .find(|scheme| written.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)));
    bytes.start += scheme.map_or(0, |scheme| scheme.len());
    let value = &source.text[bytes.clone()];

    let reading = match meaning {
        _ if scheme.is_some() => Reading::Header,
        Meaning::Scheme => Reading::Header,
        Meaning::Secret => Reading::Token,
        Meaning::Credential(reading) => reading,
    };
    let action = match (form, meaning) {
        (Form::Bytes, _) => is_key_material(value).then_some(Action::Warn),
        _ if reading == Reading::Header => header(source, bytes.clone(), &source.text[name.start..bytes.start]),
        _ => judge(source, bytes.clone(), meaning, form),
    };
    let provider =
        || provider(rules, source.text, &name, &bytes).filter(|_| reading != Reading::Password || action.is_some());
    let (evidence, rule, action) = match (form != Form::Bytes && value.len() >= 12).then(provider).flatten() {
        Some(rule) => (Evidence::ProviderName, rule, rule.action),
        None => (Evidence::Context, rules.reading(reading)?, action?),
    };
    if form == Form::Quoted {
        bytes.end = assignment::end_of_sum(source.text, bytes.end);
    }
    // Outside a string, a bare word in a program is a variable.
    let is_variable = is_bare
        && (source.language.is_programming() || source.language == Language::Terraform)
        && source.region_at(bytes.start) == Region::Code;
    (!is_variable).then(|| (evidence, Detection::new(rule.about(), bytes, action)))
}

fn judge(source: &Source<'_>, bytes: Range<usize>, meaning: Meaning, form: Form) -> Option<Action> {
    let value = &source.text[bytes.clone()];
    if form == Form::Quoted
        && matches!(meaning, Meaning::Secret | Meaning::Credential(Reading::Password))
        && value::is_passphrase(source, bytes.clone())
    {
        return Some(Action::Warn);
    }
    let strength = value::strength(value)?;
    let needed = match form {
        Form::Running => Strength::Random,
        Form::Beside => Strength::Mixed,
        Form::Bare if source.language.is_programming() => Strength::Mixed,
        _ => Strength::Weak,
    };
    if strength < needed || form == Form::Running && !value.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let action = match meaning {
        Meaning::Credential(Reading::Password) => value::judge(source, bytes, ValueKind::Password)?,
        Meaning::Credential(Reading::Key) => is_opaque_key(value, strength).then_some(Action::Warn)?,
        Meaning::Secret if strength < Strength::Random => {
            value::judge(source, bytes, ValueKind::Password).filter(|_| value.len() >= 6)?.min(Action::Warn)
        }
        _ => value::judge(source, bytes, ValueKind::Token)?,
    };
    Some(if form == Form::Running { Action::Warn } else { action })
}

/// `Basic` credentials are judged by the password inside them.
fn header(source: &Source<'_>, bytes: Range<usize>, lead: &str) -> Option<Action> {
    let value = &source.text[bytes.clone()];
    if !lead.to_ascii_lowercase().contains("basic ") {
        return value::judge(source, bytes, ValueKind::Token)
            .filter(|_| value.bytes().any(|byte| byte.is_ascii_digit()) || value.len() >= 24);
    }
    let decoded = String::from_utf8(BASE64.decode(value).ok()?).ok()?;
    let (_, password) = decoded.split_once(':')?;
    Some(
        value::judge(&Source::new(password, Language::Unlabelled), 0..password.len(), ValueKind::Password)
            .unwrap_or(Action::Warn),
    )
}

/// Under a name as vague as `key`, only a long random value counts, and not one of a shape that identifiers have.
fn is_opaque_key(value: &str, strength: Strength) -> bool {
    let is_uuid = value.len() == 36 && value.matches('-').count() == 4;
    let is_plain = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-,".contains(&byte));
    strength == Strength::Random
        && (16..=128).contains(&value.len())
        && is_plain
        && !is_uuid
        && value.bytes().any(|byte| byte.is_ascii_digit())
}

/// A table of offsets or flags counts up or repeats itself.
fn is_key_material(list: &str) -> bool {
    let mut numbers: Vec<&str> = list.split(',').map(str::trim).collect();
    let (count, is_ascending) = (numbers.len(), numbers.is_sorted_by_key(|number| (number.len(), *number)));
    numbers.sort_unstable();
    numbers.dedup();
    !is_ascending && numbers.len() * 4 >= count * 3
}

/// Whether a bare word is code: a call, an index, a path through objects or a generic type.
fn is_expression(word: &str, form: Form) -> bool {
    let head = word.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"_&*$".contains(byte)).count();
    let continues = matches!(
        &word.as_bytes()[head..],
        [b'(' | b'[' | b'<' | b'.' | b'{', ..] | [b':', b':', ..] | [b'-', b'>', ..] | [b')' | b']' | b'}']
    );
    form == Form::Running && word.len() < 10
        || continues && (head < 5 && word.len() < 12 || shape::wordiness(word.as_bytes()) > 0.6)
}

/// The rule of a provider who is named close by, if the value has the form of that provider's keys.
fn provider<'r>(rules: &'r Rules, text: &str, name: &Range<usize>, bytes: &Range<usize>) -> Option<&'r SecretRule> {
    let value = text.get(bytes.clone()).filter(|value| value::strength(value) >= Some(Strength::Mixed))?;
    let near = text[text.floor_char_boundary(name.start.saturating_sub(PROVIDER_REACH))..name.end].to_ascii_lowercase();
    let fits = |rule: &SecretRule| rule.pattern.as_ref().is_some_and(|pattern| pattern.matches_whole(value));
    let nearest = |rule: &'r SecretRule| {
        Some((rule.names.iter().filter(|name| near.contains(*name)).filter_map(|name| near.rfind(name)).max()?, rule))
    };
    rules
        .secrets
        .iter()
        .filter_map(nearest)
        .filter(|(_, rule)| fits(rule))
        .max_by_key(|(at, _)| *at)
        .map(|(_, rule)| rule)
}
