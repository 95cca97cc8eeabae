//! How each app stands, from the commit, the state and the approvals.

use std::collections::HashSet;

use croft_manifests::app::{App, AppName};

use super::manual::Manual;
use super::token;
use crate::decide::{Direction, Situation};
use crate::desired::{AppCourse, Courses, Leavers};
use crate::model::state::{AppLedger, AppStanding, State, Token};

/// `situation` has all that the commit asks for. `approvals` is absent for a preview, which shows what they would do.
pub fn app_courses(situation: &Situation, state: &State, approvals: Option<&[Token]>, direction: Direction) -> Courses {
    let (snapshot, ledger) = (situation.snapshot, &state.apps);
    let manual = Manual::new(situation, ledger, &state.jobs);
    let parents = snapshot.apps.iter().filter_map(|app| app.parent.as_ref());
    let yielding: HashSet<_> = snapshot.objects.iter().filter_map(|object| object.app()).chain(parents).collect();
    let mut courses = Courses::default();
    for app in &snapshot.apps {
        let still = |standing, behind| AppCourse { standing, behind, leavers: Leavers::Wait, ..AppCourse::default() };
        let course = match held_back(app, &courses, ledger) {
            Some((standing, above)) => still(standing, Some(above)),
            None if !app.is_known() => still(AppStanding::Unknown, None),
            None if app.policy.is_suspended => still(AppStanding::Suspended, None),
            None => match manual.judge(app, approvals, direction) {
                (render, None) => {
                    let leavers = leavers(app, yielding.contains(&app.name));
                    AppCourse { standing: AppStanding::Active, leavers, render, ..AppCourse::default() }
                }
                (render, asks) => AppCourse { render, asks, ..still(AppStanding::Unapproved, None) },
            },
        };
        courses.0.insert(app.name.clone(), course);
    }
    let absent = ledger.0.keys().filter(|name| !courses.0.contains_key(name));
    let absent: Vec<_> = absent.map(|name| (name.clone(), of_absent(name, &courses, ledger))).collect();
    courses.0.extend(absent);
    courses
}

/// A parent that stands still passes no new instruction on. What it has passed on earlier goes on by itself.
fn held_back(app: &App, courses: &Courses, ledger: &AppLedger) -> Option<(AppStanding, AppName)> {
    let name = app.parent.as_ref()?;
    let parent = courses.0.get(name).filter(|parent| parent.standing.stands_still())?;
    let was_passed_on =
        ledger.get(&app.name).and_then(|entry| entry.instruction) == Some(token(app.instruction_digest));
    (!was_passed_on).then(|| (parent.standing, parent.behind.as_ref().unwrap_or(name).clone()))
}

fn leavers(app: &App, yields_anything: bool) -> Leavers {
    match (app.policy.prune, yields_anything) {
        (false, _) => Leavers::Kept(app.name.clone()),
        (true, false) => Leavers::Held(app.name.clone()),
        (true, true) => Leavers::Pruned,
    }
}

/// For an app that the commit does not list. It is removed only if the nearest app above it that is listed says so.
fn of_absent(name: &AppName, listed: &Courses, ledger: &AppLedger) -> AppCourse {
    let nearest = ledger.ancestors(name).find_map(|above| listed.0.get_key_value(above));
    let mut gone = [name].into_iter().chain(ledger.ancestors(name).take_while(|above| !listed.0.contains_key(above)));
    let cascades = gone.all(|app| ledger.get(app).is_none_or(|entry| entry.cascades));
    let removed = |leavers| AppCourse { standing: AppStanding::Removed, leavers, ..AppCourse::default() };
    match nearest {
        Some((above, course)) if course.standing.stands_still() => AppCourse {
            standing: course.standing,
            behind: Some(course.behind.as_ref().unwrap_or(above).clone()),
            ..removed(Leavers::Wait)
        },
        // Under its own tool, the instruction would still be there.
        Some((_, course)) if course.leavers != Leavers::Pruned => removed(course.leavers.clone()),
        _ => removed(if cascades { Leavers::Pruned } else { Leavers::Released }),
    }
}
