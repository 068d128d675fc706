//! Matches one simple command against the shapes that the rules describe.

use super::shell::{Command, Word};
use super::{carried, target};
use crate::scan::Detection;
use crate::scan::rules::{CommandShape, Pattern, Rules};

/// The program that stands for a redirection.
const REDIRECTION: &str = ">";

/// The heaviest shape of each rule that fits.
pub fn find<'r>(rules: &'r Rules, command: &Command, commands: &[Command]) -> Vec<Detection<'r>> {
    let found = rules.commands.iter().filter_map(|rule| {
        let shape =
            rule.shapes.iter().rev().filter(|shape| fits(shape, command, commands)).max_by_key(|shape| shape.action)?;
        Some(Detection::new(rule.about().refined(None, shape.fix.as_deref()), command.bytes.clone(), shape.action))
    });
    found.collect()
}

fn fits(shape: &CommandShape, command: &Command, commands: &[Command]) -> bool {
    if !shape.runs_output_of.is_empty() {
        return carried::runs_output_of(command, commands, &shape.runs_output_of);
    }
    // `mkfs` stands for `mkfs.ext4` too.
    let is_named = |program: &str| {
        shape.programs.iter().any(|name| name == program || Some(name.as_str()) == program.split('.').next())
    };
    let arguments = match () {
        () if is_named(command.program()) => command.arguments(),
        () if is_named(REDIRECTION) && (!command.appends || shape.target.is_some()) => &command.outputs,
        () => return false,
    };
    let options = arguments.split(|word| word.text == "--").next().unwrap_or_default();
    let has_flag = |flags: &str| flags.split('|').any(|flag| options.iter().any(|word| sets(&word.text, flag)));
    if after_words(arguments, &shape.words).is_none() {
        return false;
    }
    // The folder of `git -C` is no operand.
    let arguments = if let [option, _, rest @ ..] = arguments
        && option.text == "-C"
    {
        rest
    } else {
        arguments
    };
    let last = arguments.iter().rposition(|word| !word.text.starts_with('-')).filter(|_| shape.destination_only);
    let arguments = last.map_or(arguments, |last| &arguments[last..=last]);
    let has_argument = |pattern: &Pattern| {
        let fits = |word: &Word| {
            pattern.is_match(&word.text)
                || command.folder.starts_with(['/', '~'])
                    && pattern.is_match(&target::resolve(&command.folder, &word.text))
        };
        arguments.iter().any(fits)
    };
    let is_exempt =
        |pattern: &Pattern| arguments.iter().chain(&command.environment).any(|word| pattern.is_match(&word.text));
    let operands = arguments.iter().filter(|word| !word.text.starts_with('-'));
    shape.flags.iter().all(|flags| has_flag(flags))
        && !shape.unless_flags.iter().any(|flags| has_flag(flags))
        && !has_flag("--help")
        && shape.argument.as_ref().is_none_or(has_argument)
        && !shape.unless_argument.as_ref().is_some_and(is_exempt)
        && shape
            .target
            .is_none_or(|least| operands.into_iter().any(|word| target::grade(&command.folder, &word.text) >= least))
        && shape.statement.as_ref().is_none_or(|pattern| has_statement(pattern, command, commands))
}

/// Whether a word sets a flag: alone, with a value, or among other short ones.
fn sets(word: &str, flag: &str) -> bool {
    let is_cluster = || {
        word.strip_prefix('-')
            .is_some_and(|letters| letters.len() <= 5 && letters.bytes().all(|byte| byte.is_ascii_alphabetic()))
    };
    match flag.as_bytes() {
        [b'-', letter] => is_cluster() && word.as_bytes().contains(letter),
        _ => word
            .strip_prefix(flag)
            .is_some_and(|value| value.is_empty() || value.starts_with('=') && value != "=false" && value != "=none"),
    }
}

/// The arguments after the subcommand, if it is these words. Only options and their values may stand between them.
pub fn after_words<'a>(arguments: &'a [Word], words: &[impl AsRef<str>]) -> Option<&'a [Word]> {
    let is = |word: &str, wanted: &str| {
        wanted.split('|').any(|it| it.strip_suffix('*').map_or(word == it, |start| word.starts_with(start)))
    };
    let (mut wanted, mut follows_option) = (words.iter().peekable(), false);
    for (place, word) in arguments.iter().enumerate() {
        if wanted.peek().is_none() {
            return Some(&arguments[place..]);
        }
        let is_option = word.text.starts_with('-');
        if !is_option && wanted.next_if(|wanted| is(&word.text, wanted.as_ref())).is_none() && !follows_option {
            break;
        }
        follows_option = is_option && !word.text.contains('=');
    }
    wanted.peek().is_none().then_some(&[])
}

/// Looks at each statement that a database client is given, without its string literals and comments.
fn has_statement(pattern: &Pattern, command: &Command, commands: &[Command]) -> bool {
    let input = carried::input(command, commands);
    command.arguments().iter().chain(&input).any(|word| {
        let script = if word.text.starts_with("--") && !word.text.contains('\n') {
            word.text.split_once('=').map_or("", |(_, value)| value)
        } else {
            &word.text
        };
        let uncommented: Vec<&str> = script.lines().map(|line| line.split("-- ").next().unwrap_or(line)).collect();
        let code: Vec<String> = uncommented.join("\n").split('\'').step_by(2).map(str::to_owned).collect();
        code.join("''").split(';').any(|statement| pattern.is_match(statement.trim()))
    })
}
