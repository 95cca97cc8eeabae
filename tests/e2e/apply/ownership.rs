//! Objects that exist before croft does, or belong to someone else.

use croft_tests::prelude::*;

const FORCE: &str = "croft.sync/force";

/// For each tool, an object with its marks and a word that names the owner.
fn owned_by_others(t: &Tenant) -> [(Value, &'static str); 4] {
    let helm = config_map("helm", "theirs")
        .labelled("app.kubernetes.io/managed-by", "Helm")
        .annotated("meta.helm.sh/release-name", "their-release")
        .annotated("meta.helm.sh/release-namespace", &t.name);
    let tracking = format!("their-app:/ConfigMap:{}/argo", t.name);
    let argo = config_map("argo", "theirs").annotated("argocd.argoproj.io/tracking-id", &tracking);
    let flux = config_map("flux", "theirs")
        .labelled("kustomize.toolkit.fluxcd.io/name", "their-apps")
        .labelled("kustomize.toolkit.fluxcd.io/namespace", "flux-system");
    let set = config_map("set", "theirs").with(PART_OF, "applyset-0eFHV8ySqp7XoShsGvyWFQD3s96yqwHmzc4e0HR1dsY-v1");
    [(helm, "their-release"), (argo, "their-app"), (flux, "their-apps"), (set, "applyset-0eFHV8y")]
}

#[test]
fn object_of_no_tool_is_adopted_in_place_and_loses_no_field() {
    let t = Tenant::new();
    let by_hand = deployment("web", "app:0").labelled("by", "hand").with(&format!("{CONTAINER}/workingDir"), "/srv");
    let uid = t.create(&by_hand)["metadata"]["uid"].take();
    for image in ["app:1", "app:2"] {
        t.deploy(&[deployment("web", image), canary()]);
        assert_eq!(t.field("Deployment/web", IMAGE), image);
    }
    assert_eq!(t.uid("Deployment/web"), uid);
    assert_eq!(t.field("Deployment/web", "/metadata/labels/by"), "hand");
    assert_eq!(t.field("Deployment/web", &format!("{CONTAINER}/workingDir")), "/srv");

    t.deploy(&[canary()]);
    assert!(!t.exists("Deployment/web"));
}

#[test]
fn object_of_another_tool_is_refused_by_its_owners_name_unless_forced() {
    // A few new objects are looked up one by one, and many through a list.
    for (others, forced_by_setting) in [(0, false), (40, true)] {
        let t = Tenant::new();
        let theirs = owned_by_others(&t);
        let mut ours: Vec<_> = theirs.iter().map(|(o, _)| config_map(text(&o["metadata"]["name"]), "ours")).collect();
        let before: Vec<_> = theirs.iter().map(|(object, _)| t.create(object)).collect();
        let sync = t.deploy_fails(&[ours.clone(), config_maps("map", others)].concat());
        assert_eq!(sync.problem_objects().len(), theirs.len());
        for ((object, owner), before) in theirs.iter().zip(&before) {
            sync.problem(&id(object), &[owner, "force"]);
            assert_eq!(&t.get(&id(object)), before);
        }

        if forced_by_setting {
            t.croft.set("sync.force", true);
        } else {
            ours = ours.into_iter().map(|object| object.annotated(FORCE, "true")).collect();
        }
        t.deploy(&[ours, config_maps("map", others)].concat());
        for before in &before {
            assert_eq!(t.field(&id(before), "/data/key"), "ours");
            assert_eq!(t.uid(&id(before)), before["metadata"]["uid"]);
        }
        // Once taken, they are croft's without force.
        t.croft.set("sync.force", false);
        t.assert_settled();
    }
}

/// The tenant's croft follows `giver/`, and the returned one `taker/`. Both have synced, with the object in `giver/`.
fn two_instances(object: &Value) -> (Tenant, Croft) {
    let t = Tenant::new();
    let taker = t.instance("taker");
    put_in(&t, "giver", object);
    t.croft.set("git.path", "giver").sync();
    taker.set("git.path", "taker").sync();
    (t, taker)
}

fn put_in(t: &Tenant, folder: &str, object: &Value) -> String {
    t.commit_files(&[
        ("giver/own.yaml".to_owned(), documents(&[canary()])),
        ("taker/own.yaml".to_owned(), documents(&[config_map("takers", "1")])),
        (format!("{folder}/moved.yaml"), documents(std::slice::from_ref(object))),
    ])
}

fn assert_handed_over(given: &Value, taken: &Value) {
    for taker_first in [true, false] {
        let (t, taker) = two_instances(given);
        let uid = t.uid(&id(given));
        put_in(&t, "taker", taken);
        if taker_first {
            taker.try_sync();
        }
        t.croft.try_sync();
        taker.sync();
        t.croft.sync();
        assert!(t.exists(&id(given)));
        assert_eq!(t.uid(&id(given)), uid, "taker first: {taker_first}");
        assert_eq!(t.field(&id(given), PART_OF), t.field("ConfigMap/takers", PART_OF));
    }
}

#[test]
fn claim_that_the_taker_forces_keeps_its_uid_whichever_syncs_first() {
    assert_handed_over(&volume_claim("data"), &volume_claim("data").annotated(FORCE, "true"));
}

#[test]
fn object_that_the_giver_marked_to_be_kept_keeps_its_uid_whichever_syncs_first() {
    assert_handed_over(&service("web").annotated("croft.sync/prune", "false"), &service("web"));
}

#[test]
fn file_moved_within_one_branch_keeps_its_uid_with_no_mark() {
    assert_handed_over(&service("web"), &service("web"));
    assert_handed_over(&volume_claim("data"), &volume_claim("data"));
}

#[test]
fn object_of_another_croft_is_refused_by_that_instances_name() {
    let (t, taker) = two_instances(&volume_claim("data"));
    let uid = t.uid("PersistentVolumeClaim/data");
    put_in(&t, "taker", &volume_claim("data"));
    taker.sync_fails().problem("PersistentVolumeClaim/data", &["croft", "force"]);
    t.croft.try_sync();
    assert!(t.exists("PersistentVolumeClaim/data"));
    assert_eq!(t.uid("PersistentVolumeClaim/data"), uid);
}

#[test]
fn running_agent_neither_takes_back_nor_deletes_what_another_has_taken() {
    let moved = config_map("moved", "1");
    let (t, taker) = two_instances(&moved);
    let uid = t.uid("ConfigMap/moved");
    t.croft.set("git.pollInterval", "1h");
    let giver = t.run_again();
    let mut audit = t.audit();
    put_in(&t, "taker", &moved.annotated(FORCE, "true"));
    // The giver gets to see each step of the takeover before the next.
    let (proxy, namespace) = (taker.behind_proxy(), t.namespace.clone());
    proxy.rule(move |call| {
        if call.is_write() && call.path().ends_with("/moved") {
            namespace.delete("ConfigMap/canary");
            namespace.wait_for_object("ConfigMap/canary");
        }
        Action::Forward
    });
    taker.sync();
    t.wait_for_repair();
    giver.stop();

    t.croft.sync();
    let by_the_giver = |request: &Request| request.verb == "delete" || !request.uri.contains("croft-taker");
    audit.take().object_writes().filter(|request| request.name == "moved" && by_the_giver(request)).assert_none();
    assert_eq!(t.uid("ConfigMap/moved"), uid);
    assert_eq!(t.field("ConfigMap/moved", PART_OF), t.field("ConfigMap/takers", PART_OF));
}

#[test]
fn field_of_a_taken_object_goes_when_it_leaves_git() {
    let moved = config_map("moved", "1").with("/data/second", "2");
    let (t, taker) = two_instances(&moved);
    put_in(&t, "taker", &moved.annotated(FORCE, "true"));
    taker.sync();
    put_in(&t, "taker", &config_map("moved", "1"));
    taker.sync();
    assert_eq!(t.field("ConfigMap/moved", "/data"), json!({"key": "1"}));
}

#[test]
fn manifest_cannot_pass_for_a_member_of_another_instance_by_its_labels() {
    let (t, taker) = two_instances(&config_map("moved", "1"));
    let theirs = t.field("ConfigMap/takers", PART_OF);
    put_in(&t, "giver", &config_map("moved", "1").with(PART_OF, theirs.clone()));
    t.croft.try_sync();
    taker.sync();
    assert!(t.exists("ConfigMap/moved"));
    assert_ne!(t.field("ConfigMap/moved", PART_OF), theirs);
}

#[test]
fn state_of_another_instance_is_refused() {
    let (t, taker) = two_instances(&config_map("moved", "1"));
    put_in(&t, "giver", &config_map("taker-state", "1"));
    t.croft.sync_fails().problem("ConfigMap/taker-state", &[]);
    assert!(t.field("ConfigMap/taker-state", "/data/key").is_null());
    taker.sync();
}
