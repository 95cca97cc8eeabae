//! Image automation, from a push to a registry to the image on the Deployment.

use std::time::Duration;

use croft_test_git::{KeyType, Repo, SshKey, SshServer};
use croft_tests::prelude::*;
use croft_tests::registry::{Answer, Registry};

const WEB: &str = "Deployment/web";

/// A tenant whose repository takes pushes, and a registry.
struct Shop {
    t: Tenant,
    repo: Repo,
    registry: Registry,
}

impl Shop {
    fn new(images: &[&str]) -> Self {
        Self::of(Tenant::new(), images)
    }

    fn of(t: Tenant, images: &[&str]) -> Self {
        let shop = Self { t, repo: Repo::new(), registry: Registry::start() };
        shop.configure(&shop.t.croft);
        for image in images {
            shop.registry.push(image);
        }
        shop
    }

    fn configure(&self, croft: &Croft) {
        croft.set("git.url", self.repo.url()).set("images.interval", "1s");
        croft.set("images.insecureHosts", json!([self.registry.host()]));
    }

    fn automated(&self, name: &str, image: &str) -> Value {
        deployment(name, &self.registry.image(image)).annotated("croft.sync/image.app", "semver:^1")
    }

    fn commit(&self, objects: &[Value]) -> String {
        self.repo.write("all.yaml", documents(objects)).commit("Change the manifests")
    }

    /// The Deployment `web` at `app:1.0.0`, with `app:1.1.0` in the registry.
    fn due() -> Self {
        let shop = Self::new(&["app:1.0.0", "app:1.1.0"]);
        shop.commit(&[shop.automated("web", "app:1.0.0")]);
        shop
    }

    fn update(&self) -> Outcome {
        self.t.croft.exec(&["images", "--update", "-o", "json"])
    }

    fn commits(&self) -> String {
        self.repo.git(&["rev-list", "--count", "main"])
    }

    #[track_caller]
    fn wait_for_image(&self, image: &str) {
        self.t.wait_for_field(WEB, IMAGE, self.registry.image(image));
    }

    /// Waits until `croft status` has an entry with all these words among its `problems` or `notes`.
    #[track_caller]
    fn wait_for_status(&self, list: &str, words: &[&str]) {
        wait_until(&format!("the status has {words:?} in its {list}"), || {
            let status: Value = serde_json::from_str(&self.t.croft.status().stdout).unwrap_or_default();
            items(&status[list]).iter().any(|entry| words.iter().all(|word| entry.to_string().contains(word)))
        });
    }

    /// Waits until two more rounds have begun, so that one has run from start to end.
    fn wait_for_a_round(&self) {
        self.registry.take_pulls();
        let mut listings = 0;
        wait_until("two more tag listings", || {
            listings += self.registry.take_lines().iter().filter(|line| line.ends_with("/tags/list")).count();
            listings >= 2
        });
    }
}

fn reasons(outcome: &Outcome) -> Vec<String> {
    items(&outcome.json()["images"]).iter().map(|row| text(&row["reason"]).to_owned()).collect()
}

/// The values of a Flux v1 tenant: no ClusterRole, and no `allowedNamespaces`.
#[test]
fn a_flux_tenant_gets_a_pushed_image_deployed_with_rights_in_one_namespace() {
    let shop = Shop::new(&["shop/web:1.0.0"]);
    let Shop { t, repo, registry } = &shop;
    let (server, key) = (SshServer::new(repo.path()), SshKey::new(KeyType::Ed25519));
    server.authorize(&key.public);
    let git_secret = json!({"identity": key.private, "known_hosts": server.known_hosts()});
    t.create(&object("v1", "Secret", "flux-git").with("/stringData", git_secret));
    registry.require_token("shop/web", false);
    t.create(&pull_secret(registry));

    let values =
        std::fs::read_to_string(croft_test_tools::repository_root().join("examples/values/flux-v1-tenant.yaml"))
            .unwrap();
    std::fs::write(t.croft.values(), values).unwrap();
    let web = deployment("web", &registry.image("shop/web:1.0.0"))
        .annotated("fluxcd.io/automated", "true")
        .annotated("fluxcd.io/tag.app", "semver:~1")
        .with("/spec/template/spec/imagePullSecrets", json!([{"name": "pull"}]));
    let first = repo.write("src/web.yaml", documents(&[web])).commit("Add the shop");

    let mut audit = t.audit();
    let changed = format!(
        "git.url={},git.pollInterval=1s,registry.automationInterval=1s,registry.insecureHosts={}",
        server.url(),
        registry.host()
    );
    let agent = t.croft.start(&["run", "--set", &changed]);
    shop.wait_for_image("shop/web:1.0.0");
    wait_until("the tag is at the first commit", || repo.find("flux").as_ref() == Some(&first));

    registry.push("shop/web:1.1.0");
    shop.wait_for_image("shop/web:1.1.0");
    let expected = format!("flux {first} Auto-release {}", registry.image("shop/web:1.1.0"));
    assert_eq!(repo.git(&["log", "-1", "--format=%an %P %s", "main"]), expected);
    wait_until("the tag is at croft's commit", || repo.find("flux") == Some(repo.head()));
    wait_until("the status has a success", || t.croft.status().json()["images"]["lastSuccess"].is_string());

    let output = agent.stop().succeeded().output();
    assert!(!output.contains(Registry::PASSWORD));
    let requests = audit.take();
    requests.forbidden().assert_none();
    requests.cluster_wide().assert_none();
}

fn pull_secret(registry: &Registry) -> Value {
    let data = json!({".dockerconfigjson": registry.docker_config(Registry::PASSWORD)});
    object("v1", "Secret", "pull").with("/type", "kubernetes.io/dockerconfigjson").with("/stringData", data)
}

#[test]
fn a_current_tag_that_the_registry_lacks_is_never_downgraded() {
    let shop = Shop::new(&["app:1.0.0", "app:1.1.0"]);
    shop.commit(&[shop.automated("web", "app:1.2.0")]);
    let agent = shop.t.croft.run();
    agent.wait_for_log(&["WARN", WEB, "does not list the current tag 1.2.0"]);
    shop.wait_for_a_round();
    assert_eq!((shop.commits().as_str(), agent.lines_with(&["does not list"]).len()), ("1", 1));
    shop.registry.push("app:1.3.0");
    shop.wait_for_image("app:1.3.0");
}

#[test]
fn every_page_of_tags_is_read_and_a_failed_page_fails_the_scan() {
    let shop = Shop::new(&["app:1.100.0", "app:1.349.0"]);
    shop.registry.add_tags("app:1.100.0", (101..349).map(|minor| format!("1.{minor}.0")));
    shop.registry.page_tags(100);
    shop.commit(&[shop.automated("web", "app:1.100.0")]);

    shop.registry.rule(|pull| pull.target.contains("last=1.299.0").then(|| Answer::status(500)));
    shop.update().exited(1).problem(WEB, &["HTTP 500"]);
    assert_eq!(shop.commits(), "1");

    shop.registry.rule(|_| None);
    shop.registry.take_pulls();
    assert_eq!(shop.update().succeeded().json()["images"][0]["candidate"], "1.349.0");
    assert_eq!(shop.registry.take_pulls().len(), 3 + 1);
}

#[test]
fn the_commit_changes_the_bytes_of_the_tag_and_nothing_else() {
    let shop = Shop::new(&["app:1.0.0", "app:1.1.0"]);
    let file = |tag: &str| {
        let (old, image) = (shop.registry.image("app:1.0.0"), shop.registry.image(&format!("app:{tag}")));
        format!(
            "---\n# Was {old}\n---\n---\napiVersion: apps/v1\nkind: Deployment\n\nmetadata:\n    name:   web\n    \
             annotations:\n        croft.sync/image.app: semver:^1\n        notes: |\n            image: {old}  \n\n\n\
             spec:\n  template:\n    spec:\n      containers:\n      -   name: app\n          image: \"{image}\"  # é\n---"
        )
    };
    shop.repo.write("web.yaml", file("1.0.0")).commit("Add web");
    shop.t.croft.exec(&["images"]).succeeded().mentions(&[WEB, "app", "semver:^1", "1.0.0", "1.1.0", "newest tag"]);
    assert_eq!(shop.commits(), "1");
    assert_eq!(shop.update().succeeded().json()["commit"], shop.repo.head());
    assert_eq!(String::from_utf8(shop.repo.read("main", "web.yaml")).unwrap(), file("1.1.0"));
}

#[test]
fn two_agents_that_push_at_once_both_land() {
    let shop = Shop::new(&["app:1.0.0", "app:1.1.0"]);
    for name in ["a", "b"] {
        shop.repo.write(&format!("{name}/web.yaml"), documents(&[shop.automated(name, "app:1.0.0")]));
    }
    let first = shop.repo.commit("Add both");
    // No push gets further until two are under way, so both build on the same commit.
    shop.repo.hook("pre-receive", "cat >>pushes; until [ $(wc -l <pushes) -ge 2 ]; do sleep 0.05; done");
    shop.repo.git(&["config", "receive.denyNonFastForwards", "true"]);

    let agents = ["a", "b"].map(|name| {
        let croft = shop.t.instance(name);
        shop.configure(croft.set("git.path", name));
        (croft.start(&["images", "--update"]), croft)
    });
    for (process, _croft) in agents {
        process.wait().succeeded();
    }
    assert_eq!((shop.commits(), shop.repo.find("main~2")), ("3".into(), Some(first)));
    assert_eq!(shop.repo.git(&["grep", "-l", "app:1.1.0", "main"]), "main:a/web.yaml\nmain:b/web.yaml");
    assert_eq!(std::fs::read_to_string(shop.repo.path().join("pushes")).unwrap().lines().count(), 3);
}

#[test]
fn a_reverted_tag_is_not_written_again_and_the_status_says_why() {
    let shop = Shop::due();
    let mut agent = shop.t.croft.run();
    shop.wait_for_image("app:1.1.0");
    shop.repo.write("all.yaml", shop.repo.read("main~", "all.yaml")).commit("Revert the release");
    shop.wait_for_image("app:1.0.0");
    shop.wait_for_status("notes", &[WEB, "1.1.0 was reverted"]);

    agent.stop().succeeded();
    shop.t.croft.clear_cache();
    agent = shop.t.croft.run();
    agent.wait_for_log(&["1.1.0 was reverted"]);
    assert_eq!(shop.commits(), "3");
    shop.registry.push("app:1.1.1");
    shop.wait_for_image("app:1.1.1");
}

#[test]
fn thousands_of_tags_cost_a_listing_and_retry_after_is_obeyed_and_logged_once() {
    let shop = Shop::new(&["app:1.0.0", "plain:1.0.0"]);
    for image in ["app:1.0.0", "plain:1.0.0"] {
        shop.registry.add_tags(image, (1..2000).map(|minor| format!("1.{minor}.0")));
    }
    shop.commit(&[shop.automated("web", "app:1.0.0"), deployment("plain", &shop.registry.image("plain:1.0.0"))]);
    // 200 pages, of which the hundred and first is turned away twice.
    shop.registry.page_tags(10);
    let mut seen = 0;
    shop.registry.rule(move |_| {
        seen += 1;
        matches!(seen, 101 | 102).then(|| Answer::status(429).header("retry-after", "1"))
    });
    let outcome = shop.update().succeeded();
    assert_eq!(outcome.json()["images"][0]["candidate"], "1.1999.0");
    assert_eq!(outcome.stderr.matches("Retry-After").count(), 1);

    let pulls = shop.registry.take_pulls();
    let (head, listing) = pulls.split_last().unwrap();
    assert_eq!((listing.len(), head.target.as_str()), (202, "/v2/app/manifests/1.1999.0"));
    assert!(listing.iter().all(|pull| pull.target.starts_with("/v2/app/tags/list")));
    assert!(pulls[100..103].windows(2).all(|pair| pair[1].at - pair[0].at >= Duration::from_secs(1)));
}

#[test]
fn a_stuck_or_failed_scan_is_reported_and_does_not_delay_syncing() {
    let shop = Shop::due();
    let (release, stuck) = std::sync::mpsc::channel::<()>();
    shop.registry.rule(move |_| stuck.recv().is_err().then(|| Answer::status(502)));
    shop.t.croft.set("http.listen", "127.0.0.1:0");
    let agent = shop.t.croft.run();
    wait_until("the scan has begun", || !shop.registry.take_pulls().is_empty());
    shop.commit(&[shop.automated("web", "app:1.0.0"), config_map("later", "1")]);
    shop.t.wait_for_object("ConfigMap/later");
    assert_eq!(agent.lines_with(&["cannot scan"]), [""; 0]);

    drop(release);
    shop.wait_for_status("problems", &[WEB, "ImageScanFailed", "HTTP 502"]);
    shop.t.croft.exec(&["status"]).mentions(&["HTTP 502"]);
    assert!(Web::of(&agent).metric(r#"croft_image_scans_total{result="failure"}"#) >= 1.0);
    shop.registry.rule(|_| None);
    shop.wait_for_image("app:1.1.0");
    wait_until("the problem is gone", || shop.t.croft.status().json()["problems"] == json!([]));
}

#[test]
fn rounds_that_find_nothing_write_nothing() {
    let shop = Shop::due();
    let _agent = shop.t.croft.run();
    shop.wait_for_image("app:1.1.0");
    wait_until("the commit is healthy", || shop.t.croft.status().json()["health"] == "Healthy");
    shop.wait_for_a_round();
    let mut audit = shop.t.audit();
    shop.wait_for_a_round();
    audit.take().writes().assert_none();
}

#[test]
fn without_the_right_to_push_updates_are_reported_and_syncing_goes_on() {
    let shop = Shop::due();
    shop.t.croft.set("git.readonly", true).set("git.syncTag", "synced");
    let _agent = shop.t.croft.run();
    shop.wait_for_status("notes", &[WEB, "1.1.0 is available", "git.readonly"]);
    assert_eq!(shop.repo.find("synced"), None);

    shop.repo.hook("pre-receive", "echo protected >&2; exit 1");
    shop.t.croft.set("git.readonly", false);
    shop.wait_for_status("problems", &[WEB, "1.1.0 is available", "refused the push"]);
    shop.wait_for_status("problems", &["the tag synced was not moved"]);
    shop.commit(&[shop.automated("web", "app:1.0.0"), config_map("later", "1")]);
    shop.t.wait_for_object("ConfigMap/later");

    shop.repo.hook("pre-receive", "exit 0");
    shop.wait_for_image("app:1.1.0");
    wait_until("the tag has moved", || shop.repo.find("synced") == Some(shop.repo.head()));
}

#[test]
fn a_pause_of_the_instance_or_of_the_object_stops_automation() {
    let shop = Shop::due();
    shop.t.croft.sync();
    shop.t.croft.exec(&["pause", "--reason", "incident"]).succeeded();
    shop.update().succeeded().mentions(&["paused", "incident"]);
    shop.registry.take_pulls();
    shop.t.croft.set("http.listen", "127.0.0.1:0");
    let agent = shop.t.croft.run();
    wait_until("three polls", || Web::of(&agent).metric(r#"croft_git_fetches_total{result="success"}"#) >= 3.0);
    assert_eq!(shop.registry.take_lines(), [""; 0]);

    shop.t.edit_field(WEB, "/metadata/annotations/croft.sync~1pause", "true");
    shop.t.croft.exec(&["resume"]).succeeded();
    shop.wait_for_a_round();
    assert_eq!(reasons(&shop.update().succeeded()), ["Held"]);
    assert_eq!(shop.commits(), "1");
    shop.t.edit_field(WEB, "/metadata/annotations/croft.sync~1pause", Value::Null);
    shop.wait_for_image("app:1.1.0");
}

#[test]
fn a_service_account_s_pull_secret_is_read_only_with_the_right_to() {
    let shop = Shop::of(Tenant::with_rights(&Rights::on(&["/configmaps", "apps/deployments"])), &["app:1.1.0"]);
    shop.registry.require_password();
    shop.t.create(&pull_secret(&shop.registry));
    shop.t.create(&service_account("runner").with("/imagePullSecrets", json!([{"name": "pull"}])));
    shop.commit(&[shop.automated("web", "app:1.0.0").with("/spec/template/spec/serviceAccountName", "runner")]);
    let mut audit = shop.t.audit();
    let refused = shop.update().exited(1);
    refused.problem(WEB, &["wants a login"]);
    refused.reported(WEB, &["may not get serviceaccounts"]);

    shop.t.account.grant(&shop.t, &Rights::on(&["/serviceaccounts", "/secrets"]));
    assert_eq!(reasons(&shop.update().succeeded()), ["Committed"]);
    audit.take().forbidden().assert_none();
}

#[test]
fn a_private_ca_comes_from_a_secret() {
    let shop = Shop::new(&["app:1.1.0"]);
    let (host, ca) = shop.registry.serve_tls();
    shop.commit(&[shop.automated("web", "app:1.0.0").with(IMAGE, format!("{host}/app:1.0.0"))]);
    shop.update().exited(1).problem(WEB, &["images.caSecretName"]);
    shop.t.croft.set("images.caSecretName", "registry-ca");
    shop.update().exited(1).mentions(&["registry-ca", "ca.crt"]);
    shop.t.create(&object("v1", "Secret", "registry-ca").with("/stringData", json!({"ca.crt": ca})));
    assert_eq!(reasons(&shop.update().succeeded()), ["Committed"]);
}

#[test]
fn one_sync_moves_the_tag_and_a_dry_run_does_not() {
    let shop = Shop::new(&[]);
    let commit = shop.commit(&[config_map("settings", "1")]);
    shop.t.croft.set("git.syncTag", "synced").set("sync.dryRun", true).try_sync();
    assert_eq!(shop.repo.find("synced"), None);
    shop.t.croft.set("sync.dryRun", false).sync();
    assert_eq!(shop.repo.find("synced"), Some(commit));
}

#[test]
fn a_listing_dates_only_some_tags_unless_it_is_asked_for_all_or_to_update() {
    let shop = Shop::new(&["app:m-old", "app:m-new"]);
    shop.registry.add_tags("app:m-old", (2..60).map(|number| format!("m-{number}")));
    shop.commit(&[shop.automated("web", "app:m-old").annotated("croft.sync/image.app", "glob:m-*")]);
    for (flags, reason, pulls) in
        [(&[][..], "TagsPending", 50), (&["--all-tags"], "UpdateAvailable", 60), (&["--update"], "Committed", 60)]
    {
        let outcome = shop.t.croft.exec(&[&["images", "-o", "json"], flags].concat()).succeeded();
        assert_eq!(outcome.json()["images"][0]["reason"], reason);
        assert_eq!(shop.registry.take_lines().iter().filter(|line| line.contains("/manifests/")).count(), pulls);
    }
}

#[test]
fn a_listing_says_why_it_has_no_candidate_when_many_tags_match() {
    let shop = Shop::new(&["app:m-old", "app:m-new"]);
    shop.registry.add_tags("app:m-old", (2..60).map(|number| format!("m-{number}")));
    shop.commit(&[shop.automated("web", "app:m-old").annotated("croft.sync/image.app", "glob:m-*")]);
    shop.t.croft.exec(&["images"]).succeeded().mentions(&["no candidate yet", "more than 50", "--all-tags"]);
}

#[test]
fn too_many_tags_bring_no_advice_to_delete_any() {
    let shop = Shop::new(&["app:1.0.0"]);
    shop.commit(&[shop.automated("web", "app:1.0.0")]);
    let tags = json!({"tags": Vec::from_iter((0..=100_000).map(|number| number.to_string()))});
    shop.registry.rule(move |pull| pull.target.contains("/tags/list").then(|| Answer::json(&tags)));
    let output = shop.t.croft.exec(&["images"]).mentions(&["100,000 tags"]).output();
    assert!(!output.contains("delete"), "{output}");
}

#[test]
fn an_update_that_the_agent_pushes_is_a_notification() {
    let (shop, receiver) = (Shop::due(), Receiver::start());
    let target = receiver.target(&shop.t, "webhook", "hook").with("/events", json!(["imageUpdated"]));
    let _agent = shop.t.croft.set("notify", json!([target])).run();
    let told = receiver.expect(&["imageUpdated"]);
    assert_eq!(told["revision"], shop.repo.git(&["rev-parse", "main"]).trim());
    assert!([WEB, "app:1.0.0 to", "app:1.1.0"].iter().all(|word| text(&told["message"]).contains(word)), "{told}");
}
