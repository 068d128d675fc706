//! The files that a request's code can call into: the request's own, and then those of the repository.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::checkpoint::{Request, Role};
use crate::scan::Files;

pub type Repository = dyn Files + Send + Sync;

pub struct RequestFiles<'a> {
    by_path: HashMap<&'a str, &'a str>,
    repository: Option<&'a Repository>,
}

impl<'a> RequestFiles<'a> {
    pub fn now(request: &'a Request, repository: Option<&'a Repository>) -> Self {
        let files = request.blocks.iter().filter(|block| block.role == Role::Code);
        Self { by_path: files.filter_map(|it| Some((it.path.as_deref()?, it.text.as_str()))).collect(), repository }
    }

    /// As they were before the change, so that a flow which any of them has opened is new.
    pub fn before(request: &'a Request, repository: Option<&'a Repository>) -> Self {
        let mut files = Self::now(request, repository);
        for block in request.blocks.iter().filter(|block| block.role == Role::Code) {
            files.by_path.extend(block.path.as_deref().zip(block.previous.as_deref()));
        }
        files
    }

    pub fn has_several(&self) -> bool {
        self.by_path.len() > 1 || self.repository.is_some()
    }
}

impl Files for RequestFiles<'_> {
    fn paths(&self) -> Vec<String> {
        let mut paths = self.repository.map_or(Vec::new(), Files::paths);
        paths.extend(self.by_path.keys().map(|&path| path.to_owned()));
        paths.sort_unstable();
        paths.dedup();
        paths
    }

    fn read(&self, path: &str) -> Option<Cow<'_, str>> {
        self.by_path.get(path).map(|&text| text.into()).or_else(|| self.repository?.read(path))
    }
}
