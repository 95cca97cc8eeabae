//! Which fields of a member others have changed, from its metadata alone.

use croft_config::DriftMode;
use serde_json::Value;

use crate::desired::Placed;
use crate::model::change::Drift;
use crate::model::fields::{self, Ownership, Path, pointer};
use crate::model::live::Live;
use crate::model::marks::{self, Instance};
use crate::model::state::Token;

/// The fields that croft owns with a live value, and that are no longer ignored.
pub(super) fn of_unignored(placed: &Placed, live: &Live) -> Option<Drift> {
    let fields =
        live.facts.left_alone.as_deref()?.lines().filter(|at| placed.left_alone().all(|ignored| ignored != *at));
    Some(Drift { fields: fields.map(str::to_owned).collect(), ..Drift::default() })
        .filter(|drift| !drift.fields.is_empty())
}

pub(super) fn of_marks() -> Drift {
    Drift { fields: vec!["croft's label or annotations".into()], ..Drift::default() }
}

/// One manifest against one live object.
pub(super) struct Comparison<'a> {
    placed: &'a Placed,
    manifest: Value,
    ownership: Ownership,
    /// What the manifest sets and croft no longer owns, less what is left alone.
    missing: Vec<Path>,
    /// The generated values that others have written.
    pub edited: Vec<Path>,
    /// Whether croft applied a live count in the place of git's, and no setting says to go on with that.
    has_borrowed_count: bool,
}

impl<'a> Comparison<'a> {
    pub fn new(placed: &'a Placed, live: &Live, instance: &Instance) -> Self {
        let ownership = Ownership::new(&live.facts.managers, &instance.manager, placed.object.api_version());
        let mut manifest = placed.manifest();
        let left_alone: Vec<_> = placed.left_alone().chain(placed.volatile()).collect();
        let whole = (!left_alone.is_empty()).then(|| manifest.clone());
        pointer::remove_all(&mut manifest, left_alone.iter().map(String::as_str));
        let mut missing = fields::missing(&manifest, ownership.ours(), &ownership.others());
        if let Some(whole) = &whole {
            // Taking those out may have left an empty map that git never set.
            let in_whole = fields::missing(whole, ownership.ours(), &ownership.others());
            missing.retain(|path| in_whole.contains(path));
        }
        // A generated value is anyone's to change, though not to remove.
        let is_generated = |path: &Path| placed.object.generated_paths().iter().any(|at| path.is_within(at, &manifest));
        let edited =
            missing.extract_if(.., |path| is_generated(path) && ownership.writers_of(path).next().is_some()).collect();
        let has_borrowed_count =
            of_unignored(placed, live).is_some_and(|drift| drift.fields.iter().any(|at| at == "/spec/replicas"));
        Self { placed, manifest: whole.unwrap_or(manifest), ownership, missing, edited, has_borrowed_count }
    }

    pub fn is_scaled_by_others(&self) -> bool {
        self.missing.contains(&Path::replicas()) || self.has_borrowed_count
    }

    /// The best guess when autoscalers cannot be listed.
    pub fn is_scaled_by_controller(&self) -> bool {
        self.ownership.writers_of(&Path::replicas()).any(|entry| entry.subresource.is_some() && !entry.is_kubectl())
    }

    pub fn drift(mut self, autoscaled: bool, settled: impl Fn() -> Option<Token>) -> Option<Drift> {
        if self.token(autoscaled).is_some_and(|token| settled() == Some(token)) {
            self.missing.clear();
        }
        self.missing = self.missing.iter().map(|path| self.ownership.as_taken(path)).collect();
        self.missing.extend(added_by_hand(self.placed, &self.manifest, &self.ownership));
        self.missing.dedup();
        let writers = self.missing.iter().flat_map(|path| self.ownership.writers_of(path));
        let managers = writers.map(|manager| manager.name.clone()).collect();
        (!self.missing.is_empty())
            .then(|| Drift { fields: self.missing.iter().map(Path::to_string).collect(), managers })
    }

    fn token(&mut self, autoscaled: bool) -> Option<Token> {
        self.missing.retain(|path| !autoscaled || *path != Path::replicas());
        let paths = self.missing.iter().map(Path::to_string);
        (!self.missing.is_empty()).then(|| Token::of_parts(paths.chain([self.placed.digest.to_string()])))
    }
}

/// Stands for what the reply to an apply lacks, if anything: the server dropped that, and it is no drift.
pub fn settled_token(placed: &Placed, reply: &Live, instance: &Instance, autoscaled: bool) -> Option<Token> {
    let token = Comparison::new(placed, reply, instance).token(autoscaled);
    if token.is_none() && !autoscaled && placed.options.drift != DriftMode::Strict {
        reply.set_verified(placed.fingerprint);
    }
    token
}

/// The fields that `strict` removes. In the other modes, none.
pub fn added_by_hand(placed: &Placed, manifest: &Value, ownership: &Ownership) -> Vec<Path> {
    if placed.options.drift != DriftMode::Strict {
        return Vec::new();
    }
    let is_control = |name: &str| {
        name.starts_with(marks::PREFIX)
            || name.starts_with("kubectl.kubernetes.io/")
                && (name.ends_with("restartedAt") || name.ends_with("configuration"))
            || name == marks::PART_OF
            || marks::FLUX_IGNORE.contains(&name)
    };
    ownership.added_by_hand(|path| {
        *path == Path::replicas()
            || path.last_field().is_some_and(is_control)
            || path.pointer_in(manifest).is_some()
            || placed.left_alone().any(|ignored| path.is_within(&ignored, manifest))
    })
}
