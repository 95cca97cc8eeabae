//! The course that each app takes in a pass, and what is wanted once those that stand still are left out.

use std::collections::BTreeMap;

use croft_manifests::app::AppName;

use super::Desired;
use crate::model::live::Live;
use crate::model::state::{AppStanding, Token};
use crate::source::ChartRevision;

/// What becomes of an object that has an app's mark, and that git no longer has.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Leavers {
    #[default]
    Pruned,
    /// As the app stands still.
    Wait,
    /// As this app, which is its own or one above it, does not prune.
    Kept(AppName),
    /// As the removed app's own tool would leave it.
    Released,
    /// As this app, which is its own or one above it, renders nothing.
    Held(AppName),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AppCourse {
    pub standing: AppStanding,
    /// The app above it that keeps it standing still.
    pub behind: Option<AppName>,
    pub leavers: Leavers,
    /// For a manual app: stands for what it renders.
    pub render: Option<Token>,
    /// For one that waits: what an approval must name.
    pub asks: Option<Token>,
}

/// Of the apps of the commit, and of those that the state remembers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Courses(pub BTreeMap<AppName, AppCourse>);

impl Courses {
    pub fn standing(&self, app: &AppName) -> AppStanding {
        self.0.get(app).map_or(AppStanding::Removed, |course| course.standing)
    }

    /// The root app, which is `None`, never does.
    pub fn stands_still(&self, app: Option<&AppName>) -> bool {
        app.is_some_and(|app| self.standing(app).stands_still())
    }

    pub fn has_unknown(&self) -> bool {
        self.0.values().any(|course| course.standing == AppStanding::Unknown)
    }

    pub fn leavers(&self, live: &Live) -> &Leavers {
        live.facts.app.as_ref().and_then(|app| self.0.get(app)).map_or(&Leavers::Pruned, |course| &course.leavers)
    }
}

impl Desired {
    /// Whether `chart` is that of an app that stands still.
    pub fn withholds(&self, chart: &ChartRevision) -> bool {
        self.withheld.iter().any(|placed| *placed.object.release_origin() == chart.origin)
    }

    /// What is wanted with the apps on these courses. No later stage sees the objects of one that stands still.
    pub fn with_courses(&self, apps: Courses) -> Self {
        let mut desired = self.clone();
        for list in [&mut desired.objects, &mut desired.on_failure] {
            desired.withheld.extend(list.extract_if(.., |placed| apps.stands_still(placed.object.app())));
        }
        desired.refused.retain(|refusal| !apps.stands_still(refusal.app.as_ref()));
        // An app that starts to move has waves to go through, although the commit is the same.
        for placed in &desired.withheld {
            if let Some(content) = desired.collections.get_mut(&placed.key.collection) {
                *content = Token::of_parts([content.to_string(), placed.token().to_string()]);
            }
        }
        Self { apps, ..desired }
    }
}
