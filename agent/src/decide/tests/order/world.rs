//! A commit with apps, and a cluster that takes each write. Workloads are healthy only when a test says so.

use std::collections::BTreeMap;
use std::sync::Arc;

use croft_config::Settings;
use croft_manifests::app::{App, AppName, AppPolicy};
use croft_manifests::{Object, Source};
use serde_json::json;
use tokio::time::Instant;

use crate::api::Resource;
use crate::decide::tests::manifest::{self, DEPLOYMENT, Manifest, Rendered};
use crate::decide::tests::scene::Scene;
use crate::decide::{self, Answers, Direction, Failure, Gate, Plan, Rollout, Situation, Through, Walk};
use crate::desired::{Placed, Resolver};
use crate::model::problem::{Problem, Reason};
use crate::observe::health::{Health, Reading};

pub fn name(app: &str) -> AppName {
    AppName::new("Kustomization", "flux", app)
}

#[derive(Clone)]
pub struct Spec {
    pub app: App,
    pub objects: Vec<Manifest>,
}

pub fn app(app: &str, objects: &[Manifest]) -> Spec {
    Spec { app: App::new(name(app), instruction(app, "0", app)), objects: objects.to_vec() }
}

fn instruction(app: &str, wave: &str, source: &str) -> Object {
    let metadata = json!({"name": app, "annotations": {"argocd.argoproj.io/sync-wave": wave}});
    let spec = json!({"sourceRef": {"kind": "GitRepository", "name": source}});
    let value = json!({"apiVersion": "x.io/v1", "kind": "Kustomization", "metadata": metadata, "spec": spec});
    Object::from_value(value, Source::file("apps.yaml")).unwrap()
}

impl Spec {
    pub fn with(mut self, edit: impl FnOnce(&mut AppPolicy)) -> Self {
        edit(&mut self.app.policy);
        self
    }

    pub fn after(self, dependency: &str) -> Self {
        self.with(|policy| policy.depends_on.push(name(dependency)))
    }

    pub fn under(mut self, parent: &str) -> Self {
        self.app.parent = Some(name(parent));
        self
    }

    pub fn in_wave(mut self, wave: &str) -> Self {
        self.app.instruction = instruction(self.app.name.name(), wave, self.app.name.name());
        self
    }

    pub fn with_source(mut self, source: &str) -> Self {
        self.app.instruction = instruction(self.app.name.name(), "0", source);
        self
    }
}

pub struct World {
    pub scene: Scene,
    /// The names of the objects whose writes fail.
    pub denied: Vec<String>,
    /// Of every object that croft does not apply.
    pub foreign: Health,
    failures: BTreeMap<crate::model::key::Key, Failure>,
    version: u64,
}

#[derive(Debug)]
pub struct Outcome {
    /// What was written together.
    pub rounds: Vec<Vec<String>>,
    pub through: Through,
    pub said: Vec<Problem>,
}

impl Outcome {
    /// As `a b | c`.
    pub fn written(&self) -> String {
        Vec::from_iter(self.rounds.iter().map(|round| round.join(" "))).join(" | ")
    }

    /// As `app: message`, without the app's kind and namespace.
    pub fn says(&self) -> Vec<String> {
        let line = |it: &Problem| format!("{}: {}", it.object_name().unwrap_or_default(), it.message);
        self.said.iter().map(|problem| line(problem).replace("Kustomization/flux/", "")).collect()
    }
}

impl World {
    pub fn new(root: &[Manifest], apps: &[Spec]) -> Self {
        let (scene, foreign) = (Scene::new(&[], Settings::default()), Health::Healthy);
        let mut world = Self { scene, denied: Vec::new(), foreign, failures: BTreeMap::new(), version: 0 };
        world.push(root, apps);
        world
    }

    pub fn push(&mut self, root: &[Manifest], apps: &[Spec]) {
        let setup = &self.scene.setup;
        let mut snapshot = Rendered::new("commit", root, setup).snapshot;
        for Spec { app, objects } in apps {
            let own = Rendered::new("", objects.iter().filter(|_| app.is_known()), setup).snapshot.objects;
            snapshot.objects.extend(own.into_iter().map(|object| object.in_app(Some(app.name.clone()))));
            snapshot.apps.push(Spec { app: app.clone(), objects: Vec::new() }.with(|policy| policy.prune = true).app);
        }
        let (settings, scope, instance) = (&setup.settings, &setup.scope, &setup.instance());
        let place = |_: &Object| Ok(Arc::new(Resource::built_in("v1", "things")));
        let desired =
            Resolver { settings, scope, instance, digest_key: "key" }.resolve(&snapshot.objects, &snapshot.apps, place);
        self.scene.commit = Rendered { snapshot, desired };
        let mut state = self.scene.state.clone();
        let courses = self.scene.decide(|it| decide::app_courses(it, &state, Some(&[]), Direction::Forward));
        self.scene.commit.desired = self.scene.commit.desired.with_courses(courses);
        self.scene.decide(|it| decide::record_apps(&mut state, it)).unwrap();
        self.scene.state = state;
        for placed in &self.scene.commit.desired.objects {
            if self.scene.observed.objects.labelled(&placed.key).is_none() {
                self.scene.observed.objects.record(&placed.key, None);
            }
        }
    }

    pub fn decide<T>(&self, decision: impl FnOnce(&Situation) -> T) -> T {
        self.scene.decide(|situation| decision(&Situation { failures: &self.failures, ..*situation }))
    }

    pub fn plan(&self) -> Plan {
        self.decide(|situation| Plan::new(situation, &self.scene.state, &Rollout::of(&self.scene.state)))
    }

    pub fn pass(&mut self) -> Outcome {
        self.pass_watched(|_, _| {})
    }

    /// `before_write` sees the world as it is when a round begins.
    pub fn pass_watched(&mut self, mut before_write: impl FnMut(&Self, &Placed)) -> Outcome {
        let (plan, mut rounds) = (self.plan(), Vec::new());
        let mut walk = Walk::new(&plan);
        while let Some(steps) = walk.next_round() {
            steps.iter().for_each(|step| before_write(self, &step.placed));
            steps.iter().for_each(|step| self.write(&step.placed));
            let mut names = Vec::from_iter(steps.iter().map(|step| step.placed.key.name.to_string()));
            names.sort();
            rounds.extend((!names.is_empty()).then_some(names));
            let answers: Answers =
                walk.health_checks().into_iter().map(|it| (it.clone(), Ok(self.foreign.clone()))).collect();
            self.decide(|situation| walk.check(situation, &self.scene.state, &answers));
        }
        let passage = walk.finish(&self.scene.commit.snapshot.apps);
        let gates = passage.gates.into_iter().map(|(Gate::Waiting(problem) | Gate::Shut(problem))| problem);
        Outcome { rounds, through: passage.through, said: plan.order.problems.iter().cloned().chain(gates).collect() }
    }

    fn write(&mut self, placed: &Placed) {
        if self.denied.iter().any(|denied| **denied == *placed.key.name) {
            let failure =
                Failure { problem: placed.problem(Reason::Invalid, "denied"), change: Some(placed.manifest_token()) };
            self.failures.insert(placed.key.clone(), failure);
            return;
        }
        self.failures.remove(&placed.key);
        self.store(placed, "ReplicaSetUpdated");
    }

    fn store(&mut self, placed: &Placed, reason: &str) {
        let (key, instance, observed) = (&placed.key, self.scene.setup.instance(), &mut self.scene.observed);
        let mut object = manifest::applied(placed, &instance);
        self.version += 1;
        (object["metadata"]["uid"], object["metadata"]["generation"]) = (json!(key.name), json!(1));
        object["metadata"]["resourceVersion"] = json!(self.version.to_string());
        let conditions = json!([{"type": "Progressing", "reason": reason}]);
        object["status"] =
            json!({"observedGeneration": 1, "updatedReplicas": 1, "availableReplicas": 1, "conditions": conditions});
        observed.objects.record(key, Some(manifest::live(key, &object["metadata"], &instance)));
        let reading = key.is(DEPLOYMENT).then(|| Reading::of(&key.collection, &mut object, &Default::default()));
        observed.health.take_reply(key, reading, true, Instant::now());
    }

    /// Ends the rollout of a workload, if that has been applied.
    pub fn end(&mut self, workload: &str, is_healthy: bool) {
        let placed = self.scene.commit.desired.objects.iter().find(|placed| *placed.key.name == *workload).cloned();
        if let Some(placed) = placed.filter(|placed| self.scene.observed.objects.is_current(placed)) {
            self.store(&placed, if is_healthy { "NewReplicaSetAvailable" } else { "ProgressDeadlineExceeded" });
        }
    }
}
