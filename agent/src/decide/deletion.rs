//! What becomes of a member that left git. Each guard is one rule, and the first that objects decides.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Plan, Situation, gaps};
use crate::desired::Leavers;
use crate::model::evidence::Evidence;
use crate::model::key::{ACCOUNT, CONFIG_MAP, DEFINITION, Key, NAMESPACE, SECRET};
use crate::model::live::Live;
use crate::model::marks;
use crate::model::problem::{Problem, Reason};
use crate::model::state::{AppEntry, AppLedger, AppStanding, HoldReason, Ledger, Token};
use crate::source::Handovers;

/// How long a deletion may wait on a finalizer before that counts as a problem.
const PATIENCE: SignedDuration = SignedDuration::from_secs(30);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ruling {
    Delete,
    /// It stays, and is no longer croft's.
    Release,
    /// It stays a member, with this note.
    Keep(Problem),
    /// It should be gone by now.
    Stuck(Problem),
    /// It is looked at again after a while.
    Postpone(Problem),
    /// It waits for something that is reported by itself, such as a wave or a hold.
    Wait,
    /// It goes if no workload uses it, and nobody has looked yet.
    AskForUsers,
    /// It goes if that takes nothing with it that must stay, and nobody has looked yet.
    AskForDependents,
}

/// What uses each ConfigMap, Secret and ServiceAccount that was asked about, in words; `None` if nothing does.
pub type Users = HashMap<Key, Evidence<Option<String>>>;

/// What must stay, and the cluster would delete along with each object that was asked about; `None` if nothing.
pub type Dependents = HashMap<Key, Evidence<Option<Dependent>>>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Dependent {
    /// Data, or an object that git still has, in words.
    Lasting(String),
    InUse {
        used: Key,
        user: String,
    },
    /// There may be data that croft has no right to see. This names the right.
    Unseen(String),
}

/// What is known once the applies are over.
#[derive(Clone, Copy)]
pub struct Grounds<'a> {
    pub situation: &'a Situation<'a>,
    pub ledger: &'a Ledger,
    /// Whether every wave of its app was reached.
    pub is_through: bool,
    pub handovers: &'a Evidence<Handovers>,
    pub users: &'a Users,
    pub dependents: &'a Dependents,
    /// See [`awaits_its_account`].
    pub awaits_account: Option<&'a Key>,
}

/// What an object's own marks and kind say. They are known before the applies, and so tell what a hold must cover.
const PROTECTIONS: [fn(&Live, &Situation) -> Option<Ruling>; 11] = [
    its_app_stands_still,
    already_being_deleted,
    paused,
    marked_to_stay,
    taken_by_another_tool,
    child_of_a_controller,
    the_agent_needs_it,
    holds_data,
    contains_what_git_names,
    pruning_is_off,
    its_app_does_not_prune,
];

/// What must be so, and known to be so, before anything is deleted.
const CONDITIONS: [fn(&Live, &Grounds) -> Option<Ruling>; 9] = [
    rollout_is_unfinished,
    moved_to_another_instance,
    lost_with_its_file,
    held,
    collection_is_unknown,
    its_removed_app_leaves_it,
    may_grant_a_needed_right,
    in_use,
    takes_others_with_it,
];

/// The one place where a member is found fit to be deleted.
pub fn deletion(live: &Live, grounds: &Grounds) -> Ruling {
    match protection(live, grounds.situation) {
        None => CONDITIONS.iter().find_map(|guard| guard(live, grounds)).unwrap_or(Ruling::Delete),
        Some(Ruling::Release) if !grounds.is_through => Ruling::Wait,
        // To hand it over loses none of its data.
        Some(_) if is_kept_for_its_data(live, grounds.situation) && grounds.is_through && has_moved(live, grounds) => {
            release(live)
        }
        Some(ruling) => ruling,
    }
}

pub(super) fn protection(live: &Live, situation: &Situation) -> Option<Ruling> {
    // Nothing protects an object from being released. That still waits for what a deletion would wait for.
    if is_to_be_released(live, situation) {
        return already_being_deleted(live, situation).or_else(|| paused(live, situation));
    }
    PROTECTIONS.iter().find_map(|guard| guard(live, situation))
}

/// When what protects `live` changes with no more than time.
pub(super) fn protection_ends(live: &Live, now: Timestamp) -> Option<Timestamp> {
    patience_ends(live).filter(|end| now < *end).or_else(|| live.pause_at(now)?.end())
}

/// Whether it matters what the commit has under the paths of other instances.
pub fn needs_handovers(plan: &Plan, situation: &Situation) -> bool {
    !plan.prunable.is_empty() || plan.orphans.iter().any(|live| is_kept_for_its_data(live, situation))
}

pub(super) fn is_to_be_released(live: &Live, situation: &Situation) -> bool {
    *situation.desired.apps.leavers(live) == Leavers::Released
}

fn its_app_stands_still(live: &Live, situation: &Situation) -> Option<Ruling> {
    (*situation.desired.apps.leavers(live) == Leavers::Wait).then_some(Ruling::Wait)
}

fn its_app_does_not_prune(live: &Live, situation: &Situation) -> Option<Ruling> {
    let Leavers::Kept(app) = situation.desired.apps.leavers(live) else { return None };
    // A hook that git still has goes by its delete policy, which is no pruning.
    (!situation.desired.mentioned.contains(&live.key))
        .then(|| keep(live, &format!("{app} does not prune. {}", how_to_keep())))
}

fn its_removed_app_leaves_it(live: &Live, grounds: &Grounds) -> Option<Ruling> {
    is_to_be_released(live, grounds.situation).then(|| release(live))
}

fn already_being_deleted(live: &Live, situation: &Situation) -> Option<Ruling> {
    live.facts.terminating_since?;
    let is_overdue = patience_ends(live).is_none_or(|end| end <= situation.now);
    Some(if is_overdue { Ruling::Stuck } else { Ruling::Keep }(terminating(live)))
}

fn paused(live: &Live, situation: &Situation) -> Option<Ruling> {
    let message = format!("was removed from git, but is paused until {}", live.pause_at(situation.now)?);
    Some(Ruling::Keep(Problem::new(Reason::Paused, message).about(&live.key)))
}

fn marked_to_stay(live: &Live, situation: &Situation) -> Option<Ruling> {
    let was_marked_in_git = situation.observed.marked_in_git.contains(&Token::of(&live.key));
    (live.facts.prune == Some(false) || was_marked_in_git).then(|| release(live))
}

fn taken_by_another_tool(live: &Live, _: &Situation) -> Option<Ruling> {
    live.facts.owner.is_some().then(|| release(live))
}

fn child_of_a_controller(live: &Live, _: &Situation) -> Option<Ruling> {
    // Flux spared all that has an owner.
    (live.facts.controller.is_some() || (!live.facts.owners.is_empty() && !live.is_member())).then(|| release(live))
}

fn the_agent_needs_it(live: &Live, situation: &Situation) -> Option<Ruling> {
    is_own(live, situation).then(|| keep(live, &format!("croft itself runs on it. {}", how_to_keep())))
}

fn holds_data(live: &Live, _: &Situation) -> Option<Ruling> {
    let why = || format!("it holds data. {}; to delete it with all of its data, set that to \"true\"", how_to_keep());
    (live.key.holds_data() && live.facts.prune != Some(true)).then(|| keep(live, &why()))
}

fn contains_what_git_names(live: &Live, situation: &Situation) -> Option<Ruling> {
    let (container, desired) = (&live.key, situation.desired);
    if (container.is(NAMESPACE) || container.is(DEFINITION)) && desired.apps.has_unknown() {
        return Some(keep(live, "deleting it might delete objects of an app that is unknown"));
    }
    let inside = if container.is(NAMESPACE) {
        desired.mentioned.iter().filter(|key| key.namespace() == Some(&container.name)).min()?
    } else if container.is(DEFINITION) {
        let name = container.name.split_once('.')?;
        &desired
            .objects
            .iter()
            .chain(&desired.withheld)
            .find(|placed| (&*placed.resource.plural, &*placed.key.collection.group) == name)?
            .key
    } else {
        return None;
    };
    Some(keep(live, &format!("deleting it would delete {inside}, which git still has")))
}

fn pruning_is_off(live: &Live, situation: &Situation) -> Option<Ruling> {
    let sync = &situation.settings.sync;
    let why =
        if sync.prune_dry { "it would be deleted, were syncGarbageCollection.dry off" } else { "sync.prune is off" };
    (!sync.prune).then(|| keep(live, why))
}

fn rollout_is_unfinished(_: &Live, grounds: &Grounds) -> Option<Ruling> {
    (!grounds.is_through).then_some(Ruling::Wait)
}

fn lost_with_its_file(live: &Live, Grounds { ledger, situation, .. }: &Grounds) -> Option<Ruling> {
    let token = Token::of(&live.key);
    if !gaps::is_lost(ledger, token) {
        return (!gaps::is_traced(ledger, situation) && !ledger.cleared.contains(&token)).then_some(Ruling::Wait);
    }
    // Whoever approves a hold of another kind should know of the file too.
    let is_named =
        ledger.holds.iter().any(|hold| matches!(hold.reason, HoldReason::Gap { .. }) && hold.objects.contains(&token));
    Some(if is_named { Ruling::Wait } else { keep(live, &gaps::cause(&ledger.gaps, &[&live.key], situation.snapshot)) })
}

fn held(live: &Live, grounds: &Grounds) -> Option<Ruling> {
    grounds.ledger.stops(Token::of(&live.key)).then_some(Ruling::Wait)
}

fn moved_to_another_instance(live: &Live, grounds: &Grounds) -> Option<Ruling> {
    match grounds.handovers {
        Evidence::Known(_) => has_moved(live, grounds).then(|| release(live)),
        Evidence::Unknown(_) => Some(Ruling::Wait),
    }
}

fn collection_is_unknown(live: &Live, grounds: &Grounds) -> Option<Ruling> {
    let observed = grounds.situation.observed;
    (!observed.objects.is_listed(&live.key.collection) || observed.unconfirmed.contains(&live.key))
        .then_some(Ruling::Wait)
}

/// One of `prunable` that is yet to be deleted, or released, by the account of an app that is gone.
pub fn awaits_its_account<'a>(
    mut prunable: impl Iterator<Item = &'a Arc<Live>>,
    situation: &Situation,
    apps: &AppLedger,
) -> Option<&'a Key> {
    let needs_rights = |entry: &AppEntry| entry.account.is_some() && entry.standing == AppStanding::Removed;
    let is_left = |key| situation.observed.objects.labelled(key).is_some_and(|it| it.facts.terminating_since.is_none());
    let awaits = |live: &&'a Arc<Live>| {
        live.facts.app.as_ref().and_then(|app| apps.get(app)).is_some_and(needs_rights)
            && !live.key.grants_rights()
            && is_left(&live.key)
    };
    prunable.find(awaits).map(|live| &live.key)
}

fn may_grant_a_needed_right(live: &Live, grounds: &Grounds) -> Option<Ruling> {
    let other = grounds.awaits_account.filter(|_| live.key.grants_rights())?;
    let message =
        format!("was removed from git, and is deleted after {other}, whose app's account may need it to delete that");
    Some(Ruling::Postpone(Problem::new(Reason::InUse, message).about(&live.key)))
}

fn in_use(live: &Live, grounds: &Grounds) -> Option<Ruling> {
    if !(live.key.is(CONFIG_MAP) || live.key.is(SECRET) || live.key.is(ACCOUNT)) {
        return None;
    }
    let Some(users) = grounds.users.get(&live.key) else { return Some(Ruling::AskForUsers) };
    let postpone = |problem: Problem| Ruling::Postpone(problem.about(&live.key));
    match users {
        Evidence::Known(user) => Some(postpone(Problem::new(
            Reason::InUse,
            format!("was removed from git, and is deleted once nothing needs it: {}", user.as_ref()?),
        ))),
        unknown => Some(unknown.failure().cloned().map_or(Ruling::Wait, postpone)),
    }
}

fn takes_others_with_it(live: &Live, grounds: &Grounds) -> Option<Ruling> {
    if live.facts.prune == Some(true) {
        return None;
    }
    let Some(dependents) = grounds.dependents.get(&live.key) else { return Some(Ruling::AskForDependents) };
    match dependents {
        Evidence::Known(dependent) => Some(match dependent.as_ref()? {
            Dependent::Lasting(what) => keep(
                live,
                &format!("deleting it would delete {what}. {}; to delete both, set that to \"true\"", how_to_keep()),
            ),
            Dependent::InUse { used, user } => {
                let message = format!(
                    "was removed from git, and is deleted once nothing needs what it owns: {user} still uses {used}"
                );
                Ruling::Postpone(Problem::new(Reason::InUse, message).about(&live.key))
            }
            Dependent::Unseen(denial) => {
                let remedy = format!("{}; to delete it with all that it owns, set that to \"true\"", how_to_keep());
                keep(live, &format!("croft cannot tell whether it owns data, as {denial}. {remedy}"))
            }
        }),
        unknown => Some(unknown.failure().map_or(Ruling::Wait, |why| Ruling::Postpone(why.clone().about(&live.key)))),
    }
}

fn keep(live: &Live, why: &str) -> Ruling {
    Ruling::Keep(
        Problem::new(Reason::Kept, format!("was removed from git, but is not deleted: {why}")).about(&live.key),
    )
}

fn how_to_keep() -> String {
    format!("To keep it and end this note, annotate it in the cluster with {}: \"false\"", marks::PRUNE)
}

/// What only Flux v1 has marked has nothing of croft's to remove.
fn release(live: &Live) -> Ruling {
    if live.is_member() { Ruling::Release } else { Ruling::Wait }
}

fn has_moved(live: &Live, grounds: &Grounds) -> bool {
    grounds.handovers.known().is_some_and(|handovers| handovers.claimed.contains(&live.key))
}

fn is_kept_for_its_data(live: &Live, situation: &Situation) -> bool {
    let facts = &live.facts;
    live.key.holds_data()
        && *situation.desired.apps.leavers(live) != Leavers::Wait
        && facts.prune.is_none()
        && facts.terminating_since.is_none()
        && live.pause_at(situation.now).is_none()
}

pub(super) fn is_own(live: &Live, situation: &Situation) -> bool {
    live.facts.is_our_release || situation.observed.own.contains(&live.key)
}

fn patience_ends(live: &Live) -> Option<Timestamp> {
    live.facts.terminating_since?.checked_add(PATIENCE).ok()
}

/// The report on an orphan that is being deleted.
pub fn terminating(live: &Live) -> Problem {
    Problem::new(Reason::Terminating, format!("was removed from git and is being deleted{}", finalizers(live)))
        .about(&live.key)
}

pub(super) fn finalizers(live: &Live) -> String {
    match live.facts.finalizers.as_slice() {
        [] => String::new(),
        names => format!("; it waits on the finalizer {}. Check the controller behind that", names.join(", ")),
    }
}
