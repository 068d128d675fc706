//! The files that a request's code can call into: the request's own, and then those of the repository.

use std::borrow::Cow;
use std::cell::OnceCell;

use foldhash::HashMap;

use crate::checkpoint::{Request, Role};
use crate::scan::{Files, Listing};

pub type Repository = dyn Files + Send + Sync;

pub struct RequestFiles<'a> {
    by_path: HashMap<&'a str, &'a str>,
    repository: Option<&'a Repository>,
    /// Of those that the repository lacks.
    listing: OnceCell<Listing>,
}

impl<'a> RequestFiles<'a> {
    pub fn now(request: &'a Request, repository: Option<&'a Repository>) -> Self {
        let files = request.blocks.iter().filter(|block| block.role == Role::Code);
        let by_path = files.filter_map(|block| Some((block.path.as_deref()?, block.text.as_str()))).collect();
        Self { by_path, repository, listing: OnceCell::new() }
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
    fn listings(&self) -> Vec<&Listing> {
        let mut listings = self.repository.map_or(Vec::new(), Files::listings);
        let is_unlisted = |path: &&&str| !listings.iter().any(|listing| listing.holds(path));
        let own = self
            .listing
            .get_or_init(|| Listing::of(self.by_path.keys().filter(is_unlisted).map(|&path| path.into()).collect()));
        listings.push(own);
        listings
    }

    fn read(&self, path: &str) -> Option<Cow<'_, str>> {
        self.by_path.get(path).map(|&text| text.into()).or_else(|| self.repository?.read(path))
    }
}
