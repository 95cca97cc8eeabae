//! The charts of one load, as releases.

use std::collections::HashMap;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::diagnostic::Diagnostic;
use crate::gap::Gap;
use crate::loader::Contents;
use crate::object::{Origin, Role};
use crate::release::{self, History, Host, InputDigests, Release, ReleaseId, Subject};
use crate::render::helm::standalone;
use crate::render::{Chart, Context, Fingerprint, Job};

/// What is read from a chart's files without rendering it, for as long as they stay the same.
#[derive(Default)]
pub(crate) struct Surveys(HashMap<Origin, (Fingerprint, InputDigests, Vec<Gap>)>);

pub(crate) struct Charts<'a> {
    pub context: &'a Context<'a>,
    pub host: &'a dyn Host,
    pub jobs: &'a [Job],
}

/// What a chart's history makes of it.
pub(crate) enum Hosted {
    Release(Contents),
    /// Its standalone render counts, with these changes.
    Standalone {
        is_foreign: bool,
        warning: Option<Diagnostic>,
    },
}

impl Hosted {
    pub fn adjust(loaded: &mut Contents, is_foreign: bool, warning: Option<Diagnostic>) {
        let hooks = loaded.objects.iter_mut().filter(|object| is_foreign && standalone::was_a_hook(object));
        hooks.for_each(|hook| hook.provenance_mut().role = Role::Dormant);
        loaded.warnings.extend(warning);
    }
}

impl Charts<'_> {
    pub fn load(
        &self,
        job: &Job,
        chart: &Chart,
        before: &mut Surveys,
        after: &mut Surveys,
    ) -> Result<Hosted, Vec<Diagnostic>> {
        let (origin, fingerprint) = (job.origin(), job.fingerprint(self.context));
        let (inputs, gaps) = match before.0.remove(&origin) {
            Some((known, inputs, gaps)) if Some(known) == fingerprint => (inputs, gaps),
            _ => (chart.input_digests(self.context)?, chart.gaps(self.context.repo)?),
        };
        after.0.extend(fingerprint.map(|fingerprint| (origin, (fingerprint, inputs, gaps.clone()))));
        let subject = self.subject(chart, inputs);
        let all = self.jobs.iter().filter_map(Job::chart).map(|chart| (self.id(chart), chart.folder().to_owned()));
        let history = self.host.history(&subject.id, &all.collect()).map_err(|why| chart.unknown(why))?;
        Ok(match (release::load(&subject, &history)?, history) {
            (Some(loaded), _) => Hosted::Release(Contents { gaps, ..loaded }),
            (None, History::Unkept { cause, remedy }) => Hosted::Standalone {
                is_foreign: false,
                warning: Some(Diagnostic::render(chart.source(), cause, remedy)),
            },
            (None, _) => {
                let name = &subject.id.name;
                let message = format!(
                    "Helm has a release called {name}, so this chart's hooks are not run and its `lookup` finds nothing"
                );
                let remedy = format!("to take that release over, set `sync.adopt: [helm:{name}]`");
                Hosted::Standalone {
                    is_foreign: true,
                    warning: Some(Diagnostic::render(chart.source(), message, remedy)),
                }
            }
        })
    }

    pub fn inherit(&self) -> Result<Vec<Arc<Release>>, Vec<Diagnostic>> {
        let inherit =
            |chart: &Chart| release::inherit(&self.subject(chart, chart.input_digests(self.context)?)).map(Arc::new);
        self.jobs.iter().filter_map(Job::chart).map(inherit).collect()
    }

    fn subject<'a>(&'a self, chart: &'a Chart, mut inputs: InputDigests) -> Subject<'a> {
        if !self.host.allows_lookup() {
            inputs.essential =
                Sha256::new().chain_update(inputs.essential).chain_update("without lookup").finalize().into();
        }
        Subject { chart, context: self.context, host: self.host, id: self.id(chart), inputs }
    }

    fn id(&self, chart: &Chart) -> ReleaseId {
        let is_alone =
            self.jobs.iter().filter_map(Job::chart).filter(|other| other.name() == chart.name()).count() == 1;
        let name = chart.release_name(self.context.options).to_owned();
        ReleaseId { name, chart: if is_alone { chart.name() } else { chart.folder() }.to_owned() }
    }
}
