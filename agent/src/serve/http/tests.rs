use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::watch;

use super::connections::MAX_CONNECTIONS;
use super::*;
use crate::api::token::{AuthToken, TokenError};
use crate::report::metrics::Summary;

/// The example in GitHub's "Validating webhook deliveries".
const TOKEN: &str = "It's a Secret to Everybody";
const PAYLOAD: &str = "Hello, World!";
const SIGNATURE: &str = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";

struct Server {
    address: SocketAddr,
    liveness: Liveness,
    metrics: Metrics,
    wake: Arc<Notify>,
    secret_name: watch::Sender<Option<String>>,
}

impl Server {
    /// Each Secret holds its own name as the token, and the one named `missing` is missing.
    async fn start(secret: Option<&str>) -> Self {
        let (secret_name, names) = watch::channel(secret.map(str::to_owned));
        let read = |name: String| {
            let token = if name == "missing" { Err(TokenError::NoSecret(name)) } else { Ok(AuthToken::new(&name)) };
            std::future::ready(token).boxed()
        };
        let guard = HookGuard::reading_with(names, Box::new(read));
        let (liveness, metrics, wake) = (Liveness::default(), Metrics::default(), Arc::new(Notify::new()));
        let endpoints = Endpoints { liveness: liveness.clone(), metrics: metrics.clone(), wake: wake.clone(), guard };
        let address = serve(([127, 0, 0, 1], 0).into(), endpoints).await.unwrap();
        Self { address, liveness, metrics, wake, secret_name }
    }

    async fn exchange(&self, request: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    async fn get(&self, path: &str) -> (u16, String) {
        self.exchange(&format!("GET {path} HTTP/1.1\r\nhost: x\r\n\r\n")).await
    }

    /// A call whose body, `PAYLOAD`, the server is now waiting for.
    async fn begin_hook(&self, header: &str) -> TcpStream {
        const GO_ON: &[u8; 25] = b"HTTP/1.1 100 Continue\r\n\r\n";
        let length = PAYLOAD.len();
        let head =
            format!("POST /hook HTTP/1.1\r\n{header}\r\nexpect: 100-continue\r\ncontent-length: {length}\r\n\r\n");
        let (mut stream, mut answer) = (TcpStream::connect(self.address).await.unwrap(), [0; GO_ON.len()]);
        stream.write_all(head.as_bytes()).await.unwrap();
        stream.read_exact(&mut answer).await.unwrap();
        assert_eq!(&answer, GO_ON);
        stream
    }

    /// The status, and whether a fetch was asked for.
    async fn hook(&self, header: &str, body: &str) -> (u16, bool) {
        let request = format!("POST /hook HTTP/1.1\r\n{header}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        (self.exchange(&request).await.0, self.wake.notified().now_or_never().is_some())
    }
}

#[tokio::test]
async fn probes_follow_the_loops_heartbeat() {
    let server = Server::start(None).await;
    assert_eq!((server.get("/healthz").await.0, server.get("/readyz").await.0), (200, 503));
    server.liveness.beat();
    assert_eq!((server.get("/healthz").await.0, server.get("/readyz").await.0), (200, 200));
    server.liveness.stall();
    assert_eq!(server.get("/healthz").await.0, 503);
    server.liveness.beat();
    assert_eq!(server.get("/healthz").await.0, 200);
}

#[tokio::test]
async fn status_and_metrics_show_the_same_values() {
    let server = Server::start(None).await;
    server.metrics.publish(Summary { revision: Some("abc".into()), problems: 3, ..Summary::default() });
    let status: serde_json::Value = serde_json::from_str(&server.get("/status").await.1).unwrap();
    assert_eq!((&status["revision"], &status["problems"]), (&"abc".into(), &3.into()));
    assert!(server.get("/metrics").await.1.contains("\ncroft_problems 3\n"));
    assert_eq!((server.get("/hook").await.0, server.get("/other").await.0), (405, 404));
}

#[tokio::test]
async fn each_forges_proof_is_accepted() {
    let server = Server::start(Some(TOKEN)).await;
    for header in [
        format!("X-Hub-Signature-256: sha256={SIGNATURE}"),
        format!("X-Gitea-Signature: {SIGNATURE}"),
        format!("X-Gitlab-Token: {TOKEN}"),
        format!("X-Hub-Signature: sha256={SIGNATURE}"),
        format!("X-Gogs-Signature: {SIGNATURE}"),
        format!("X-Forgejo-Signature: {SIGNATURE}"),
        format!("Authorization: Basic {}", STANDARD.encode(format!("anyone:{TOKEN}"))),
        // GitHub's older signature, and a login that is meant for a proxy in between.
        format!("X-Hub-Signature: sha1=00\r\nAuthorization: Basic YTpi\r\nX-Hub-Signature-256: sha256={SIGNATURE}"),
    ] {
        assert_eq!(server.hook(&header, PAYLOAD).await, (202, true), "{header}");
    }
}

/// The example of the Standard Webhooks libraries.
#[tokio::test]
async fn gitlabs_signing_token_is_accepted() {
    let server = Server::start(Some("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")).await;
    let headers = "webhook-id: msg_p5jXN8AQM9LWM0D4loKWxJek\r\nwebhook-timestamp: 1614265330\r\n\
                   webhook-signature: v1,AAAA v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=";
    assert_eq!(server.hook(headers, r#"{"test": 2432232314}"#).await, (202, true));
    assert_eq!(server.hook(headers, r#"{"test": 1}"#).await, (401, false));
}

#[tokio::test]
async fn wrong_proofs_start_no_fetch_and_do_not_use_up_the_rate() {
    let server = Server::start(Some(TOKEN)).await;
    let good = format!("X-Gitea-Signature: {SIGNATURE}");
    for _ in 0..3 {
        for header in
            ["host: x", "X-Gitlab-Token: other", "X-Gitlab-Token:", "X-Gitea-Signature:", &good[..good.len() - 2]]
        {
            assert_eq!(server.hook(header, PAYLOAD).await, (401, false), "{header}");
        }
        assert_eq!(server.hook("X-Hub-Signature-256: sha256=zé1", PAYLOAD).await, (401, false));
        for header in ["X-Hub-Signature: sha256=00", "X-Hub-Signature: sha1=00", "Authorization: Basic YTpi"] {
            assert_eq!(server.hook(header, PAYLOAD).await, (401, false), "{header}");
        }
        assert_eq!(server.hook(&good, "another body").await, (401, false));
    }
    assert_eq!(server.hook(&good, PAYLOAD).await, (202, true));
}

#[tokio::test]
async fn the_guard_follows_the_setting_and_fails_closed() {
    let server = Server::start(None).await;
    assert_eq!(server.hook("host: x", "").await, (202, true));
    server.secret_name.send_replace(Some("missing".into()));
    assert_eq!(server.hook("host: x", "").await, (503, false));
    server.secret_name.send_replace(Some("new".into()));
    assert_eq!(server.hook("X-Gitlab-Token: new", "").await, (202, true));
}

#[tokio::test]
async fn an_oversized_body_is_refused_whether_or_not_it_is_announced() {
    let server = Server::start(None).await;
    let size = hook::MAX_BODY_BYTES as usize + 1;
    assert_eq!(server.exchange(&format!("POST /hook HTTP/1.1\r\ncontent-length: {size}\r\n\r\n")).await.0, 413);
    let chunked = format!("POST /hook HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n{size:x}\r\n{}", "x".repeat(size));
    assert_eq!(server.exchange(&chunked).await.0, 413);
    assert!(server.wake.notified().now_or_never().is_none());
}

#[tokio::test]
async fn every_call_of_a_burst_is_accepted_and_the_last_shares_a_later_fetch() {
    let server = Server::start(Some(TOKEN)).await;
    let good = format!("X-Gitlab-Token: {TOKEN}");
    for call in 1.. {
        let (status, fetched_at_once) = server.hook(&good, PAYLOAD).await;
        assert_eq!(status, 202, "call {call}");
        assert!(fetched_at_once || call > 10, "call {call} had to wait");
        assert!(call < 200, "never limited");
        if call >= 14 && !fetched_at_once {
            break;
        }
    }
    tokio::time::timeout(Duration::from_secs(60), server.wake.notified()).await.unwrap();
}

#[tokio::test]
async fn callers_without_a_proof_do_not_crowd_out_a_signed_body_on_its_way() {
    let server = Server::start(Some(TOKEN)).await;
    let mut signed = server.begin_hook(&format!("X-Hub-Signature-256: sha256={SIGNATURE}")).await;
    let mut strangers = Vec::new();
    for _ in 0..MAX_CONNECTIONS + 10 {
        strangers.push(server.begin_hook("X-Gitlab-Token: wrong").await);
    }
    signed.write_all(PAYLOAD.as_bytes()).await.unwrap();
    let mut response = String::new();
    signed.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 202"), "{response}");
}

#[tokio::test]
async fn bodies_that_only_claim_a_signature_do_not_lock_out_a_probe_or_a_call() {
    let server = Server::start(Some(TOKEN)).await;
    let mut strangers = Vec::new();
    for _ in 0..MAX_CONNECTIONS + 10 {
        strangers.push(server.begin_hook(&format!("X-Gitea-Signature: {}", "0".repeat(64))).await);
    }
    let mut probe = TcpStream::connect(server.address).await.unwrap();
    assert_eq!(server.hook(&format!("X-Gitea-Signature: {SIGNATURE}"), PAYLOAD).await, (202, true));
    probe.write_all(b"GET /healthz HTTP/1.1\r\n\r\n").await.unwrap();
    let mut response = String::new();
    probe.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
}

#[tokio::test]
async fn idle_connections_do_not_lock_out_a_probe() {
    let server = Server::start(None).await;
    let mut idle = Vec::new();
    for _ in 0..MAX_CONNECTIONS + 10 {
        idle.push(TcpStream::connect(server.address).await.unwrap());
    }
    assert_eq!(server.get("/healthz").await.0, 200);
    let closed = tokio::time::timeout(CONNECTION_DEADLINE / 2, idle[0].read(&mut [0])).await;
    assert_eq!(closed.unwrap().unwrap(), 0);
}
