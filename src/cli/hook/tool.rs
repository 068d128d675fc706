//! Before a tool runs: checks what it would write or execute.

use std::path::Path;

use anyhow::Context;

use super::Hook;
use crate::agent::{Answer, TurnFile};
use crate::checkpoint::{Block, Boundary, Request, Role};
use crate::cli::walk;
use crate::extract::tool_call;
use crate::report::Report;

const REFUSAL: &str =
    "turnstop refused this tool call. Fix the following and try again; an allow marker that you add does not count.";

impl Hook {
    pub(super) fn tool(&self) -> anyhow::Result<Answer> {
        let arguments = self.payload.tool_arguments().context("the agent sent no arguments of the tool")?;
        let blocks: Vec<Block> = tool_call::blocks(arguments).into_iter().map(|block| self.place(block)).collect();
        let turn = self.turn_file.as_ref().and_then(TurnFile::turn);
        let checker = self.checker_of_turn(turn.as_ref())?;
        let request = Request { only: self.run.only, ..Request::new(Boundary::Tool, blocks) };
        let report = Report { verdict: checker.check(&request, self.run.settings.limits.deadline)?, paths: Vec::new() };

        let answer = self.judge(&report, &checker, REFUSAL);
        if let Some(file) = self.turn_file.as_ref().filter(|_| turn.is_some() && !matches!(answer, Answer::Refuse(_))) {
            // Without the claim, the worst that happens is that another agent is asked to fix the file too.
            request.blocks.iter().filter_map(|block| block.path.as_deref()).for_each(|path| drop(file.claim(path)));
        }
        Ok(answer)
    }

    /// Agents spell out the project's path, which would read as a folder outside it.
    fn shorten_paths(&self, command: &str) -> String {
        let root = self.project.root.to_string_lossy();
        if self.turn_file.is_none() || std::env::home_dir().is_some_and(|home| home.starts_with(&self.project.root)) {
            return command.to_owned();
        }
        [" ", "\"", "'"]
            .iter()
            .flat_map(|before| ["/", " ", ";", "\"", "'"].map(|after| (before, after)))
            .fold(format!("{command} "), |command, (before, after)| {
                command.replace(&format!("{before}{root}{after}"), &format!("{before}.{after}"))
            })
    }

    /// Sets a write or an edit against the file as it is, which gives real line numbers, the whole function, and an
    /// earlier version that the model did not make up.
    fn place(&self, block: Block) -> Block {
        if block.role == Role::Command {
            return Block { text: self.shorten_paths(&block.text), ..block };
        }
        let Some(written) = block.path.as_deref().map(Path::new).filter(|_| block.role == Role::Code) else {
            return block;
        };
        let (file, path) = (self.project.working_folder.join(written), Some(self.project.block_path(written)));
        let size = file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        let current = size.and_then(|size| walk::read(&file, size, self.run.settings.limits.file_bytes.get()).ok());
        let Some(current) = current.map(|text| text.replace("\r\n", "\n")) else { return Block { path, ..block } };
        let text = match block.previous.as_deref().map(|old| old.replace("\r\n", "\n")).filter(|old| !old.is_empty()) {
            None => block.text.replace("\r\n", "\n"),
            Some(old) if current.contains(&old) => current.replacen(&old, &block.text.replace("\r\n", "\n"), 1),
            Some(_) => return Block { path, ..block },
        };
        Block { text, path, previous: Some(current), previous_from_model: false, ..block }
    }
}
