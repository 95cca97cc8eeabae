//! What is known, and what is not.

use super::problem::Problem;

/// The answer to a question that a decision rests on. Whatever needs an unknown answer waits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Evidence<T> {
    Known(T),
    Unknown(Unknown),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unknown {
    /// The answer has not come yet.
    Pending,
    /// The last try to get it failed.
    Failed(Box<Problem>),
}

impl<T> Evidence<T> {
    pub const PENDING: Self = Self::Unknown(Unknown::Pending);

    pub fn failed(problem: Problem) -> Self {
        Self::Unknown(Unknown::Failed(Box::new(problem)))
    }

    pub fn known(&self) -> Option<&T> {
        match self {
            Self::Known(answer) => Some(answer),
            Self::Unknown(_) => None,
        }
    }

    pub fn failure(&self) -> Option<&Problem> {
        match self {
            Self::Unknown(Unknown::Failed(problem)) => Some(problem),
            _ => None,
        }
    }

    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Unknown(Unknown::Pending))
    }
}
