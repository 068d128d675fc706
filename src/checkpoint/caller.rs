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

    /// The name comes from outside, so it is cut to a length.
    #[must_use]
    pub fn in_team(self, team: Option<&str>) -> Self {
        Self {
            team: team.filter(|team| !team.is_empty()).map(|team| team[..team.floor_char_boundary(64)].into()),
            ..self
        }
    }

    /// Requests without an identity are all one caller.
    pub fn anonymous() -> Self {
        Self::named("anonymous")
    }
}
