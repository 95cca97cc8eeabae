//! Places that load without an error, and may yet have lost their objects by accident.

use crate::diagnostic::Source;
use crate::object::{Object, Origin};
use crate::tree::below;

/// A file or folder that is there, and gives no object where it may have been meant to. Only an earlier commit can
/// tell whether it used to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gap {
    pub source: Source,
    /// What is the matter, to follow the path in a sentence.
    pub reason: String,
    pub(crate) reach: Reach,
    is_debris: bool,
}

/// Which objects of an earlier commit a gap can explain the absence of.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Those written in the file, or below the folder.
    Path,
    /// Those of plain files below the folder, which a renderer now reads in its own way.
    PlainFiles,
    /// All that this job rendered, and those written in the file.
    Render(Origin),
}

impl Gap {
    /// One that stands for the objects written at `source`.
    pub fn new(source: Source, reason: impl Into<String>) -> Self {
        Self { source, reason: reason.into(), reach: Reach::Path, is_debris: false }
    }

    pub(crate) fn reaching(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }

    pub(crate) fn of_debris(self, is_debris: bool) -> Self {
        Self { is_debris, ..self }
    }

    /// Whether the file holds what a failed download or export leaves. That is suspect even under a new name.
    pub fn is_debris(&self) -> bool {
        self.is_debris
    }

    /// Whether it is no more than a folder that is rendered, as many are on purpose.
    pub fn is_ordinary(&self) -> bool {
        self.reach == Reach::PlainFiles
    }

    /// Whether `object`, of an earlier commit, would be missing because of this.
    pub fn explains(&self, object: &Object) -> bool {
        let is_inside = || below(&self.source.path, &object.source().path).is_some();
        match &self.reach {
            Reach::Path => is_inside(),
            Reach::PlainFiles => *object.origin() == Origin::File && is_inside(),
            Reach::Render(origin) => object.origin() == origin || is_inside(),
        }
    }
}
