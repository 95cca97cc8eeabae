//! Where the cluster is, and which namespace is the release namespace.

use std::path::PathBuf;

use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};

const POD_NAMESPACE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

#[derive(Debug, thiserror::Error)]
#[error("cannot set up access to the cluster: {0}. Check --kubeconfig, --context and KUBECONFIG")]
pub struct ConnectError(String);

/// The command line's choice of a cluster.
#[derive(Debug, Clone, Default)]
pub struct Target {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub namespace: Option<String>,
}

impl Target {
    /// The first of `-n`, the pod's own namespace, the kubeconfig context's, and `default`. Sends no request.
    pub fn release_namespace(&self) -> String {
        let of_pod = || Some(std::fs::read_to_string(POD_NAMESPACE).ok()?.trim().to_owned());
        let of_context = || {
            let file = self.read_kubeconfig().ok()?;
            let name = self.context.clone().or(file.current_context)?;
            file.contexts.into_iter().find(|context| context.name == name)?.context?.namespace
        };
        let given = |name: &String| !name.is_empty();
        (self.namespace.clone().filter(given))
            .or_else(|| of_pod().filter(given))
            .or_else(|| of_context().filter(given))
            .unwrap_or_else(|| "default".to_owned())
    }

    fn read_kubeconfig(&self) -> Result<Kubeconfig, ConnectError> {
        let file = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        // A YAML error shows the lines around it, which may hold a token.
        file.map_err(|error| ConnectError(error.to_string().lines().next().unwrap_or_default().to_owned()))
    }

    pub(super) async fn client(&self) -> Result<Client, ConnectError> {
        let failed = |error: &dyn std::error::Error| ConnectError(error.to_string());
        let chosen = self.kubeconfig.is_some()
            || self.context.is_some()
            || std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
        let mut config = match self.read_kubeconfig() {
            Ok(file) => {
                let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
                Config::from_custom_kubeconfig(file, &options).await.map_err(|error| failed(&error))?
            }
            Err(error) if chosen => return Err(error),
            Err(error) => Config::incluster().map_err(|_| error)?,
        };
        // kube's retries would pass beneath the rate limit.
        config.default_retry = false;
        if config.proxy_url.is_some() { Client::try_from(config) } else { direct_client(&config) }
            .map_err(|error| failed(&error))
    }
}

/// As kube's own client, but with `TCP_NODELAY`. Without it, the first request on each connection waits 40 ms for an
/// acknowledgement of the handshake.
fn direct_client(config: &Config) -> Result<Client, kube::Error> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let pool = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(config.rustls_https_connector_with_connector(tcp)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(Client::new(service, &config.default_namespace))
}
