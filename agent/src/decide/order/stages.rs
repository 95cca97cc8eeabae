//! The stages of each lane, and what each of them needs.

use std::collections::HashMap;
use std::sync::Arc;

use croft_manifests::app::{App, AppName, Readiness};

use super::lanes::{Index, Lane, app_of};
use super::listed::{self, HealthCheck, Listed};
use crate::decide::waves::{Barrier, Hindrance};
use crate::decide::{Situation, Step};
use crate::desired::{Placed, Wave, wave_of_instruction};
use crate::model::problem::Class;
use crate::model::state::{AppStanding, Token};

#[derive(Debug)]
pub(super) struct Stage {
    pub lane: usize,
    pub task: Task,
    pub needs: Vec<usize>,
    /// Whether its lane is through once this is passed.
    pub is_goal: bool,
}

#[derive(Debug)]
pub(super) enum Task {
    /// It is passed as soon as its needs are.
    Nothing,
    /// What these charts look up may be there now. A later pass goes on, with a new render.
    Render(Vec<Token>),
    Write(Vec<Step>),
    /// Between two waves, or before pruning.
    Barrier(Barrier),
    /// Before the apps that wait for this one.
    Ready(Barrier),
    /// One of `healthChecks` that is an object of the commit, with its lane.
    Listed(Arc<Placed>, usize),
    Foreign(HealthCheck),
    /// No pass over this commit gets past it, and its app has a problem that says so.
    Refused(Hindrance),
    /// This app is needed, and stands still.
    Still(AppName, Hindrance),
}

impl Stage {
    pub fn new(lane: usize, task: Task, needs: Vec<usize>) -> Self {
        Self { lane, task, needs, is_goal: false }
    }
}

/// A lane's stages are its start, a write and a barrier for each wave, and its readiness.
struct Builder<'a> {
    situation: &'a Situation<'a>,
    lanes: &'a [Lane],
    index: Index<'a>,
    starts: Vec<usize>,
    stages: Vec<Stage>,
    /// For each app that stands still and has objects: whether any of them has ever been applied.
    was_applied: HashMap<&'a AppName, bool>,
}

pub(super) fn of<'a>(lanes: &'a [Lane], changes: Vec<Step>, situation: &'a Situation<'a>) -> Vec<Stage> {
    let (apps, mut was_applied) = (&situation.snapshot.apps, HashMap::new());
    for (app, placed) in situation.desired.withheld.iter().filter_map(|placed| Some((placed.object.app()?, placed))) {
        *was_applied.entry(app).or_default() |= situation.observed.objects.labelled(&placed.key).is_some();
    }
    let mut builder =
        Builder { situation, lanes, index: Index::new(apps), starts: Vec::new(), stages: Vec::new(), was_applied };
    (0..lanes.len()).for_each(|lane| builder.lay_out(lane));
    for step in changes {
        let write = builder.write(builder.index.of(step.placed.object.app()), step.wave());
        match &mut builder.stages[write].task {
            Task::Write(steps) => steps.push(step),
            task => *task = Task::Write(vec![step]),
        }
    }
    for lane in 0..lanes.len() {
        builder.link_children(lane);
        let Some(app) = app_of(lane, apps).filter(|app| !situation.desired.apps.stands_still(Some(&app.name))) else {
            continue;
        };
        builder.link_dependencies(lane, app);
    }
    listed::all(situation).into_iter().for_each(|(app, listed)| builder.link_listed(app, listed));
    builder.stages
}

impl Builder<'_> {
    fn write(&self, lane: usize, wave: Wave) -> usize {
        self.starts[lane] + 1 + 2 * self.lanes[lane].waves.range(..wave).count()
    }

    fn ready(&self, lane: usize) -> usize {
        self.starts[lane] + 1 + 2 * self.lanes[lane].waves.len()
    }

    fn add(&mut self, lane: usize, task: Task, needs: impl IntoIterator<Item = usize>) -> usize {
        self.stages.push(Stage::new(lane, task, needs.into_iter().collect()));
        self.stages.len() - 1
    }

    fn awaits_all(&self, lane: usize) -> bool {
        app_of(lane, &self.situation.snapshot.apps).is_some_and(|app| app.policy.readiness == Readiness::All)
    }

    fn lay_out(&mut self, at: usize) {
        let (lane, awaits_all) = (&self.lanes[at], self.awaits_all(at));
        let is_own = |wave: &&Wave| !matches!(wave, Wave::BeforeRelease(_) | Wave::AfterRelease(_));
        let has_own_waves = lane.waves.iter().filter(is_own).count() > 1;
        let last = lane.objects.last().map(|last| last.options.wave);
        let unneeded = last.filter(|last| lane.children.iter().all(|(_, wave)| wave <= last));
        let start = match &lane.early_charts[..] {
            _ if lane.is_barred => Task::Refused(Hindrance::of(Class::Failure, "another tool still has it")),
            [] => Task::Nothing,
            charts => Task::Render(charts.to_vec()),
        };
        let mut passed = self.add(at, start, None);
        self.starts.push(passed);
        let (mut waves, mut write) = (lane.waves.iter().copied().peekable(), passed);
        while let Some(wave) = waves.next() {
            // As under Helm, a chart's hooks wait for workloads only if the release does.
            let awaits_workloads = awaits_all || has_own_waves && !matches!(waves.peek(), Some(Wave::AfterRelease(_)));
            write = self.add(at, Task::Nothing, [passed]);
            passed = self.add(at, Task::Barrier(Barrier { wave, awaits_workloads, unneeded }), [write]);
        }
        let wave = lane.waves.last().copied().unwrap_or_default();
        self.add(at, Task::Ready(Barrier { wave, awaits_workloads: awaits_all, unneeded: None }), [write]);
        let goal = match lane.changes.values().max() {
            _ if lane.waves.len() > 1 && (lane.prunes || lane.ends_with_a_run) => passed,
            _ if lane.prunes => write,
            Some(wave) => self.write(at, *wave),
            None => return,
        };
        self.stages[goal].is_goal = true;
    }

    /// A child starts once its parent has written the wave of its instruction, and the parent's later waves wait for it.
    fn link_children(&mut self, at: usize) {
        let (lane, apps) = (&self.lanes[at], &self.situation.snapshot.apps);
        for &(child, wave) in &lane.children {
            let (Some(app), write) = (app_of(child, apps), self.write(at, wave)) else { continue };
            self.stages[self.starts[child]].needs.push(write);
            let awaits =
                |barrier: &usize| matches!(&self.stages[*barrier].task, Task::Barrier(it) if it.awaits_workloads);
            let barrier = (write + 1..self.ready(at) - 1).find(awaits);
            for stage in barrier.into_iter().chain(self.awaits_all(at).then(|| self.ready(at))) {
                self.require(stage, &app.name, None);
            }
        }
    }

    fn link_dependencies(&mut self, at: usize, app: &App) {
        app.policy.depends_on.iter().for_each(|dependency| self.require(self.starts[at], dependency, Some(app)));
        if wave_of_instruction(&app.instruction).is_err() {
            self.stages[self.starts[at]].task = Task::Refused(Hindrance::of(Class::Failure, "its wave cannot be read"));
        }
    }

    /// Makes `stage` wait until the app `name` is ready. `dependant` is the app whose `dependsOn` says so.
    fn require(&mut self, stage: usize, name: &AppName, dependant: Option<&App>) {
        let (lane, standing) = (self.index.get(name), self.situation.desired.apps.standing(name));
        let app = lane.and_then(|lane| app_of(lane, &self.situation.snapshot.apps));
        let still = |class, why| Task::Still(name.clone(), Hindrance::of(class, why));
        let task = match (standing, lane) {
            (AppStanding::Active, Some(lane)) => {
                let ready = self.ready(lane);
                return self.stages[stage].needs.push(ready);
            }
            (AppStanding::Unknown, _) => {
                let is_outage = app.and_then(|app| app.unknown.as_ref()).is_some_and(|unknown| unknown.is_outage);
                still(if is_outage { Class::Interruption } else { Class::Failure }, "it is unknown".to_owned())
            }
            (AppStanding::Active | AppStanding::Removed, _) if dependant.is_some() => {
                Task::Refused(Hindrance::of(Class::Failure, format!("it depends on {name}, which does not exist")))
            }
            (AppStanding::Active | AppStanding::Removed, _) => still(Class::Failure, "it does not exist".to_owned()),
            // Its tool goes by its last result. But Flux wants a dependency to have applied the source's newest revision.
            _ if self.was_applied.get(name) != Some(&false) && !app.zip(dependant).is_some_and(share_a_source) => {
                return;
            }
            _ => still(Class::Delay, format!("it is {}", standing.words())),
        };
        let closed = self.add(self.stages[stage].lane, task, None);
        self.stages[stage].needs.push(closed);
    }

    fn link_listed(&mut self, app: &App, listed: Listed) {
        let at = self.index.of(Some(&app.name));
        let ready = self.ready(at);
        let need = match listed {
            Listed::Applied(placed) => {
                let owner = self.index.of(placed.object.app());
                self.add(at, Task::Listed(Arc::clone(placed), owner), [self.write(owner, placed.options.wave)])
            }
            Listed::App(name) => return self.require(ready, &name, None),
            Listed::Foreign(check) => self.add(at, Task::Foreign(check), [ready - 2]),
        };
        self.stages[ready].needs.push(need);
    }
}

fn share_a_source((a, b): (&App, &App)) -> bool {
    let source = |app: &App| {
        let instruction = app.instruction.value();
        let field = |name| instruction["spec"]["sourceRef"][name].as_str();
        Some([field("kind")?, field("namespace").unwrap_or(app.name.namespace()), field("name")?].join("/"))
    };
    source(a).is_some_and(|own| source(b) == Some(own))
}
