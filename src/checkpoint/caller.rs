use std::sync::Arc;

/// Names come from tokens and gateways, so they are cut to this many bytes.
const LONGEST_NAME: usize = 64;

/// Who is asking, and who pays.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Caller {
    /// An authenticated identity.
    pub name: Arc<str>,
    /// The team that the identity belongs to, or that a gateway speaks for.
    pub team: Option<Arc<str>>,
    /// The person that a gateway speaks for.
    pub user: Option<Arc<str>>,
}

impl Caller {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), team: None, user: None }
    }

    #[must_use]
    pub fn in_team(self, team: Option<&str>) -> Self {
        Self { team: team.and_then(shortened), ..self }
    }

    #[must_use]
    pub fn for_user(self, user: Option<&str>) -> Self {
        Self { user: user.and_then(shortened), ..self }
    }

    /// Requests without an identity are all one caller.
    pub fn anonymous() -> Self {
        Self::named("anonymous")
    }
}

fn shortened(name: &str) -> Option<Arc<str>> {
    (!name.is_empty()).then(|| name[..name.floor_char_boundary(LONGEST_NAME)].into())
}
