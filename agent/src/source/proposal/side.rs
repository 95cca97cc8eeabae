//! One side of a comparison, and why a part of it is missing.

use croft_manifests::{Contents, Diagnostic, DiagnosticKind, holds_a_stand_in};
use croft_remotes::Pin;

use super::remotes::NOT_FETCHED;
use crate::model::problem::{Problem, Reason};
use crate::model::setup::Setup;
use crate::source::Snapshot;
use crate::source::snapshot::diagnosed;

/// How helm begins to say that a template has run, and has not got what it needs.
const UNMET_NEEDS: [&str; 5] =
    ["execution error at", "nil pointer", "error calling", "wrong type for value", "specifications of the schema"];
const WITHHELD: &str = "message could quote it";
const FLUX_CONFIG: &str = ".flux.yaml";

#[derive(Clone)]
pub struct Fault {
    pub problem: Problem,
    /// Whether it may come of a stand-in or of what is not done for a pull request, and not of the commit.
    pub is_excused: bool,
}

pub struct Side {
    /// It stands for no commit and no release, and must never be applied.
    pub snapshot: Snapshot,
    pub faults: Vec<Fault>,
    /// Whether it has all of its objects but those of unknown apps.
    pub is_whole: bool,
}

pub(super) struct Loaded {
    pub contents: Contents,
    pub errors: Vec<Diagnostic>,
    pub pins: Vec<Pin>,
    /// Whether a chart has failed after a `lookup`.
    pub has_missed_a_lookup: bool,
}

impl Side {
    /// `runs_commands` is the instance's own setting.
    pub(super) fn new(loaded: Loaded, setup: &Setup, runs_commands: bool) -> Self {
        let Loaded { mut contents, errors, pins, has_missed_a_lookup } = loaded;
        let fault = |error: &Diagnostic, lacks_values: bool| {
            let has = |words: &str| error.message.contains(words);
            let is_starved = (has_missed_a_lookup || lacks_values) && UNMET_NEEDS.into_iter().any(has);
            let is_excused = is_starved || has(NOT_FETCHED) || has(WITHHELD) || holds_a_stand_in(&error.message);
            Fault { problem: diagnosed(Reason::CommitRejected, error), is_excused }
        };
        let is_of_commands = |warning: &&Diagnostic| runs_commands && warning.source.path.ends_with(FLUX_CONFIG);
        if let Some(config) = contents.warnings.iter().find(is_of_commands) {
            let problem = Problem::new(Reason::Skipped, "no command is run for a pull request").at(&config.source);
            let snapshot = Snapshot::new(None, Contents::default(), setup);
            return Self { snapshot, faults: vec![Fault { problem, is_excused: true }], is_whole: false };
        }
        let mut faults = Vec::from_iter(errors.iter().map(|error| fault(error, false)));
        for app in &contents.apps {
            let lacks_values = app.instruction.json().contains("\"valuesFrom\"");
            faults
                .extend(app.unknown.iter().flat_map(|unknown| &unknown.errors).map(|error| fault(error, lacks_values)));
        }
        // These are about the comparison, and not about the commit.
        contents.warnings.retain(|warning| !matches!(warning.kind, DiagnosticKind::Decrypt | DiagnosticKind::Volatile));
        Self { snapshot: Snapshot::new(None, contents, setup).with_pins(pins), faults, is_whole: errors.is_empty() }
    }
}
