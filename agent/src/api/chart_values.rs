//! The values files that croft's chart has stored, one for each instance that it installed.

use croft_config::InstalledValues;
use k8s_openapi::api::core::v1::ConfigMap;

use super::{Api, ApiError, Request, config_maps};

const OF_THE_CHART: &str = "app.kubernetes.io/name=croft";
const VALUES_KEY: &str = "values.yaml";

/// Each instance's name, with its values.
pub async fn chart_values(api: &Api, namespace: &str) -> Result<Vec<(String, InstalledValues)>, ApiError> {
    let request = Request::list(&config_maps().path_in(Some(namespace))).labelled(OF_THE_CHART);
    let named = |ConfigMap { metadata, data, .. }| {
        let place = format!("{namespace}/ConfigMap/{}", metadata.name.filter(|name| name.ends_with("-config"))?);
        let values = InstalledValues::new(place, data?.remove(VALUES_KEY)?);
        // Values that do not parse are still the release's, and must be reported as that.
        let name = values.name().or_else(|| metadata.labels?.remove("app.kubernetes.io/instance"))?;
        Some((name, values))
    };
    Ok(api.list(&request, named).await?.0)
}
