//! A mutating admission webhook that the real API server calls.

use std::io::{self, BufReader};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::objects::{Edit, config_map, object};
use crate::wire::{self, Head};
use crate::{Namespace, wait_until};

impl Namespace {
    /// From now on, each ConfigMap of this name is changed by a JSON patch whenever it is created or updated.
    pub fn mutate_config_map(&self, name: &str, patch: Value) {
        let tls = self.plane.server_tls();
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let url = format!("https://{}", listener.local_addr().expect("an address"));
        let patch = BASE64_STANDARD.encode(patch.to_string());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (tls, patch) = (tls.clone(), patch.clone());
                thread::spawn(move || serve(client, tls, &patch));
            }
        });

        let authority = BASE64_STANDARD.encode(fs::read(self.plane.certificate()).expect("a PEM file"));
        let webhook = json!({
            "name": "rewrite.croft.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "timeoutSeconds": 30, "clientConfig": {"url": url, "caBundle": authority},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.name}},
            "matchConditions": [{"name": "name", "expression": format!("object.metadata.name == '{name}'")}],
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"],
                       "operations": ["CREATE", "UPDATE"]}],
        });
        let configuration = object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", &self.name);
        self.create(&configuration.with("/webhooks", json!([webhook])));
        wait_until("the webhook is called", || {
            let probe = config_map(name, "probe");
            let reply = self.api().post(&format!("{}?dryRun=All", self.path("ConfigMap")), &probe);
            reply.code != 201 || reply.body["data"] != probe["data"]
        });
    }
}

fn serve(client: TcpStream, tls: Arc<ServerConfig>, patch: &str) -> io::Result<()> {
    let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls).map_err(io::Error::other)?, client));
    loop {
        let review: Value = serde_json::from_slice(&Head::read(&mut stream)?.read_body(&mut stream)?)?;
        let uid = &review["request"]["uid"];
        let response = json!({"uid": uid, "allowed": true, "patchType": "JSONPatch", "patch": patch});
        let reply = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response});
        wire::send(stream.get_mut(), &Head::response(200).message(reply.to_string().as_bytes()))?;
    }
}
