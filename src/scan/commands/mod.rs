//! Judges a shell command by what it would run. It is parsed, so quoted data is never taken for a command.
//!
//! `shell` reads the simple commands, `wrappers` finds the program behind `sudo` and the like, `carried` finds the
//! scripts and files inside, and `shapes` matches the rules, with `target` grading paths.

mod carried;
mod shapes;
mod shell;
mod target;
mod wrappers;

use std::ops::Range;

use self::carried::Carried;
use self::shell::{Command, Word};
use super::{Language, Scan, Scanner};
use crate::checkpoint::{Check, Checks};

const DEEPEST_SHELL: usize = 8;
/// How many commands back a script that is run may have been written.
const RECENT: usize = 16;
/// Far more than any agent passes to a shell.
const LONGEST_COMMAND: usize = 1 << 20;

pub fn analyse<'r>(scanner: &'r Scanner, text: &str, checks: Checks, scan: &mut Scan<'r>) {
    let wanted = checks & (Checks::from(Check::Commands) | Check::Unsafe.into());
    if wanted != Checks::NONE && (Analysis { scanner, checks }).script(text, "", 0, scan).is_none() {
        scan.unfinished.extend(
            wanted.iter().map(|check| (check, "the command is too long or too deeply nested to analyse; split it")),
        );
    }
}

#[derive(Clone, Copy)]
struct Analysis<'r> {
    scanner: &'r Scanner,
    checks: Checks,
}

impl<'r> Analysis<'r> {
    /// `folder` is where the script starts, relative to the project or absolute.
    fn script(self, text: &str, folder: &str, depth: usize, scan: &mut Scan<'r>) -> Option<()> {
        let mut commands = shell::parse(text).filter(|_| depth < DEEPEST_SHELL && text.len() <= LONGEST_COMMAND)?;
        (0..commands.len()).for_each(|place| wrappers::unwrap(&mut commands, place));
        target::follow_folders(&mut commands, folder);
        for (place, command) in commands.iter().enumerate() {
            if self.checks.contains(Check::Commands) {
                scan.detections.extend(shapes::find(&self.scanner.rules, command, &commands));
            }
            self.switches(command, scan);
            for carried in carried::find(command, &commands, &commands[place.saturating_sub(RECENT)..place]) {
                let mut inner = Scan::default();
                let script = match carried {
                    Carried::Commands(script) => {
                        self.script(&script.text, &command.folder, depth + 1, &mut inner).map(|()| script)?
                    }
                    Carried::Code(language, script) => {
                        self.code(&script.text, language, &mut inner);
                        script
                    }
                };
                scan.absorb(inner, |bytes| place_in(text, &script, bytes));
            }
        }
        Some(())
    }

    /// Unsafe switches of the command itself, such as `curl -k`. Words with a space in them are data.
    fn switches(self, command: &Command, scan: &mut Scan<'r>) {
        if !carried::only_prints(command.program()) {
            let words: Vec<&str> = command
                .words
                .iter()
                .map(|word| &word.text[..])
                .filter(|word| !word.contains(char::is_whitespace))
                .collect();
            let mut inner = Scan::default();
            self.code(&words.join(" "), Language::Shell, &mut inner);
            scan.absorb(inner, |_| command.bytes.clone());
        }
    }

    fn code(self, text: &str, language: Language, scan: &mut Scan<'r>) {
        if self.checks.contains(Check::Unsafe) {
            self.scanner.scan_code(text, language, 0, scan);
        }
    }
}

/// Where some bytes of a word stand in the command: exactly if it was written as it reads, and else the whole word.
fn place_in(text: &str, word: &Word, bytes: Range<usize>) -> Range<usize> {
    let start = (0..2)
        .map(|quote| word.bytes.start + quote)
        .find(|&start| text.get(start..).is_some_and(|rest| rest.starts_with(&word.text)));
    start.map_or(word.bytes.clone(), |start| start + bytes.start..start + bytes.end)
}
