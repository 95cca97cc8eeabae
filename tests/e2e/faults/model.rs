//! Random commits, hand edits, deletions and kills, checked against a model of what must exist and what must survive.
//!
//! `CROFT_MODEL_SEED` and `CROFT_MODEL_STEPS` choose another or a longer run.

use std::collections::BTreeMap;
use std::env;

use croft_tests::prelude::*;

/// With two names each there are ten objects, so that no deletion needs consent.
const KINDS: [&str; 5] = ["ConfigMap", "Secret", "Service", "ServiceAccount", "Deployment"];
const VERSION: &str = "/metadata/labels/version";
const NOTE: &str = "/metadata/annotations/note";

/// What is known to be true of an object since the last check, for as long as nobody may have deleted it.
struct Lasting {
    uid: String,
    note: Value,
}

struct World {
    t: Tenant,
    random: fastrand::Rng,
    agent: Option<Process>,
    head: String,
    git: BTreeMap<String, Value>,
    lasting: BTreeMap<String, Lasting>,
    /// Objects that a person copied from a member, with all its marks.
    copies: BTreeMap<String, String>,
}

fn manifest(kind: &str, name: &str, version: u32) -> Value {
    let object = match kind {
        "ConfigMap" => config_map(name, &version.to_string()),
        "Secret" => secret(name, &version.to_string()),
        "Service" => service(name),
        "ServiceAccount" => service_account(name),
        _ => deployment(name, &format!("app:{}", version % 3)),
    };
    object.with(VERSION, version.to_string())
}

impl World {
    fn step(&mut self) {
        let (kind, name) = (KINDS[self.random.usize(..KINDS.len())], ["a", "b"][self.random.usize(..2)]);
        let object = format!("{kind}/{name}");
        let by_hand = |patch: Value| self.t.patch(&object, "kubectl-edit", "merge-patch+json", &patch);
        match self.random.u8(..20) {
            0..5 => {
                let version = self.random.u32(..100);
                println!("commit {object} {version}");
                self.git.insert(object, manifest(kind, name, version));
                self.commit();
            }
            5..7 => {
                println!("remove {object}");
                self.git.remove(&object);
                self.lasting.remove(&object);
                self.commit();
            }
            7..9 => println!("edit {object}: {}", by_hand(json!({}).with(VERSION, "by-hand")).code),
            9..11 => {
                let note = self.random.u32(..).to_string();
                println!("annotate {object}: {}", by_hand(json!({}).with(NOTE, note.as_str())).code);
                self.lasting.entry(object).and_modify(|lasting| lasting.note = note.into());
            }
            11 => {
                println!("delete {object}: {}", self.t.api().delete(&self.t.path(&object)).code);
                self.lasting.remove(&object);
            }
            12 => self.copy(kind, &object),
            13..16 => self.kill(),
            16 => {
                println!("start the agent");
                self.agent.get_or_insert_with(|| self.t.croft.run());
            }
            _ => self.check(),
        }
    }

    fn commit(&mut self) {
        self.head = self.t.commit(&self.git.values().cloned().chain([canary()]).collect::<Vec<_>>());
    }

    fn copy(&mut self, kind: &str, object: &str) {
        let Some(mut original) = self.t.find(object) else { return };
        println!("copy {object}");
        let mut copy = manifest(kind, "copy", 0);
        for marks in ["labels", "annotations"] {
            copy["metadata"][marks] = original["metadata"][marks].take();
        }
        self.copies.entry(id(&copy)).or_insert_with(|| text(&self.t.create(&copy)["metadata"]["uid"]).to_owned());
    }

    fn kill(&mut self) {
        let (write, moment) = (self.random.usize(..4), [Moment::Before, Moment::After][self.random.usize(..2)]);
        if self.agent.take().is_some() {
            println!("kill the agent");
        } else {
            println!("kill a sync {moment:?} write {write}: {}", self.t.croft.sync_killed_at(write, moment));
        }
    }

    fn check(&mut self) {
        println!("check");
        let t = &self.t;
        let wanted: BTreeMap<_, _> =
            self.git.iter().map(|(name, o)| (name.clone(), o.pointer(VERSION).cloned())).collect();
        let found = || {
            let names = KINDS.iter().flat_map(|kind| ["a", "b"].map(|name| format!("{kind}/{name}")));
            names.filter_map(|name| Some((name.clone(), t.find(&name)?.pointer(VERSION).cloned()))).collect()
        };
        if self.agent.is_some() {
            t.wait_for_revision(&self.head);
            wait_until(&format!("the namespace is {wanted:?}"), || wanted == found());
        } else {
            t.croft.sync();
            assert_eq!(wanted, found());
        }
        for name in self.git.keys() {
            let (uid, note) = (t.uid(name), t.field(name, NOTE));
            if let Some(before) = self.lasting.get(name) {
                assert_eq!((&uid, &note), (&before.uid, &before.note), "{name}");
            }
            self.lasting.insert(name.clone(), Lasting { uid, note });
        }
        for (name, uid) in &self.copies {
            assert_eq!(&t.uid(name), uid, "{name}");
        }
    }
}

#[test]
fn random_history_ends_as_the_model_says() {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut world = World {
        t: Tenant::new(),
        random: fastrand::Rng::with_seed(setting("CROFT_MODEL_SEED", 1)),
        agent: None,
        head: String::new(),
        git: BTreeMap::new(),
        lasting: BTreeMap::new(),
        copies: BTreeMap::new(),
    };
    world.commit();
    for step in 0..setting("CROFT_MODEL_STEPS", 150) {
        print!("{step}: ");
        world.step();
    }
    world.check();
}
