//! What one session or one refresh has learned from servers, so that it asks each of them once.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use crate::allow::{AllowList, RouteKey};
use crate::failure::Result;
use crate::fetcher::Shared;
use crate::logins::Logins;
use crate::oci::Registry;
use crate::pin::Pin;
use crate::policy::Policy;
use crate::web::Connections;

/// Keeps deadlines within what a clock can count.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

pub(crate) struct Load {
    pub shared: Arc<Shared>,
    pub policy: Policy,
    pub allowed: AllowList,
    pub known: Vec<Pin>,
    pub logins: Logins,
    pub connections: Connections,
    /// By URL, the digest of each index's summary in the cache.
    pub indexes: HashMap<RouteKey, Result<String>>,
    pub registries: HashMap<RouteKey, Registry>,
    pub refs: HashMap<RouteKey, Result<croft_git::Refs>>,
}

impl Load {
    pub fn new(shared: Arc<Shared>, mut policy: Policy, known: &[Pin]) -> Self {
        policy.timeout = policy.timeout.min(LONGEST_TIMEOUT);
        Self {
            allowed: AllowList::new(&policy.allowed),
            known: known.to_vec(),
            logins: Logins::new(Arc::clone(&policy.secrets), shared.tokens.clone()),
            connections: Connections::default(),
            indexes: HashMap::new(),
            registries: HashMap::new(),
            refs: HashMap::new(),
            shared,
            policy,
        }
    }

    pub fn announce(&self, what: impl Display) {
        if let Some(progress) = &self.policy.progress {
            progress(&format!("fetching {what}"));
        }
    }
}
