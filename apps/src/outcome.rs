//! What came of one instruction.

use std::collections::BTreeMap;

use croft_manifests::app::AppPolicy;
use croft_manifests::{Diagnostic, Object};

use crate::catalog::{Catalog, Definition};
use crate::reader::Finding;
use crate::yielded::{Key, Yield};

pub(crate) struct Outcome {
    pub instruction: Object,
    pub questions: Questions,
    pub policy: AppPolicy,
    pub version: Option<String>,
    /// Whether it builds a synced path, and so stands for the root.
    pub is_bootstrap: bool,
    /// Absent if there are errors.
    pub yielded: Option<Yield>,
    pub errors: Vec<Diagnostic>,
    pub is_outage: bool,
    /// Its warnings and its accepted fields.
    pub remarks: Vec<Finding>,
    pub inputs_digest: u64,
}

/// What an instruction has asked of the commit's render, and what it was told.
pub(crate) type Questions = BTreeMap<Key, Answer>;

#[derive(Clone)]
pub(crate) enum Answer {
    Defined(Definition),
    /// The render does not have it, and the cluster has told whether it does.
    Live,
    /// The render does not have it, and there is nobody else to ask.
    Undefined,
    /// The same, of a key or a login. Without one an app may fail, but cannot come out wrong.
    Spared,
}

impl Outcome {
    pub fn is_of(&self, instruction: &Object) -> bool {
        is_same(&self.instruction, instruction)
    }

    /// Whether it would be told the same now.
    pub fn is_current(&self, catalog: &Catalog) -> bool {
        self.questions.iter().all(|(key, answer)| match (answer, catalog.definitions.get(key)) {
            (Answer::Defined(then), Some(now)) => {
                is_same(&then.object, &now.object) && then.rival.is_some() == now.rival.is_some()
            }
            (Answer::Defined(_), None) => false,
            (Answer::Live | Answer::Undefined | Answer::Spared, now) => now.is_none(),
        })
    }
}

fn is_same(a: &Object, b: &Object) -> bool {
    a.json() == b.json() && a.secret_paths() == b.secret_paths()
}
