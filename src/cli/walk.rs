//! The files under some paths: hidden ones too, but not those that git ignores.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use ignore::WalkBuilder;

use super::bulk::{Item, Loaded};
use super::project::Project;
use crate::checkpoint::Block;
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
        let first = files.len();
        for entry in walk.build() {
            let (path, metadata) = match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => continue,
                Ok(entry) => (entry.path().to_owned(), entry.metadata()),
                Err(error) => (path.clone(), Err(error)),
            };
            let size = metadata
                .map(|metadata| metadata.is_file().then_some(metadata.len()))
                .map_err(|error| error.to_string());
            files.push(FoundFile { project, path, size });
        }
        files[first..].sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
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
