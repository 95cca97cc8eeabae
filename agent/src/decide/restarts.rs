//! Restarting a workload in the same commit as a ConfigMap or a Secret that it uses, or noting that this was not done.
//!
//! The state remembers what each workload's pods have started with. So to switch this on or off writes to no workload.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Cause, Plan, Situation};
use crate::desired::{Placed, UsedConfig, configs_of, rolls_pods};
use crate::model::key::{CONFIG_MAP, Key, SECRET};
use crate::model::live::Live;
use crate::model::problem::{Problem, Reason};
use crate::model::state::limits::STALE_CONFIGS;
use crate::model::state::{StaleConfig, State, Token, TokenMap};
use crate::observe::Found;

/// Why and how a step replaces its workload's pods.
#[derive(Debug, Clone)]
pub struct Restart {
    /// For the pods' template. It is made of nothing that the configs hold.
    pub mark: Token,
    pub configs: Vec<Arc<Placed>>,
    /// Whether git leaves the workload itself as it is. The step then waits for the configs.
    pub is_all: bool,
}

fn pair(workload: &Key, used: &UsedConfig) -> Token {
    Token::of_parts([workload.identity(), used.config.key.identity()])
}

/// Whether git has another manifest for `config` than it has now, and nothing keeps that from being applied.
fn is_changing(config: &Placed, situation: &Situation, state: &State) -> bool {
    match situation.observed.objects.find(&config.key) {
        Found::Present(live) => {
            let is_left_alone = live.pause_at(situation.now).is_some() || config.options.create_only.is_some();
            // After a lost state, every digest of a Secret differs.
            live.is_member() && !config.is_on(live) && !is_left_alone && !state.recovering
        }
        Found::Absent => situation.observed.objects.vanished(&config.key) != Some(config.digest),
        Found::Unknown => false,
    }
}

/// What `workload` needs besides `cause`, if that is any. It must be one that may be written to.
pub(super) fn needed(
    workload: &Placed,
    cause: Option<&Cause>,
    situation: &Situation,
    state: &State,
) -> Option<Restart> {
    let is_all = cause.is_none_or(Cause::is_repair);
    let is_due = |used: &&UsedConfig| {
        let (config, is_changing) = (&used.config, is_changing(&used.config, situation, state));
        let is_other = match state.config.started_with.get(pair(&workload.key, used)) {
            Some(data) => data != used.data && (is_changing || situation.observed.objects.is_current(config)),
            None => is_changing,
        };
        // A change of the workload keeps its own wave. What comes later restarts it then.
        is_other && (is_all || !is_changing || config.options.wave <= workload.options.wave)
    };
    let used = situation.desired.used_configs.get(&workload.key)?;
    let configs: Vec<_> = used.iter().filter(is_due).map(|used| used.config.clone()).collect();
    // It is the same until the state has taken note of it, so a crash in between costs no second restart.
    let mark = Token::of_parts([&state.digest_key, situation.snapshot.id(), &state.config.restarts.to_string()]);
    (!configs.is_empty()).then_some(Restart { mark, configs, is_all })
}

/// Before the first write: once a config is applied, nothing else shows that pods have started with another.
pub(super) fn note_changing(state: &mut State, situation: &Situation) {
    for (workload, used) in &situation.desired.used_configs {
        for used in used.iter().filter(|_| situation.observed.objects.labelled(workload).is_some()) {
            let pair = pair(workload, used);
            if state.config.started_with.get(pair).is_none() && is_changing(&used.config, situation, state) {
                state.config.started_with.set(pair, Some(Token::default()));
            }
        }
    }
}

/// After the last write: takes note of what the pods have now. `written` are the objects that were applied.
pub fn record_configs(state: &mut State, plan: &Plan, situation: &Situation, written: &HashSet<&Key>) {
    let done: HashMap<_, _> =
        plan.steps().filter(|step| written.contains(&step.placed.key)).map(|step| (&step.placed.key, step)).collect();
    let mut started_with = TokenMap::default();
    for (workload, used) in &situation.desired.used_configs {
        for used in used {
            let has_started = done.get(workload).is_some_and(|step| {
                let mut restarted_for = step.restart.iter().flat_map(|restart| &restart.configs);
                step.live.is_none() || restarted_for.any(|config| config.key == used.config.key)
            });
            let (pair, is_applied) = (pair(workload, used), situation.observed.objects.is_current(&used.config));
            let known = state.config.started_with.get(pair);
            started_with
                .set(pair, if is_applied && (has_started || known.is_none()) { Some(used.data) } else { known });
        }
    }
    state.config.started_with = started_with;
    state.config.restarts += u64::from(done.values().any(|step| step.restart.is_some()));
    let changed = done.values().filter(|step| step.cause == Cause::Commit);
    let configs = changed.filter(|step| step.placed.key.is(CONFIG_MAP) || step.placed.key.is(SECRET));
    let configs = configs.filter_map(|step| Some((&step.placed.key, &**step.live.as_ref()?))).collect();
    record_stale(state, plan, situation, &configs);
}

/// `changed` are the configs that a commit has just changed, as they were before.
fn record_stale(state: &mut State, plan: &Plan, situation: &Situation, changed: &HashMap<&Key, &Live>) {
    if changed.is_empty() {
        return;
    }
    let rolled: HashSet<_> = plan.changes().map(|step| &step.placed.key).collect();
    // To parse every workload would make each commit cost what the whole repository does.
    let may_use =
        |placed: &Placed| changed.len() > 20 || changed.keys().any(|key| placed.object.json().contains(&*key.name));
    let is_left = |placed: &&Arc<Placed>| {
        rolls_pods(&placed.key) && placed.options.restart.is_none() && !rolled.contains(&placed.key) && may_use(placed)
    };
    for workload in situation.desired.objects.iter().filter(is_left) {
        let stale = &mut state.config.stale;
        if stale.len() >= STALE_CONFIGS {
            return;
        }
        let Some(live) = situation.observed.objects.labelled(&workload.key) else { continue };
        if stale.iter().any(|known| known.workload == workload.token()) || workload.manifest()["spec"]["replicas"] == 0
        {
            continue;
        }
        stale.extend(configs_of(workload).iter().find_map(|config| {
            let manifest = Token::of_manifest(config, changed.get(config)?.facts.digest?);
            Some(StaleConfig {
                workload: workload.token(),
                generation: live.generation,
                config: Token::of(config),
                manifest,
            })
        }));
    }
}

/// A note for each workload that was left on an old config. It ends when the workload changes, or the config changes back.
pub fn stale_configs(state: &mut State, situation: &Situation) -> Vec<Problem> {
    let mut notes = Vec::new();
    if state.config.stale.is_empty() {
        return notes;
    }
    let may_count =
        |placed: &&Arc<Placed>| rolls_pods(&placed.key) || placed.key.is(CONFIG_MAP) || placed.key.is(SECRET);
    let objects: HashMap<_, _> =
        situation.desired.objects.iter().filter(may_count).map(|placed| (placed.token(), placed)).collect();
    state.config.stale.retain(|stale| {
        let (Some(workload), Some(config)) = (objects.get(&stale.workload), objects.get(&stale.config)) else {
            return false;
        };
        let store = &situation.observed.objects;
        let is_unchanged = store.labelled(&workload.key).is_some_and(|live| live.generation == stale.generation);
        let lasts = (is_unchanged || !store.is_listed(&workload.key.collection))
            && config.manifest_token() != stale.manifest
            && workload.options.restart != Some(false);
        notes.extend(lasts.then(|| workload.problem(Reason::StaleConfig, stale_message(&workload.key, &config.key))));
        lasts
    });
    notes
}

fn stale_message(workload: &Key, config: &Key) -> String {
    let (namespace, kind) = (workload.namespace().unwrap_or_default(), workload.collection.kind.to_lowercase());
    let restart = match kind.as_str() {
        "rollout" => "Restart them".to_owned(),
        _ => format!("Run `kubectl -n {namespace} rollout restart {kind}/{}`", workload.name),
    };
    format!(
        "{config} has changed and the pods were not restarted, so they may still run on its old values. \
         {restart}; with sync.restartOnChange, croft does that in the same commit"
    )
}
