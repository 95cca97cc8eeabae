//! The Lease `<name>-leader`. Every write names the version it replaces, so two claims cannot both succeed.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::{Api, ApiError, Request, escape};

pub(crate) const LEASE_DURATION: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Lease {
    metadata: Metadata,
    #[serde(default)]
    pub spec: Spec,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    pub holder_identity: String,
    pub renew_time: Option<Timestamp>,
    lease_duration_seconds: Option<u32>,
    lease_transitions: i32,
}

impl Spec {
    /// As the holder stated it: another version of croft may count differently.
    pub(crate) fn duration(&self) -> Duration {
        self.lease_duration_seconds.map_or(LEASE_DURATION, |seconds| Duration::from_secs(seconds.into()))
    }
}

#[derive(Clone)]
pub(crate) struct Leases {
    pub api: Api,
    collection: String,
    pub name: String,
}

impl Leases {
    pub(crate) fn new(api: Api, namespace: &str, instance: &str) -> Self {
        let collection = format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", escape(namespace));
        Self { api, collection, name: format!("{instance}-leader") }
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection, escape(&self.name))
    }

    pub(crate) async fn read(&self) -> Result<Option<Lease>, ApiError> {
        self.api.find(&Request::get(&self.path())).await
    }

    /// Takes, renews or creates the Lease. `None` means that it is no longer as in `seen`.
    pub(crate) async fn claim(&self, seen: Option<&Lease>, identity: &str) -> Result<Option<Lease>, ApiError> {
        let now = format!("{:.6}", Timestamp::now());
        let mut spec =
            json!({ "holderIdentity": identity, "leaseDurationSeconds": LEASE_DURATION.as_secs(), "renewTime": now });
        if seen.is_none_or(|seen| seen.spec.holder_identity != identity) {
            spec["acquireTime"] = now.into();
            spec["leaseTransitions"] = seen.map_or(0, |seen| seen.spec.lease_transitions.saturating_add(1)).into();
        }
        let Some(seen) = seen else {
            let lease = json!({ "metadata": { "name": self.name }, "spec": spec });
            return match self.api.send(&Request::create(&self.collection, &lease).unfenced()).await {
                Err(error) if error.is_conflict() => Ok(None),
                other => other.map(Some),
            };
        };
        self.change(seen, spec).await
    }

    pub(crate) async fn release(&self, identity: &str) -> Result<(), ApiError> {
        while let Some(held) = self.read().await?.filter(|lease| lease.spec.holder_identity == identity) {
            if self.change(&held, json!({ "holderIdentity": null })).await?.is_some() {
                break;
            }
        }
        Ok(())
    }

    async fn change(&self, seen: &Lease, spec: serde_json::Value) -> Result<Option<Lease>, ApiError> {
        let patch = json!({ "metadata": { "resourceVersion": seen.metadata.resource_version }, "spec": spec });
        match self.api.find(&Request::merge_patch(&self.path(), &patch).unfenced()).await {
            Err(error) if error.is_conflict() => Ok(None),
            other => other,
        }
    }
}

/// What one look at the Lease says of the agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "state")]
pub enum Presence {
    /// There is no Lease: the agent runs without leader election, or has never run.
    Unknown,
    Live {
        holder: String,
    },
    /// The last holder freed the Lease.
    Stopped {
        since: Option<Timestamp>,
    },
    /// The holder no longer renews it.
    Lost {
        since: Option<Timestamp>,
    },
}

/// Reads the Lease once. Unlike the election, this has to trust the clocks.
pub async fn presence(api: &Api, namespace: &str, instance: &str) -> Result<Presence, ApiError> {
    let Some(Lease { spec, .. }) = Leases::new(api.clone(), namespace, instance).read().await? else {
        return Ok(Presence::Unknown);
    };
    let ends = spec.renew_time.and_then(|renewed| renewed.checked_add(spec.duration()).ok());
    Ok(match spec.holder_identity {
        holder if holder.is_empty() => Presence::Stopped { since: spec.renew_time },
        holder if ends.is_some_and(|ends| ends > Timestamp::now()) => Presence::Live { holder },
        _ => Presence::Lost { since: spec.renew_time },
    })
}

/// Who holds the Lease, if anyone has renewed it in time.
pub async fn live_holder(api: &Api, namespace: &str, instance: &str) -> Result<Option<String>, ApiError> {
    Ok(match presence(api, namespace, instance).await? {
        Presence::Live { holder } => Some(holder),
        Presence::Unknown | Presence::Stopped { .. } | Presence::Lost { .. } => None,
    })
}
