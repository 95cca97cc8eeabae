//! An app's name.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// `Kind/namespace/name` of an app's instruction. Cheap to clone, and stored as that text.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AppName(Arc<str>);

impl AppName {
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self(format!("{kind}/{namespace}/{name}").into())
    }

    /// Absent unless the text has three parts.
    pub fn parse(text: &str) -> Option<Self> {
        (text.split('/').count() == 3 && !text.split('/').any(str::is_empty)).then(|| Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn kind(&self) -> &str {
        self.part(0)
    }

    /// The instruction's own, which need not be that of any of its objects.
    pub fn namespace(&self) -> &str {
        self.part(1)
    }

    pub fn name(&self) -> &str {
        self.part(2)
    }

    fn part(&self, index: usize) -> &str {
        self.0.split('/').nth(index).unwrap_or_default()
    }
}

impl fmt::Display for AppName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for AppName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
