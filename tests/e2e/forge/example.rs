//! `examples/environments`: from a pull request to production.

use std::fs;
use std::process::Command;

use croft_test_tools::repository_root;
use croft_tests::rollouts::*;

use super::*;

const SOAK: &str = "3s";

#[test]
fn a_refused_pull_request_is_mended_and_reaches_production_once_staging_has_been_healthy() {
    let (dev, staging, production) = (Tenant::new(), Tenant::new(), Tenant::new());
    let scene @ Scene { t: dev, gitea } = &Scene { t: dev, gitea: Gitea::start() };
    let mut copy = Command::new("cp");
    copy.arg("-r").arg(repository_root().join("examples/environments/.")).arg(dev.work_tree());
    Outcome::of(copy, "").succeeded();
    let first = scene.push("main", &[]);
    let read = |path: &str| fs::read_to_string(dev.work_tree().join(path)).unwrap();
    let _agents = [(dev, "dev"), (&staging, "staging"), (&production, "production")].map(|(t, name)| {
        let values = read(&format!("values/{name}.yaml")).replace("shop-staging", &staging.name).replace("1h", SOAK);
        let values: Value = serde_yaml::from_str(&values).unwrap();
        values.as_object().unwrap().iter().for_each(|(key, value)| _ = t.croft.set(key, value.clone()));
        connect(t, gitea);
        t.croft.give(&["kustomize"]);
        t.croft.run()
    });
    let make_healthy = |t: &Tenant, image: &str, commit: &str| {
        t.wait_for_field("Deployment/web", IMAGE, image);
        wait_until("its pods are ready", || {
            let unready =
                |pod: &Value| pod["spec"]["containers"][0]["image"] == image && pod["status"]["phase"] != "Running";
            t.list("Pod")
                .iter()
                .filter(|pod| unready(pod))
                .for_each(|pod| t.make_ready(&format!("Pod/{}", text(&pod["metadata"]["name"]))));
            let status = t.stored_status();
            status["revision"]["id"] == commit && status["health"] == "Healthy"
        });
    };
    gitea.set_status(&first, "ci/test", "success");
    for t in [dev, &staging, &production] {
        make_healthy(t, "nginx:1.27.0", &first);
    }

    let upgraded = read("base/deployment.yaml").replace("1.27.0", "1.27.1");
    let without_banner = read("base/kustomization.yaml").replace("  - banner.yaml\n", "");
    let (pull, bad) = scene.propose(
        "topic",
        &[
            ("base/deployment.yaml", upgraded.replace("app: web", "app: shop")),
            ("base/kustomization.yaml", without_banner),
            ("base/banner.yaml", String::new()),
        ],
    );
    let review = |head: &str, state: &str| {
        let name = format!("croft/{}/croft/review", production.name);
        wait_until(state, || gitea.statuses(head).iter().any(|it| it["context"] == name && it["status"] == state));
        <[Value; 1]>::try_from(gitea.comments(pull)).unwrap()[0].clone()
    };
    let red = review(&bad, "failure");
    assert_in_order(
        text(&red["body"]),
        &["### Refused", "Deployment/web", "spec.selector cannot be changed", "held", "ConfigMap/banner"],
    );
    let green = review(&scene.push("topic", &[("base/deployment.yaml", upgraded)]), "success");
    assert_eq!(green["id"], red["id"]);
    assert_in_order(
        text(&green["body"]),
        &["### Accepted", "Would be deleted", "ConfigMap/banner", "` nginx:1.27.0 ` → ` nginx:1.27.1 `"],
    );

    let merged = gitea.merge(pull);
    make_healthy(dev, "nginx:1.27.1", &merged);
    wait_for_entry(&staging, &[&merged[..7], "ci/test, which is not set"]);
    gitea.set_status(&merged, "ci/test", "success");
    staging.wait_for_field("Deployment/web", IMAGE, "nginx:1.27.1");
    wait_for_entry(&production, &[&merged[..7], "which is pending"]);
    assert_eq!(production.field("Deployment/web", IMAGE), "nginx:1.27.0");
    let before_health = std::time::Instant::now();
    make_healthy(&staging, "nginx:1.27.1", &merged);
    production.wait_for_field("Deployment/web", IMAGE, "nginx:1.27.1");
    // Gitea's times are in whole seconds.
    assert!(before_health.elapsed().as_secs() >= 2);
    production.wait_until_gone("ConfigMap/banner");
}
