//! What a person sees while a command waits for other servers.

use std::io::IsTerminal;
use std::sync::Arc;

use super::style::{FAINT, harmless, paint};
use crate::source::FetchProgress;

/// A line for each download. Absent unless stderr is a terminal, so that scripts see what they saw before.
pub fn fetch_progress() -> Option<FetchProgress> {
    let show = |what: &str| anstream::eprintln!("{}", paint(FAINT, harmless(what)));
    std::io::stderr().is_terminal().then(|| Arc::new(show) as FetchProgress)
}
