//! Reads any number of blobs through one `git cat-file --batch`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};

use parking_lot::Mutex;

use super::Git;
use crate::text::BINARY_PROBE;

pub struct Blobs {
    git: Git,
    process: Mutex<Option<(Child, BufReader<ChildStdout>)>>,
}

pub struct Blob {
    /// All of it, or of one over the limit enough to tell whether it is binary.
    pub bytes: Vec<u8>,
    pub size: u64,
}

impl Blobs {
    pub fn new(git: &Git) -> Self {
        Self { git: git.clone(), process: Mutex::default() }
    }

    /// `name` is an id, or `commit:path`. Anything that is missing or no blob gives `None`.
    pub fn read(&self, name: &str, limit: usize) -> io::Result<Option<Blob>> {
        if name.contains(['\n', '\r']) {
            return Ok(None);
        }
        let mut process = self.process.lock();
        let (child, output) = match &mut *process {
            Some(running) => running,
            empty => {
                let mut child = self
                    .git
                    .command(&["cat-file", "--batch"])
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .stderr(Stdio::null())
                    .spawn()?;
                let output = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
                empty.insert((child, output))
            }
        };
        child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(format!("{name}\n").as_bytes())?;
        let mut header = String::new();
        if output.read_line(&mut header)? == 0 {
            return Err(io::Error::other("git cannot read this repository"));
        }
        let mut words = header.split_whitespace().rev();
        let (Some(Ok(size)), Some(kind)) = (words.next().map(str::parse::<u64>), words.next()) else { return Ok(None) };
        let mut bytes = vec![0; size.min(if size > limit as u64 { BINARY_PROBE } else { limit } as u64) as usize];
        output.read_exact(&mut bytes)?;
        io::copy(&mut output.take(size - bytes.len() as u64 + 1), &mut io::sink())?;
        Ok((kind == "blob").then_some(Blob { bytes, size }))
    }

    /// A small file, such as the policy, as a commit has it. Without a commit there is no file.
    pub fn file(&self, commit: Option<&str>, path: &str) -> io::Result<Option<Vec<u8>>> {
        let blob = commit.map(|commit| self.read(&format!("{commit}:{path}"), usize::MAX)).transpose()?;
        Ok(blob.flatten().map(|blob| blob.bytes))
    }
}

impl Drop for Blobs {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        if let Some((mut child, _)) = self.process.get_mut().take() {
            let _ = child.wait();
        }
    }
}
