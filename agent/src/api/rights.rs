//! What the account may do, asked beforehand, so that no request is forbidden.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectRulesReview, SubjectRulesReviewStatus as Rules,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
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

fn grants(rules: &Rules, need: &Need) -> bool {
    let has = |list: &[String], word: &str| list.iter().any(|listed| listed == word || listed == "*");
    rules.resource_rules.iter().any(|rule| {
        let [groups, resources, names] =
            [&rule.api_groups, &rule.resources, &rule.resource_names].map(|list| list.as_deref().unwrap_or_default());
        has(&rule.verbs, need.verb)
            && has(groups, &need.group)
            && has(resources, &need.resource)
            && (names.is_empty() || need.name.as_ref().is_some_and(|name| names.contains(name)))
    })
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
                |(rules, at): &(Rules, Instant)| grants(rules, need) || rules.incomplete || at.elapsed() < DENIAL_LIFE;
            if !answers.rules.get(namespace).is_some_and(is_settled) {
                let mut review = SelfSubjectRulesReview::default();
                review.spec.namespace = Some(namespace.clone());
                // No answer proves no denial.
                let rules = self.send(&review).await?.status.unwrap_or(Rules { incomplete: true, ..Rules::default() });
                answers.rules.insert(namespace.clone(), (rules, Instant::now()));
            }
            match answers.rules.get(namespace) {
                Some((rules, _)) if grants(rules, need) => return Ok(true),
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
        let mut review = SelfSubjectAccessReview::default();
        review.spec.resource_attributes = Some(ResourceAttributes {
            verb: Some(need.verb.to_owned()),
            group: Some(need.group.clone()),
            resource: Some(need.resource.clone()),
            namespace: need.namespace.clone(),
            name: need.name.clone(),
            ..ResourceAttributes::default()
        });
        let allowed = self.send(&review).await?.status.is_some_and(|status| status.allowed);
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
        let status = self.send(&SelfSubjectReview::default()).await?.status;
        let user = status.and_then(|status| status.user_info?.username).unwrap_or_else(|| "unknown".to_owned());
        Ok(answers.user.insert(user).clone())
    }

    async fn send<R: k8s_openapi::Resource + Serialize + DeserializeOwned>(&self, review: &R) -> Result<R, ApiError> {
        self.api.send(&Request::create(&Resource::of::<R>().path_in(None), review).unfenced()).await
    }
}
