//! What an app's instruction says of each of its objects.

use std::collections::HashMap;

use croft_config::Settings;
use croft_manifests::Object;
use croft_manifests::app::{App, AppName, AppPolicy, IgnoredFields};

use super::selector::Matcher;
use crate::source::is_adopted;

/// The policy of each app, with its selectors read once.
pub(super) struct Policies<'a>(HashMap<&'a AppName, Policy<'a>>);

pub(super) struct Policy<'a> {
    pub of_app: &'a AppPolicy,
    pub is_adopted: bool,
    ignored: Result<Vec<(Matcher, &'a IgnoredFields)>, String>,
}

impl<'a> Policies<'a> {
    pub fn new(apps: &'a [App], settings: &Settings) -> Self {
        let policy = |app: &'a App| {
            let rules = app.policy.ignored.iter().map(|rule| Ok((Matcher::new(&rule.selector)?, rule)));
            let ignored = rules.collect::<Result<_, String>>().map_err(|why| {
                format!(
                    "it cannot be told which of its fields {} ignores: {why}. Correct that at {}",
                    app.name,
                    app.instruction.source()
                )
            });
            (
                &app.name,
                Policy { of_app: &app.policy, is_adopted: is_adopted(&app.name, &app.above, settings), ignored },
            )
        };
        Self(apps.iter().map(policy).collect())
    }

    /// `None` for an object of the root app.
    pub fn of(&self, object: &Object) -> Option<&Policy<'a>> {
        self.0.get(object.app()?)
    }
}

impl<'a> Policy<'a> {
    pub fn ignored_in(&self, object: &Object) -> Result<Vec<&'a IgnoredFields>, String> {
        let rules = self.ignored.as_ref().map_err(Clone::clone)?;
        Ok(rules.iter().filter(|(matcher, _)| matcher.matches(object)).map(|(_, rule)| *rule).collect())
    }
}
