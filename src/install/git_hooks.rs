//! Git's hooks. A shell script gets a marked block at its top, before any `exit`. Any other program is set aside and
//! run after that block.

use std::ops::Range;
use std::path::Path;

use super::{Edit, Untouched};
use crate::files;
use crate::scan::Language;

const BEGIN: &str = "# >>> turnstop\n";
const END: &str = "# <<< turnstop\n";
const SHEBANG: &str = "#!/bin/sh\n";
const RUN_SET_ASIDE: &str = "exec \"$0.before-turnstop\" \"$@\"\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum GitHook {
    PreCommit,
    PrePush,
    PreReceive,
}

impl GitHook {
    pub fn name(self) -> &'static str {
        ["pre-commit", "pre-push", "pre-receive"][self as usize]
    }

    /// A repository without a working tree only receives.
    pub fn suited_to(is_bare: bool) -> &'static [Self] {
        if is_bare { &[Self::PreReceive] } else { &[Self::PreCommit, Self::PrePush] }
    }

    fn block(self, program: &str) -> String {
        let run = format!("{program} git-hook {} \"$@\" || exit $?", self.name());
        match self {
            Self::PreCommit => format!("{BEGIN}{run}\n{END}"),
            // The refs come on standard input, which the rest of the script needs too.
            Self::PrePush | Self::PreReceive => format!(
                "{BEGIN}turnstop_refs=$(cat)\nif [ -n \"$turnstop_refs\" ]; then\n  printf '%s\\n' \"$turnstop_refs\" | {run}\n  exec <<REFS\n$turnstop_refs\nREFS\nfi\n{END}"
            ),
        }
    }
}

/// The bytes of our block in a hook's script.
pub fn block_in(script: &str) -> Option<Range<usize>> {
    let start = script.find(BEGIN)?;
    Some(start..start + script[start..].find(END)? + END.len())
}

/// Plans a hook that runs `program`, or with `None` its removal.
pub fn plan_git_hook(hook: GitHook, folder: &Path, program: Option<&str>) -> Result<Edit, Untouched> {
    let path = folder.join(hook.name());
    let (mut edit, set_aside) =
        (Edit { is_program: true, ..Edit::of(&path)? }, path.with_added_extension("before-turnstop"));
    let (mut script, block) =
        (edit.before.clone().unwrap_or_else(|| SHEBANG.into()), program.map(|program| hook.block(program)));
    // A link's target may serve other hooks, and a script that is not UTF-8 would be damaged by an edit.
    let can_edit =
        Language::detect(None, None, &script) == Language::Shell && !path.is_symlink() && !script.contains('\u{fffd}');
    match (block_in(&script), block) {
        (Some(own), block) => script.replace_range(own, &block.unwrap_or_default()),
        (None, None) => return Ok(edit),
        (None, Some(_)) if edit.before.is_some() && !files::is_executable(&path) => {
            return Err(Untouched::new(
                &path,
                "it is not executable, so git ignores it; remove it or make it executable",
            ));
        }
        (None, Some(block)) if can_edit && let Some(line_end) = script.find('\n') => {
            script.insert_str(line_end + 1, &block)
        }
        (None, Some(_)) if set_aside.exists() => {
            return Err(Untouched::new(&path, format_args!("{} is in the way", set_aside.display())));
        }
        (None, Some(block)) => {
            (script, edit.set_aside) = (format!("{SHEBANG}{block}{RUN_SET_ASIDE}"), Some(set_aside.clone()))
        }
    }
    match script.strip_prefix(SHEBANG) {
        Some("") => edit.after = None,
        Some(RUN_SET_ASIDE) => (edit.after, edit.restore) = (None, Some(set_aside)),
        _ => edit.after = Some(script),
    }
    Ok(edit)
}
