//! A commit that loaded.

use std::collections::{HashMap, HashSet};

use croft_config::Adoption;
use croft_git::Commit;
use croft_manifests::app::App;
use croft_manifests::{Contents, Diagnostic, DiagnosticKind, Gap, Object};
use croft_remotes::{AppAccess, Pin};
use jiff::Timestamp;

use super::Releases;
use crate::model::key::Key;
use crate::model::problem::{Problem, Reason};
use crate::model::setup::Setup;
use crate::model::state::{CommitInfo, SourceId, Token, pins_token, snapshot_id};
use crate::model::text::one_line;

/// A commit, as some settings render it.
pub struct Snapshot {
    pub commit: CommitInfo,
    /// Absent for a folder on disk.
    pub git: Option<Commit>,
    /// How its objects were found and named. Those settings may no longer be in force.
    pub source: SourceId,
    /// Stands for all the settings that it was rendered with.
    settings: Token,
    pub objects: Vec<Object>,
    /// Parents come first. Empty without `render.expand`.
    pub apps: Vec<App>,
    pub releases: Releases,
    /// All that it read from other servers.
    pub pins: Vec<Pin>,
    /// The logins and keys that a look for newer pins needs.
    pub(super) app_access: AppAccess,
    /// Why it lacks newer pins that have been found.
    pub withheld_pins: Vec<Problem>,
    /// Skipped files and warnings.
    pub notes: Vec<Problem>,
    /// Whether an encrypted file was read with no key. Such a snapshot is only for comparing.
    pub has_stand_ins: bool,
    pub gaps: Vec<Gap>,
    /// Stands for `gaps`, whichever lines they are on. Absent if there is none.
    pub gaps_token: Option<Token>,
}

impl Snapshot {
    pub fn new(git: Option<Commit>, loaded: Contents, setup: &Setup) -> Self {
        let warnings = loaded.warnings.iter().map(|warning| diagnosed(Reason::Warning, warning));
        let skipped = loaded
            .skipped
            .iter()
            .map(|skipped| Problem::new(Reason::Skipped, format!("skipped: {}", skipped.reason)).at(&skipped.path));
        let (commit, notes) = (git.as_ref().map(commit_info).unwrap_or_default(), warnings.chain(skipped).collect());
        Self {
            commit,
            git,
            source: SourceId::of(setup),
            settings: render_settings(setup),
            has_stand_ins: loaded.warnings.iter().any(|warning| warning.kind == DiagnosticKind::Decrypt),
            objects: loaded.objects,
            apps: loaded.apps,
            releases: Releases::default(),
            pins: Vec::new(),
            app_access: AppAccess::default(),
            withheld_pins: Vec::new(),
            notes,
            gaps_token: gaps_token(&loaded.gaps),
            gaps: loaded.gaps,
        }
    }

    pub fn with_releases(self, releases: Releases) -> Self {
        Self { releases, ..self }
    }

    pub fn with_pins(mut self, pins: Vec<Pin>) -> Self {
        if let Some(commit) = &self.git {
            self.commit.id = snapshot_id(&commit.id, pins_token(&pins));
        }
        Self { pins, ..self }
    }

    /// Adds what other paths hold. An object that both have has moved here, and is taken from `self`.
    pub fn add_other_paths(&mut self, others: &Self, default_namespace: &str) {
        let own = self.keys(default_namespace);
        let is_theirs = |object: &&Object| !own.contains(&Key::namespaced(object, default_namespace));
        self.objects.extend(others.objects.iter().filter(is_theirs).cloned());
        self.releases.charts.extend_from_slice(&others.releases.charts);
        self.apps.extend_from_slice(&others.apps);
        self.notes.extend_from_slice(&others.notes);
        self.has_stand_ins |= others.has_stand_ins;
        self.gaps.extend_from_slice(&others.gaps);
        self.gaps_token = gaps_token(&self.gaps);
    }

    pub fn id(&self) -> &str {
        &self.commit.id
    }

    pub fn parents(&self) -> &[String] {
        self.git.as_ref().map_or(&[], |commit| &commit.parents)
    }

    /// Each object under both of the keys that it may have, as only the cluster knows which kinds are namespaced.
    pub(super) fn keys(&self, default_namespace: &str) -> HashSet<Key> {
        self.objects.iter().flat_map(|object| Key::either(object, default_namespace)).collect()
    }

    /// The objects that are `wanted`, each under both of its [`keys`](Self::keys).
    pub fn by_key(&self, default_namespace: &str, wanted: impl Fn(&Object) -> bool) -> HashMap<Key, &Object> {
        let keyed = |object| Key::either(object, default_namespace).map(|key| (key, object));
        self.objects.iter().filter(|object| wanted(object)).flat_map(keyed).collect()
    }

    /// Whether `setup` would render the commit in the same way.
    pub fn is_rendered_with(&self, setup: &Setup) -> bool {
        self.settings == render_settings(setup)
    }
}

fn gaps_token(gaps: &[Gap]) -> Option<Token> {
    let mut parts: Vec<_> = gaps.iter().map(|gap| [&*gap.source.path, &gap.reason]).collect();
    parts.sort_unstable();
    (!parts.is_empty()).then(|| Token::of_parts(parts.as_flattened()))
}

pub(super) fn render_settings(setup: &Setup) -> Token {
    let settings = &setup.settings;
    let helm = &settings.render.helm;
    let secrets = (&settings.sops.secret_name, &settings.git.verify_secret_name);
    let releases = (
        settings.releases.lookup,
        setup.applies_definitions(),
        Vec::from_iter(settings.releases.adopt.iter().map(name_of)),
    );
    Token::of_parts(serde_json::to_vec(&(SourceId::of(setup), &helm.values_files, &helm.values, secrets, releases)))
}

pub(super) fn commit_info(commit: &Commit) -> CommitInfo {
    let (subject, author) = (one_line(&commit.subject, 120), one_line(&commit.author, 80));
    CommitInfo { id: commit.id.clone(), subject, author, time: Timestamp::from_second(commit.time).ok() }
}

pub(super) fn diagnosed(reason: Reason, diagnostic: &Diagnostic) -> Problem {
    Problem::new(reason, format!("{}; {}", diagnostic.message, diagnostic.remedy)).at(&diagnostic.source)
}

/// A Helm release goes by its bare name, so that the token of settings that name only those stays as it was.
fn name_of(adoption: &Adoption) -> String {
    match adoption {
        Adoption::HelmRelease(name) => name.clone(),
        other => format!("{other:?}"),
    }
}
