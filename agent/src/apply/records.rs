//! Deleting the record of a release.

use serde_json::{Value, json};

use crate::api::{AccessError, Cluster, Need, Request, secret};
use crate::model::key::Key;

pub async fn delete_record(cluster: &Cluster, record: &Key) -> Result<(), AccessError> {
    let resource = secret::resource();
    let request = Request::delete(&resource.path_of(record), &json!({})).metadata_only();
    let need = Need::new("delete", &resource, record.namespace()).named(&record.name);
    cluster.checked(need, cluster.api.find::<Value>(&request)).await.map(drop)
}
