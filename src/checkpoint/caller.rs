use std::sync::Arc;

/// Who is asking. A contended budget is shared fairly between callers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Caller {
    /// An authenticated identity.
    pub name: Arc<str>,
    /// The team that the identity belongs to, or that a gateway speaks for.
    pub team: Option<Arc<str>>,
}

impl Caller {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), team: None }
    }

    /// Requests without an identity are all one caller.
    pub fn anonymous() -> Self {
        Self::named("anonymous")
    }
}
