//! `render.expand`: whose resources are read as instructions.

use crate::ConfigError;
use crate::values::Values;

/// The tools whose resources are instructions, and not objects to apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Expand {
    pub flux: bool,
    pub argocd: bool,
}

impl Expand {
    pub fn is_on(self) -> bool {
        self.flux || self.argocd
    }

    /// As the setting is written.
    pub fn words(self) -> Vec<&'static str> {
        [(self.argocd, "argocd"), (self.flux, "flux")]
            .into_iter()
            .filter(|(is_on, _)| *is_on)
            .map(|(_, word)| word)
            .collect()
    }

    /// Absent if a word is no tool's.
    pub fn of_words(words: &[impl AsRef<str>]) -> Option<Self> {
        words.iter().try_fold(Self::default(), |expand, word| match word.as_ref() {
            "flux" => Some(Self { flux: true, ..expand }),
            "argocd" => Some(Self { argocd: true, ..expand }),
            _ => None,
        })
    }
}

pub(crate) fn read(values: &Values) -> Result<Expand, ConfigError> {
    Expand::of_words(&values.words("render.expand"))
        .ok_or_else(|| values.invalid("render.expand", "must list `flux`, `argocd` or both"))
}
