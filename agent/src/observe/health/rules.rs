//! The rules of `health.rules`. They come before the built-in ones, and are read as Flux reads its `healthCheckExprs`.

use std::sync::Arc;

use croft_config::{Expression, HealthRule};
use serde_json::Value;

use super::fields::{Fields, first_text};
use super::{Health, has_health};
use crate::model::key::Collection;
use crate::model::state::{Token, Tokens};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rules(Arc<[HealthRule]>);

impl Rules {
    pub fn new(rules: &[HealthRule]) -> Self {
        Self(rules.into())
    }

    pub(super) fn find(&self, kind: (&str, &str)) -> Option<&HealthRule> {
        self.0.iter().find(|rule| (rule.group.as_str(), rule.kind.as_str()) == kind)
    }

    /// Whether objects of this kind have a health, by these rules or by a built-in one.
    pub fn judge(&self, collection: &Collection) -> bool {
        has_health(collection) || self.find(collection.group_kind()).is_some()
    }

    /// The kinds that they are for, as the state keeps them.
    pub fn kinds(&self) -> Tokens {
        self.0.iter().map(|rule| Self::token_of((&rule.group, &rule.kind))).collect()
    }

    pub fn token_of((group, kind): (&str, &str)) -> Token {
        Token::of_parts([group, kind])
    }
}

/// An expression that has no answer, as before the controller has written a status, means that it is under way.
pub(super) fn assess(rule: &HealthRule, object: &Value) -> Health {
    let holds = |name: &str, expression: Option<&Expression>| {
        let answer = expression.map_or(Ok(false), |expression| expression.holds(object));
        answer.map_err(|error| format!("`{name}` of its rule in health.rules {error}"))
    };
    let told = |what: &str| match first_text(&[object.text("/status/message"), ready_message(object)]).as_str() {
        "" => format!("{what}, by its rule in health.rules"),
        message => format!("{message}; {what}, by its rule in health.rules"),
    };
    let verdict = || {
        Ok(match () {
            () if holds("inProgress", rule.in_progress.as_ref())? => Health::Progressing(told("it is in progress")),
            () if holds("failed", rule.failed.as_ref())? => Health::Failed(told("it has failed")),
            () if holds("current", Some(&rule.current))? => Health::Healthy,
            () => Health::Progressing(told("it is not current yet")),
        })
    };
    verdict().unwrap_or_else(Health::Progressing)
}

fn ready_message(object: &Value) -> &str {
    object.condition_if("Ready", "False").map_or("", |ready| ready.text("/message"))
}
