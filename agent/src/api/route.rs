//! The way to the API server's port: direct, or through the kubeconfig's proxy.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use hyper_rustls::MaybeHttpsStream;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use kube::Config;
use kube::client::ConfigExt;
use percent_encoding::percent_decode_str;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

/// Opens streams to the server. One has TLS only if that is for an `https://` proxy.
pub(super) type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

pub(super) fn route(config: &Config) -> Result<Route, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Without it, the first request on each connection waits 40 ms for an acknowledgement of the handshake.
    tcp.set_nodelay(true);
    let Some(proxy) = &config.proxy_url else {
        return Ok(Route::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    };
    let (scheme, host) = (proxy.scheme_str().unwrap_or("http"), proxy.host().unwrap_or_default());
    let usual_port = match scheme {
        "http" => 80,
        "https" => 443,
        "socks5" | "socks5h" => 1080,
        _ => {
            return Err(format!("a proxy's URL must begin with http://, https:// or socks5://, not {scheme}://").into());
        }
    };
    // Without the login, so that it can be shown.
    let address: Uri = format!("{scheme}://{host}:{}", proxy.port_u16().unwrap_or(usual_port)).parse()?;
    let name = address.to_string().trim_end_matches('/').to_owned();
    let failed = move |error: &dyn std::error::Error| {
        let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        BoxError::from(format!("through the proxy {name}: {root}"))
    };
    if scheme.starts_with("socks5") {
        let mut socks = SocksV5::new(address, tcp);
        if let Some((user, password)) = login(proxy) {
            socks = socks.with_auth(user, password);
        }
        return Ok(Route::new(socks.map_response(MaybeHttpsStream::Http).map_err(move |error| failed(&error))));
    }
    let mut tunnel = Tunnel::new(address, config.rustls_https_connector_with_connector(tcp)?);
    if let Some((user, password)) = login(proxy) {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        tunnel = tunnel.with_auth(HeaderValue::try_from(format!("Basic {encoded}"))?);
    }
    Ok(Route::new(tunnel.map_err(move |error| failed(&error))))
}

fn login(proxy: &Uri) -> Option<(String, String)> {
    let (login, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decode(user), decode(password)))
}
