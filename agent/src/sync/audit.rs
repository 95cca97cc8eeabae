//! The full pass, which compares content and so finds what `managedFields` cannot show, such as a reordered list.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use tokio::time::Instant;

use super::{Engine, Role};
use crate::api::Discovery;
use crate::apply::{Detail, Writer};
use crate::decide::{Cause, Drift, Step};
use crate::desired::{Desired, Placed};
use crate::model::backoff::jittered;
use crate::model::fields::pointer;

impl Engine {
    /// Says whether a full pass is due. If so, all that was learned of the cluster is read again.
    pub(super) fn begin_full_pass(&mut self) -> bool {
        if Instant::now() < self.next_full_pass {
            return false;
        }
        self.next_full_pass = Instant::now() + jittered(self.setup.settings.sync.full_interval);
        if self.role != Role::Agent {
            return false;
        }
        self.forget_collections(|_| true);
        self.discovery = Discovery::new(self.cluster.api.clone());
        self.autoscalers.targets.clear();
        self.missing_rights = Default::default();
        true
    }

    pub(super) async fn audit(&mut self, desired: &Desired) {
        self.suspects.clear();
        let selector = self.cluster.instance.selector();
        let writer = Writer { cluster: &self.cluster, dry_run: true, detail: Detail::Preview };
        for collection in desired.collections.keys().filter(|collection| self.store.is_listed(collection)) {
            let in_git = desired.objects.iter().filter(|placed| placed.key.collection == *collection);
            let in_git: HashMap<&str, &Arc<Placed>> = in_git.map(|placed| (&*placed.key.name, placed)).collect();
            let Some(resource) = in_git.values().next().map(|placed| &placed.resource) else { continue };
            let differs = |live: Value| {
                let placed = *in_git.get(live["metadata"]["name"].as_str()?)?;
                let mut manifest = placed.manifest();
                pointer::remove_all(&mut manifest, ["/apiVersion", "/kind"]);
                (!pointer::contains(&live, &manifest)).then_some(placed)
            };
            let listed =
                self.cluster.list(resource, collection.namespace(), |all| all.labelled(&selector), differs).await;
            // Most of these only spell a value another way, as `0.1` for `100m`. A dry run tells.
            for placed in listed.map(|(differing, _)| differing).unwrap_or_default() {
                let Some(live) =
                    self.store.labelled(&placed.key).filter(|live| live.facts.digest == Some(placed.digest))
                else {
                    continue;
                };
                // `replicas` is left out: `managedFields` shows who has it.
                let step = Step {
                    placed: placed.clone(),
                    live: Some(live.clone()),
                    cause: Cause::Drift(Drift::default()),
                    autoscaled: true,
                    is_own: true,
                };
                let Ok(applied) = writer.apply(&step).await else { continue };
                let (Some(mut before), Some(mut after)) = (applied.before, applied.after) else { continue };
                for object in [&mut before, &mut after] {
                    pointer::remove_all(
                        object,
                        ["/status", "/metadata/managedFields", "/metadata/generation", "/metadata/resourceVersion"],
                    );
                }
                let fields = pointer::differences(&before, &after);
                if !fields.is_empty() {
                    self.suspects.insert(placed.key.clone(), Drift { fields, ..Drift::default() });
                }
            }
        }
    }
}
