//! What the account may do, asked beforehand, so that no request is forbidden.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{Api, ApiError, Request, Resource};

/// How long a "no" is believed. A "yes" stands until the server says otherwise.
const DENIAL_LIFE: Duration = Duration::from_secs(2);

/// One verb on one resource.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Need {
    pub verb: &'static str,
    pub group: String,
    pub resource: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

impl Need {
    pub fn new(verb: &'static str, resource: &Resource, namespace: Option<&str>) -> Self {
        let (group, namespace) = (resource.group().to_owned(), namespace.map(str::to_owned));
        Self { verb, group, resource: resource.plural.clone(), namespace, name: None }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..self }
    }

    /// Says that `verbs` are missing on this resource, and gives the rule to add.
    pub fn describe(&self, verbs: &[&str]) -> String {
        let Self { group, resource, .. } = self;
        let (place, role) = match &self.namespace {
            Some(namespace) => (format!("in the namespace {namespace}"), "Role there"),
            None => ("in the cluster".to_owned(), "ClusterRole"),
        };
        let rule = format!("{{apiGroups: [\"{group}\"], resources: [{resource}], verbs: [{}]}}", verbs.join(", "));
        format!(
            "croft's account may not {} {resource} {place}. Bind it to a {role} with the rule {rule}",
            verbs.join(", ")
        )
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(&[self.verb]))
    }
}

/// Why a request was not sent, or did not succeed.
#[derive(Debug, Clone, thiserror::Error)]
pub enum AccessError {
    #[error("{0}")]
    Denied(Box<Need>),
    #[error(transparent)]
    Api(#[from] ApiError),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rules {
    resource_rules: Option<Vec<Rule>>,
    incomplete: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    verbs: Vec<String>,
    api_groups: Vec<String>,
    resources: Vec<String>,
    resource_names: Vec<String>,
}

impl Rules {
    fn allow(&self, need: &Need) -> bool {
        let has = |list: &[String], word: &str| list.iter().any(|listed| listed == word || listed == "*");
        self.resource_rules.iter().flatten().any(|rule| {
            has(&rule.verbs, need.verb)
                && has(&rule.api_groups, &need.group)
                && has(&rule.resources, &need.resource)
                && (rule.resource_names.is_empty()
                    || need.name.as_ref().is_some_and(|name| rule.resource_names.contains(name)))
        })
    }
}

#[derive(Deserialize)]
struct Review<T> {
    status: T,
}

#[derive(Default)]
struct Answers {
    rules: HashMap<String, (Rules, Instant)>,
    access: HashMap<Need, (bool, Instant)>,
    user: Option<String>,
}

/// Clones share their answers.
#[derive(Clone)]
pub struct Rights {
    api: Api,
    answers: Arc<Mutex<Answers>>,
}

impl Rights {
    pub fn new(api: Api) -> Self {
        Self { api, answers: Arc::default() }
    }

    pub async fn require(&self, need: Need) -> Result<(), AccessError> {
        if self.allows(&need).await? { Ok(()) } else { Err(AccessError::Denied(Box::new(need))) }
    }

    pub async fn allows(&self, need: &Need) -> Result<bool, ApiError> {
        let mut answers = self.answers.lock().await;
        // A rules review cannot tell a Role's wildcard from a ClusterRole's, so it does not serve cluster-scoped kinds.
        if let Some(namespace) = &need.namespace {
            let is_settled =
                |(rules, at): &(Rules, Instant)| rules.allow(need) || rules.incomplete || at.elapsed() < DENIAL_LIFE;
            if !answers.rules.get(namespace).is_some_and(is_settled) {
                let rules =
                    self.review("authorization", "SelfSubjectRulesReview", json!({"namespace": namespace})).await?;
                answers.rules.insert(namespace.clone(), (rules, Instant::now()));
            }
            match answers.rules.get(namespace) {
                Some((rules, _)) if rules.allow(need) => return Ok(true),
                Some((rules, _)) if !rules.incomplete => return Ok(false),
                _ => {}
            }
        }
        // One answer for a whole resource spares a review for each object.
        Ok(self.access(&mut answers, &Need { name: None, ..need.clone() }).await?
            || (need.name.is_some() && self.access(&mut answers, need).await?))
    }

    async fn access(&self, answers: &mut Answers, need: &Need) -> Result<bool, ApiError> {
        if let Some((allowed, _)) =
            answers.access.get(need).filter(|(allowed, at)| *allowed || at.elapsed() < DENIAL_LIFE)
        {
            return Ok(*allowed);
        }
        let Need { verb, group, resource, namespace, name } = need;
        let asked = json!({"verb": verb, "group": group, "resource": resource, "namespace": namespace, "name": name});
        let status: Value =
            self.review("authorization", "SelfSubjectAccessReview", json!({"resourceAttributes": asked})).await?;
        let allowed = status["allowed"] == true;
        answers.access.insert(need.clone(), (allowed, Instant::now()));
        Ok(allowed)
    }

    /// Drops all answers if `error` shows that rights were taken away.
    pub async fn notice(&self, error: &ApiError) {
        if error.is_forbidden() {
            let mut answers = self.answers.lock().await;
            *answers = Answers { user: answers.user.take(), ..Answers::default() };
        }
    }

    /// The name that the API server knows this client by.
    pub async fn user(&self) -> Result<String, ApiError> {
        let mut answers = self.answers.lock().await;
        if let Some(user) = &answers.user {
            return Ok(user.clone());
        }
        let status: Value = self.review("authentication", "SelfSubjectReview", Value::Null).await?;
        Ok(answers.user.insert(status["userInfo"]["username"].as_str().unwrap_or("unknown").to_owned()).clone())
    }

    async fn review<T: serde::de::DeserializeOwned>(
        &self,
        group: &str,
        kind: &str,
        spec: Value,
    ) -> Result<T, ApiError> {
        let mut body = json!({"apiVersion": format!("{group}.k8s.io/v1"), "kind": kind});
        if !spec.is_null() {
            body["spec"] = spec;
        }
        let path = format!("/apis/{group}.k8s.io/v1/{}s", kind.to_lowercase());
        Ok(self.api.send::<Review<T>>(&Request::create(&path, &body).unfenced()).await?.status)
    }
}
