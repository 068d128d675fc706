//! The password in `scheme://user:password@host`.

use super::value::{self, Strength};
use super::{Evidence, Found};
use crate::checkpoint::Action;
use crate::scan::Detection;
use crate::scan::literals::Source;
use crate::scan::rules::{Reading, Rules, ValueKind};

const LONGEST_AUTHORITY: usize = 512;

/// `start` is just past the `://`.
pub fn read<'r>(rules: &'r Rules, source: &Source<'_>, start: usize) -> Option<Found<'r>> {
    let rest = &source.text.as_bytes()[start..];
    let ends = |byte: &u8| byte.is_ascii_whitespace() || b"/\"'`\\".contains(byte);
    let authority = &rest[..rest.iter().take(LONGEST_AUTHORITY).take_while(|byte| !ends(byte)).count()];
    // People leave an `@` in a password unescaped, so the last one starts the host.
    let at = memchr::memrchr(b'@', authority)?;
    let colon = memchr::memchr(b':', &authority[..at])?;
    let (user, password) = (&authority[..colon], start + colon + 1..start + at);
    let written = &source.text[password.clone()];
    let is_port = written
        .split(['?', ';', ','])
        .next()
        .is_some_and(|port| port.len() < written.len() && port.parse::<u16>().is_ok());
    if user == written.as_bytes() || is_port || user.contains(&b'[') {
        return None;
    }
    let host = authority[at + 1..].split(|byte| b":,?".contains(byte)).next()?;
    let is_local = !host.contains(&b'.') || host.starts_with(b"127.");
    let action = value::judge(source, password.clone(), ValueKind::Password)?;
    let action = if is_local && value::strength(written) < Some(Strength::Random) { Action::Warn } else { action };
    let rule = rules.reading(Reading::Url)?;
    Some((Evidence::Context, Detection::new(rule.about(), password, action)))
}
