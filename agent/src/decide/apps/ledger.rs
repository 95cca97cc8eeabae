//! Keeping the state's list of apps.

use std::collections::{BTreeSet, HashSet};

use croft_manifests::app::{App, AppName, Removal};

use super::token;
use crate::decide::Situation;
use crate::desired::{AppCourse, Leavers, is_marked_to_stay};
use crate::model::problem::{Problem, Reason};
use crate::model::state::limits::{Room, VERSION_CHARS};
use crate::model::state::{AppEntry, AppLedger, AppStanding, State};
use crate::model::text::one_line;

/// Before the first write. An app that cannot be remembered must not be applied: nothing would say what its removal means.
pub fn record_apps(state: &mut State, situation: &Situation) -> Result<(), Problem> {
    let courses = &situation.desired.apps.0;
    if courses.is_empty() {
        return Ok(());
    }
    let before = state.apps.clone();
    for app in &situation.snapshot.apps {
        let entry = state.apps.0.entry(app.name.clone()).or_default();
        courses.get(&app.name).into_iter().for_each(|course| update(entry, app, course));
    }
    for (name, entry) in &mut state.apps.0 {
        let Some(course) = courses.get(name) else { continue };
        (entry.standing, entry.asks) = (course.standing, course.asks);
        if course.standing == AppStanding::Removed && !matches!(course.leavers, Leavers::Kept(_)) {
            entry.instruction = None;
        }
    }
    if state.apps != before && state.apps.bytes() > before.bytes() && Room::of(state).is_used_up() {
        state.apps = before;
        let message = "nothing is applied, as croft's state has no room to remember all the apps. \
                       Give some of them to a second instance of croft";
        return Err(Problem::new(Reason::BadState, message));
    }
    Ok(())
}

fn update(entry: &mut AppEntry, app: &App, course: &AppCourse) {
    if course.behind.is_some() {
        entry.parent = entry.parent.take().or_else(|| app.parent.clone());
        return;
    }
    (entry.parent, entry.instruction) = (app.parent.clone(), Some(token(app.instruction_digest)));
    // Flux leaves what a suspended app had, when that is removed.
    let cascades =
        app.policy.removal == Removal::Delete && !app.policy.is_suspended && !is_marked_to_stay(&app.instruction);
    // Of an unknown app, only a part of the policy may have been read. That can spare its objects, but not doom them.
    entry.cascades = cascades && (app.is_known() || entry.cascades);
    if !app.is_known() {
        return;
    }
    entry.shares = app.shares_objects;
    entry.account.clone_from(&app.policy.service_account);
    if course.standing == AppStanding::Active {
        entry.version = app.version.as_deref().map(|version| one_line(version, VERSION_CHARS));
        let earlier = entry.approved.iter().copied().rfind(|earlier| Some(*earlier) != course.render);
        entry.approved = course.render.map(|render| earlier.into_iter().chain([render]).collect()).unwrap_or_default();
    }
}

/// The apps that stand still, and into which this commit may have moved an object.
pub(in crate::decide) fn unsettled_apps(ledger: &AppLedger, situation: &Situation) -> BTreeSet<AppName> {
    let courses = &situation.desired.apps;
    // What an unknown app would yield cannot be looked into at all.
    let hides_apps =
        |app: &App| !app.is_known() && ledger.0.values().any(|entry| entry.parent.as_ref() == Some(&app.name));
    // Nor can it be told whether it still has what the other app has given up.
    let hides_copies = |app: &App| !app.is_known() && ledger.get(&app.name).is_some_and(|entry| entry.shares);
    let is_changed = |app: &App| ledger.get(&app.name).and_then(|entry| entry.inputs) != Some(token(app.inputs_digest));
    let still = situation.snapshot.apps.iter().filter(|app| courses.standing(&app.name).stands_still());
    still.filter(|app| is_changed(app) || hides_apps(app) || hides_copies(app)).map(|app| app.name.clone()).collect()
}

/// Once the commit's deletions are decided.
pub(in crate::decide) fn settle_inputs(ledger: &mut AppLedger, situation: &Situation) {
    for app in &situation.snapshot.apps {
        ledger.0.get_mut(&app.name).into_iter().for_each(|entry| entry.inputs = Some(token(app.inputs_digest)));
    }
}

/// Forgets the removed apps of which nothing is left.
pub(in crate::decide) fn forget_removed(state: &mut State, situation: &Situation) {
    let (ledger, store) = (&state.apps, &situation.observed.objects);
    let is_removed = |name: &AppName| situation.desired.apps.standing(name) == AppStanding::Removed;
    if !ledger.0.keys().any(is_removed) || !state.collections.iter().all(|collection| store.is_listed(collection)) {
        return;
    }
    let marked: HashSet<_> = store.members().filter_map(|live| live.facts.app.as_ref()).collect();
    let needed = ledger.0.keys().filter(|name| !is_removed(name) || marked.contains(name));
    let needed: HashSet<_> = needed.flat_map(|name| ledger.ancestors(name).chain([name])).cloned().collect();
    state.apps.0.retain(|name, _| needed.contains(name));
}
