//! Seeded trees of apps with waves, dependencies and failures. The rules are stated here anew, from the manual.

use croft_manifests::app::Readiness;
use fastrand::Rng;

use super::world::{Spec, World, app};
use crate::decide::Through;
use crate::decide::tests::manifest::{DEPLOYMENT, Manifest, config, workload};
use crate::observe::health::Health;

/// The first is the root.
struct Node {
    parent: usize,
    wave: i64,
    depends_on: Vec<usize>,
    waits: bool,
    objects: Vec<Manifest>,
}

fn nodes(rng: &mut Rng) -> Vec<Node> {
    let wave = |rng: &mut Rng| if rng.u8(..3) == 0 { rng.i64(-1..=1) } else { 0 };
    let count = rng.usize(3..8);
    let node = |at: usize| {
        let object = |number| if rng.bool() { workload } else { config }(&format!("o{at}-{number}")).in_wave(wave(rng));
        let objects = (0..at % 4).map(object).collect();
        let depends_on = (1..at).filter(|_| rng.u8(..5) == 0).collect();
        let parent = if rng.bool() { 0 } else { rng.usize(..at.max(1)) };
        Node { parent, wave: wave(rng), depends_on, waits: at > 0 && rng.bool(), objects }
    };
    let mut nodes: Vec<_> = (0..count).map(node).collect();
    nodes[0].objects = vec![workload("root").in_wave(wave(rng))];
    nodes
}

fn specs(nodes: &[Node]) -> Vec<Spec> {
    let spec = |(at, node): (usize, &Node)| {
        let spec = app(&at.to_string(), &node.objects).in_wave(&node.wave.to_string());
        let spec = node.depends_on.iter().fold(spec, |spec, dependency| spec.after(&dependency.to_string()));
        let spec = if node.parent > 0 { spec.under(&node.parent.to_string()) } else { spec };
        spec.with(|policy| policy.readiness = if node.waits { Readiness::All } else { Readiness::Applied })
    };
    nodes.iter().enumerate().skip(1).map(spec).collect()
}

/// What is so in the world. A `path` ends a circle, in which nothing is ever free.
struct Truth<'a>(&'a World, &'a [Node]);

impl Truth<'_> {
    fn is_applied(&self, object: &Manifest) -> bool {
        self.0.scene.observed.objects.labelled(&object.key).is_some()
    }

    fn is_healthy(&self, object: &Manifest) -> bool {
        let health = self.0.scene.observed.health.health(&object.key);
        self.is_applied(object) && (!object.key.is(DEPLOYMENT) || health == Some(Health::Healthy))
    }

    fn children(&self, at: usize) -> impl Iterator<Item = usize> {
        (1..self.1.len()).filter(move |child| self.1[*child].parent == at)
    }

    fn is_open(&self, at: usize, wave: i64, path: &[(usize, i64)]) -> bool {
        let (node, longer) = (&self.1[at], &[path, &[(at, wave)]].concat());
        !path.contains(&(at, wave))
            && node.objects.iter().all(|object| object.wave() >= wave || self.is_healthy(object))
            && (at == 0 || self.is_open(node.parent, node.wave, longer))
            && node.depends_on.iter().all(|dependency| self.is_ready(*dependency, longer))
            && self.children(at).all(|child| self.1[child].wave >= wave || self.is_ready(child, longer))
    }

    fn is_ready(&self, at: usize, path: &[(usize, i64)]) -> bool {
        let node = &self.1[at];
        let waves = node.objects.iter().map(Manifest::wave).chain(self.children(at).map(|child| self.1[child].wave));
        node.objects.iter().all(|object| if node.waits { self.is_healthy(object) } else { self.is_applied(object) })
            && self.is_open(at, waves.max().unwrap_or(0), path)
            && (!node.waits || self.children(at).all(|child| self.is_ready(child, path)))
    }
}

#[test]
fn no_wave_or_dependant_opens_early_and_none_that_is_free_waits() {
    let (mut waits, mut circles, mut finished) = (0, 0, 0);
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let nodes = &nodes(rng);
        let all =
            || nodes.iter().enumerate().flat_map(|(at, node)| node.objects.iter().map(move |object| (at, object)));
        let mut world = World::new(&nodes[0].objects, &specs(nodes));
        for turn in 0..30 {
            let is_rough = turn < 4;
            world.denied =
                all().filter(|_| is_rough && rng.u8(..6) == 0).map(|(_, it)| it.key.name.to_string()).collect();
            let outcome = world.pass_watched(|world, placed| {
                let (at, object) = all().find(|(_, object)| object.key == placed.key).unwrap();
                assert!(Truth(world, nodes).is_open(at, object.wave(), &[]), "seed {seed}: {} is early", placed.key);
            });
            let (truth, written) = (Truth(&world, nodes), outcome.rounds.concat());
            let untried = all().filter(|(_, it)| !truth.is_applied(it) && !written.contains(&it.key.name.to_string()));
            for (at, object) in untried {
                assert!(!truth.is_open(at, object.wave(), &[]), "seed {seed}: {} waits for nothing", object.key);
                assert!(outcome.through != Through::All && !outcome.said.is_empty(), "seed {seed}: {outcome:?}");
                waits += 1;
            }
            if !is_rough && turn > 4 && written.is_empty() {
                let is_circle = outcome.says().iter().any(|line| line.contains("wait for each other"));
                assert_eq!(outcome.through == Through::All, !is_circle, "seed {seed}: {outcome:?}");
                *if is_circle { &mut circles } else { &mut finished } += 1;
                break;
            }
            for (_, object) in all().filter(|(_, object)| object.key.is(DEPLOYMENT)) {
                if !is_rough || rng.bool() {
                    world.end(&object.key.name, !is_rough || rng.u8(..4) > 0);
                }
            }
        }
    }
    assert!(
        waits > 1000 && circles > 10 && circles + finished == 300 && finished > 150,
        "{waits} {circles} {finished}"
    );
}
