//! The deploy key that croft makes when an ssh URL has none.

use croft_config::{Compat, Settings};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::credentials::unreadable;
use super::git_problem;
use crate::api::secret::{self, Contents};
use crate::api::{AccessError, Cluster, Need, Request, SecretData};
use crate::model::problem::{Problem, Reason};

pub fn secret_name(settings: &Settings) -> String {
    settings.git.secret_name.clone().unwrap_or_else(|| format!("{}-git-deploy", settings.name))
}

/// The git Secret's data, after adding a key if it had none. A key that is there is never replaced.
pub async fn ensure(cluster: &Cluster, settings: &Settings) -> Result<SecretData, Problem> {
    let (name, private) = (secret_name(settings), &settings.git.secret_data_key);
    let (resource, key) = (secret::resource(), secret::key(&cluster.instance.namespace, &name));
    let failed = |error: AccessError| unreadable("git.secretName", &name, &error);
    // The second round finds the key of whoever won a race.
    for _ in 0..3 {
        let Contents { version, data } = secret::read(cluster, &key).await.map_err(failed)?;
        let data = data.unwrap_or_default();
        if data.get(private).is_some_and(|key| !key.trim_ascii().is_empty()) {
            return Ok(data);
        }
        let pair = match settings.compat {
            // As Flux's was: a server that it could use may take no other kind.
            Compat::FluxV1 => croft_git::generate_rsa_key(),
            Compat::None => croft_git::generate_key(),
        };
        let pair = pair.map_err(|error| git_problem(&error))?;
        let halves = [(private.clone(), pair.private), (format!("{private}.pub"), pair.public.clone())];
        let body = Secret {
            metadata: ObjectMeta { name: Some(name.clone()), resource_version: version.clone(), ..Default::default() },
            data: Some(halves.map(|(name, text)| (name, ByteString(text.into()))).into()),
            ..Default::default()
        };
        let (verb, request) = match version {
            Some(_) => ("patch", Request::merge_patch(&resource.path_of(&key), &body)),
            None => ("create", Request::create(&resource.path_in(key.namespace()), &body)),
        };
        let need = Need::new(verb, &resource, key.namespace()).named(&name);
        match cluster.checked(need, cluster.api.call(&request.manager(&cluster.instance.manager).metadata_only())).await
        {
            Ok(_) => tracing::info!(
                "made a deploy key in the Secret {name}. Add it to the repository: {}",
                pair.public.trim()
            ),
            Err(AccessError::Api(error)) if error.is_conflict() => {}
            Err(error) => return Err(failed(error)),
        }
    }
    Err(Problem::new(
        Reason::FetchFailed,
        format!("another writer keeps removing the deploy key from the Secret {name}"),
    ))
}
