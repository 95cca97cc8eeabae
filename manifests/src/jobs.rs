//! Runs the jobs of one load, and of each only the parts whose inputs have changed since the last.

use std::collections::HashMap;

use crate::charts::{self, Charts, Hosted, Surveys};
use crate::diagnostic::Diagnostic;
use crate::gap::Reach;
use crate::loader::Contents;
use crate::object::{Object, Origin};
use crate::release::{self, Release};
use crate::render::helm::standalone;
use crate::render::{Chart, Context, Fingerprint, Handed, Job, Kustomization};

type Rendered = Result<Contents, Vec<Diagnostic>>;

/// What one load has rendered.
#[derive(Default)]
pub(crate) struct Memory {
    renders: HashMap<Origin, (Fingerprint, Contents)>,
    surveys: Surveys,
}

pub(crate) struct Runner<'a> {
    pub context: &'a Context<'a>,
    /// Absent if there is no host.
    pub charts: Option<Charts<'a>>,
    pub before: Memory,
    pub after: Memory,
}

/// One chart of a kustomization.
struct Member<'a> {
    file: &'a str,
    chart: &'a Chart,
    hosted: Hosted<'a>,
    /// Its standalone render, if it is no release.
    standalone: Contents,
}

impl<'a> Runner<'a> {
    pub fn run(&mut self, job: &'a Job) -> Rendered {
        let context = self.context;
        match job {
            Job::Helm(chart) => match self.host(chart)? {
                Hosted::Release(revised) => {
                    Ok(Contents { gaps: revised.gaps, ..release::contents(revised.release, &revised.subject, None)? })
                }
                Hosted::Standalone { is_foreign, warning } => {
                    Ok(adjusted(self.standalone(chart)?, is_foreign, warning))
                }
            },
            Job::Kustomize(kustomization) => self.kustomization(kustomization, &job.origin()),
            Job::Flux(generation) => {
                let fingerprint = context.repo.root().id.map(|id| Fingerprint::of(&id));
                self.reuse(job.origin(), fingerprint, || generation.run(context))
            }
        }
    }

    fn host(&mut self, chart: &'a Chart) -> Result<Hosted<'a>, Vec<Diagnostic>> {
        match &self.charts {
            Some(charts) => charts.load(chart, &mut self.before.surveys, &mut self.after.surveys),
            None => Ok(Hosted::Standalone { is_foreign: false, warning: None }),
        }
    }

    fn standalone(&mut self, chart: &Chart) -> Rendered {
        let context = self.context;
        self.reuse(chart.origin(), chart.fingerprint(context), || chart.render_standalone(context))
    }

    fn reuse(
        &mut self,
        origin: Origin,
        fingerprint: Option<Fingerprint>,
        render: impl FnOnce() -> Rendered,
    ) -> Rendered {
        let loaded = match self.before.renders.remove(&origin) {
            Some((known, loaded)) if Some(known) == fingerprint => loaded,
            _ => {
                let mut loaded = render()?;
                loaded.objects.iter_mut().for_each(|object| object.provenance_mut().origin = origin.clone());
                loaded
            }
        };
        self.after.renders.extend(fingerprint.map(|fingerprint| (origin, (fingerprint, loaded.clone()))));
        Ok(loaded)
    }

    /// Renders the charts, builds the kustomization around their objects, and then puts each chart's hooks in order.
    fn kustomization(&mut self, kustomization: &'a Kustomization, origin: &Origin) -> Rendered {
        let mut members = self.members(kustomization)?;
        let (mut loaded, patched) = loop {
            // A patch that fits today's Jobs may fail on one of an old revision, which is then pruned.
            let has_old_runs = |member: &Member<'_>| member.handed(true).objects != member.handed(false).objects;
            let mut loaded = match self.build(kustomization, origin, &members, true) {
                Err(_) if members.iter().any(has_old_runs) => self.build(kustomization, origin, &members, false),
                built => built,
            }?;
            let mut patched = HashMap::<_, Vec<_>>::new();
            for object in loaded.objects.extract_if(.., |object| object.from_chart()) {
                patched.entry(object.release_origin().clone()).or_default().push(object);
            }
            // A new revision accepts any patches, so each chart goes round again once at most.
            let mut is_settled = true;
            for member in &mut members {
                let objects = patched.get(&member.chart.origin()).map_or(&[][..], Vec::as_slice);
                if let Hosted::Release(revised) = &mut member.hosted
                    && !Release::accept(&mut revised.release, objects)
                {
                    revised.renew()?;
                    is_settled = false;
                }
            }
            if is_settled {
                break (loaded, patched);
            }
        };
        let mut patched = patched;
        for member in members {
            let objects = patched.remove(&member.chart.origin()).unwrap_or_default();
            let Contents { objects, skipped, warnings, gaps, releases, .. } = member.finish(objects)?;
            loaded.objects.extend(objects);
            loaded.skipped.extend(skipped);
            loaded.warnings.extend(warnings);
            loaded.gaps.extend(gaps.into_iter().map(|gap| gap.reaching(Reach::Render(origin.clone()))));
            loaded.releases.extend(releases);
        }
        Ok(loaded)
    }

    /// All charts are rendered even if one fails, so that the next load can reuse them.
    fn members(&mut self, kustomization: &'a Kustomization) -> Result<Vec<Member<'a>>, Vec<Diagnostic>> {
        let (mut members, mut errors) = (Vec::new(), Vec::new());
        for (file, chart) in &kustomization.charts {
            let member = self.host(chart).and_then(|hosted| {
                let is_release = matches!(hosted, Hosted::Release(_));
                let standalone = if is_release { Contents::default() } else { self.standalone(chart)? };
                Ok(Member { file, chart, hosted, standalone })
            });
            member.map_or_else(|found| errors.extend(found), |member| members.push(member));
        }
        if errors.is_empty() { Ok(members) } else { Err(errors) }
    }

    fn build(&mut self, job: &Kustomization, origin: &Origin, members: &[Member<'_>], with_old_runs: bool) -> Rendered {
        let (context, mut handed) = (self.context, Vec::from_iter(members.iter().map(|it| it.handed(with_old_runs))));
        let passed = handed.iter_mut().flat_map(|it| it.objects.extract_if(.., |object| job.passes_by(object)));
        let passed = Vec::from_iter(passed);
        let mut built =
            self.reuse(origin.clone(), job.fingerprint(context, &handed), || job.build(context, &handed))?;
        built.objects.extend(passed);
        Ok(built)
    }
}

impl<'a> Member<'a> {
    fn handed(&self, with_old_runs: bool) -> Handed<'a> {
        let (mut objects, is_folded) = match &self.hosted {
            Hosted::Release(revised) => (revised.release.to_patch(revised.subject.namespace(), with_old_runs), true),
            Hosted::Standalone { .. } => (self.standalone.objects.clone(), false),
        };
        // The chart may have moved since they were rendered.
        let (origin, source) = (self.chart.origin(), self.chart.is_packed().then(|| self.chart.source()));
        for provenance in objects.iter_mut().map(Object::provenance_mut) {
            provenance.origin = origin.clone();
            source.iter().for_each(|source| provenance.source = source.clone());
        }
        Handed { file: self.file, objects, is_folded }
    }

    fn finish(self, objects: Vec<Object>) -> Rendered {
        Ok(match self.hosted {
            Hosted::Release(revised) => {
                Contents { gaps: revised.gaps, ..release::contents(revised.release, &revised.subject, Some(objects))? }
            }
            Hosted::Standalone { is_foreign, warning } => {
                adjusted(standalone::into_waves(Contents { objects, ..self.standalone })?, is_foreign, warning)
            }
        })
    }
}

fn adjusted(mut loaded: Contents, is_foreign: bool, warning: Option<Diagnostic>) -> Contents {
    if is_foreign {
        charts::idle_hooks(&mut loaded.objects);
    }
    loaded.warnings.extend(warning);
    loaded
}
