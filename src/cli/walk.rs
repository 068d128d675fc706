//! The files under some paths: hidden ones too, but not those that git ignores and does not track.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use ignore::WalkBuilder;

use super::bulk::{Item, Loaded};
use super::project::Project;
use crate::checkpoint::Block;
use crate::git::Git;
use crate::text;

pub struct FoundFile<'a> {
    project: &'a Project,
    path: PathBuf,
    /// Its size if it is a regular file, or why it could not be looked at.
    size: Result<Option<u64>, String>,
}

pub fn files<'a>(project: &'a Project, paths: &[PathBuf]) -> anyhow::Result<Vec<FoundFile<'a>>> {
    let mut files = Vec::new();
    for path in paths {
        let named = fs::metadata(path).with_context(|| path.display().to_string())?;
        // What is named outright is read even if it is ignored, a link or a pipe.
        if !named.is_dir() {
            files.push(FoundFile { project, path: path.clone(), size: Ok(Some(named.len())) });
            continue;
        }
        let mut walk = WalkBuilder::new(path);
        walk.hidden(false).ignore(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
        let found = |path, metadata: Result<Metadata, String>| FoundFile {
            project,
            path,
            size: metadata.map(|it| it.is_file().then_some(it.len())),
        };
        let mut inside: Vec<_> = walk
            .build()
            .filter_map(|entry| match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => None,
                Ok(entry) => Some(found(entry.path().to_owned(), entry.metadata().map_err(|error| error.to_string()))),
                Err(error) => Some(found(path.clone(), Err(error.to_string()))),
            })
            .collect();
        // Outside a repository nothing is tracked.
        for path in Git::new(path).tracked_but_ignored().unwrap_or_default() {
            inside.extend(fs::symlink_metadata(&path).ok().map(|metadata| found(path, Ok(metadata))));
        }
        inside.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        inside.dedup_by(|a, b| a.path.as_os_str() == b.path.as_os_str());
        files.append(&mut inside);
    }
    let mut seen = foldhash::HashSet::default();
    files.retain(|file| paths.len() == 1 || seen.insert(file.path()));
    Ok(files)
}

impl Item for FoundFile<'_> {
    fn path(&self) -> String {
        self.project.block_path(&self.path)
    }

    fn size(&self) -> u64 {
        self.size.clone().ok().flatten().unwrap_or(0)
    }

    fn load(&self, limit: usize) -> Loaded {
        match &self.size {
            Ok(Some(size)) => read(&self.path, *size, limit)
                .map_or_else(|other| other, |text| Loaded::Text(Block::file(self.path(), text))),
            Ok(None) => Loaded::NOT_A_FILE,
            Err(cause) => Loaded::Unreadable(cause.clone()),
        }
    }
}

/// Of a file over the limit, only enough is read to tell whether it is binary.
pub fn read(path: &Path, size: u64, limit: usize) -> Result<String, Loaded> {
    let wanted = if size > limit as u64 { text::BINARY_PROBE } else { limit + 1 };
    let mut bytes = Vec::with_capacity(wanted.min(size as usize + 1));
    File::open(path)
        .and_then(|file| file.take(wanted as u64).read_to_end(&mut bytes))
        .map_err(|error| Loaded::Unreadable(error.to_string()))?;
    Loaded::decode(&bytes, size.max(bytes.len() as u64), limit)
}
