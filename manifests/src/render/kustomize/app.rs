//! A kustomization as an app asks for it.

use super::follower::{self, Extent};
use super::{Chart, Kustomization};
use crate::app::AppName;
use crate::diagnostic::Diagnostic;
use crate::object::{Object, Role};
use crate::options::Options;
use crate::release::ReleaseId;
use crate::render::helm::hooks;
use crate::tree::{Entry, Repo};

impl Kustomization {
    pub fn of_app(
        repo: &Repo<'_>,
        folder: &Entry,
        reads_any_file: bool,
        app: &AppName,
        options: &Options,
    ) -> Result<Self, Diagnostic> {
        let extent = if reads_any_file { Extent::AnyFile } else { Extent::Everything };
        let mut found = follower::follow(repo, folder, extent)?;
        found.learn_capabilities(options)?;
        // Two apps may build one folder.
        for (_, chart) in &mut found.charts {
            let id = ReleaseId::in_namespace(chart.release_name(options), chart.namespace(options));
            if let Some(inflated) = &mut chart.inflated {
                let within = inflated.place.strip_prefix(&found.folder).unwrap_or(&inflated.place);
                inflated.place = format!("{app}{within}");
                chart.id = Some(ReleaseId { chart: format!("{}/{}", id.chart, inflated.place), ..id });
            }
        }
        Ok(found)
    }

    /// `harmless` is the file at `path` with stand-ins for its secrets.
    pub fn conceal(&mut self, path: &str, harmless: Vec<u8>) {
        self.inputs.add_stand_in(path, harmless);
    }

    /// Makes it a post-renderer: the chart's objects are put in `file`.
    pub fn post_render(&mut self, file: &str, chart: Chart) {
        self.charts.push((file.to_owned(), chart));
    }

    /// What Helm does not give to a post-renderer.
    pub fn passes_by(&self, object: &Object) -> bool {
        let app = self.charts.first().and_then(|(_, chart)| chart.app.as_ref());
        app.is_some_and(|app| {
            *object.role() == Role::Definition || hooks::is_hook(object) && !app.build.post_renders_hooks
        })
    }
}
