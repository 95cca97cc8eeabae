//! `croft status -A` and `-n a,b`.

use croft_tests::prelude::*;

fn status(t: &Tenant, arguments: &[&str]) -> Outcome {
    Outcome::of(t.croft.bare_command(&[&["status"], arguments].concat()), "")
}

#[test]
fn each_instance_gets_a_line_and_one_that_is_not_in_sync_or_cannot_be_read_fails_it() {
    let (a, b) = (Tenant::new(), Tenant::new());
    let commit = a.commit(&[config_map("a", "1")]);
    a.croft.sync();
    b.deploy(&[config_map("b", "1")]);
    let both = format!("{},{}", a.name, b.name);
    let partly = status(&a, &["-n", &both]).exited(1);
    partly.mentions(&[&commit[..7], &format!("may not list ConfigMaps in the namespace {}", b.name)]);

    a.account.grant(&b, &Rights::Admin);
    assert_eq!(status(&a, &["-n", &both]).succeeded().stdout.lines().count(), 3);
    b.deploy_fails(&[config_map("far", "1").in_namespace("elsewhere"), config_map("b", "1")]);
    let shown = status(&a, &["-n", &both]).exited(1).stdout;
    assert!(shown.lines().any(|line| line.starts_with(&b.name) && line.contains("out of scope")), "{shown}");
    let list = status(&a, &["-n", &both, "-o", "json"]).exited(1).json();
    let of_a = items(&list).iter().find(|one| one["namespace"] == a.name.as_str());
    assert_eq!((items(&list).len(), of_a), (2, Some(&status(&a, &["-o", "json"]).json())));
    status(&a, &["-n", &both, "--wait"]).exited(2);
    status(&a, &["-n", &format!("{},Not_A_Name", a.name)]).exited(2);
}

#[test]
fn all_namespaces_needs_the_right_and_says_what_to_do_without_it() {
    let (a, b) = (Tenant::new(), Tenant::new());
    // Other tests' instances are in the same cluster.
    let name = format!("of-{}", a.name);
    for t in [&a, &b] {
        t.commit(&[config_map("a", "1")]);
        t.instance(&name).sync();
    }
    status(&a, &["-A"]).exited(1).mentions(&["-n a,b"]);
    a.account.grant_cluster_wide(&Rights::on(&["/configmaps"]));
    let shown = status(&a, &["-A", "--name", &name]).succeeded();
    assert_eq!(shown.mentions(&[&b.name, "In sync"]).stdout.lines().count(), 3);
    assert_eq!(status(&a, &["-A", "--name", "nobody", "-o", "json"]).exited(1).json(), json!([]));
}
