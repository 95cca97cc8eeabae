//! Go's `text/template`, without named templates, and with those of Sprig's functions that depend only on their arguments.

mod functions;
mod parse;
mod run;
#[cfg(test)]
mod tests;
mod text_functions;
mod value;

use serde_json::Value;
pub(super) use value::as_go_reads_it;
pub(in crate::argocd) use value::printed;

/// What a key that a map does not have gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::argocd) enum MissingKey {
    Nothing,
    Error,
}

/// The error is a sentence without its end.
pub(super) fn render(text: &str, parameters: &Value, missing_key: MissingKey) -> Result<String, String> {
    run::run(&parse::parse(text)?, parameters, missing_key)
}
