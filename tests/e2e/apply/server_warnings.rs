//! What the API server accepts with a warning.

use base64::prelude::{BASE64_STANDARD, Engine};
use croft_tests::prelude::*;

const NIGHTLY: &str = "CronJob/nightly";

/// The JSON output of `diff`, `check --server` and `sync`, in that order.
fn reports(t: &Tenant) -> [Outcome; 3] {
    let check = ["check", "--server", t.work_tree().to_str().unwrap(), "-o", "json"];
    [t.croft.exec(&["diff", "-o", "json"]).exited(1), t.croft.exec(&check).succeeded(), t.croft.sync()]
}

#[test]
fn pod_security_warning_is_a_note_until_the_manifest_is_mended() {
    let t = Tenant::new();
    t.edit(&format!("Namespace/{}", t.name), json!({}).labelled("pod-security.kubernetes.io/enforce", "baseline"));
    let breaking = cron_job("nightly", "app:1").with("/spec/jobTemplate/spec/template/spec/hostPID", true);
    wait_until("the level is enforced", || {
        t.api().post(&format!("{}?dryRun=All", t.path("Pod")), &pod("a").with("/spec/hostPID", true)).code == 403
    });
    t.commit(&[breaking]);
    for report in reports(&t) {
        report.reported(NIGHTLY, &["ServerWarning", "PodSecurity", "hostPID", "cronjob-nightly.yaml"]);
    }
    t.assert_settled();
    t.croft.exec(&["sync"]).succeeded().mentions(&["note", "would violate PodSecurity \"baseline:latest\""]);

    t.commit(&[cron_job("nightly", "app:1")]);
    for report in reports(&t) {
        assert_eq!(report.json()["notes"], json!([]));
    }
}

#[test]
fn deprecation_in_an_early_wave_is_still_a_note_when_the_sync_ends() {
    let t = Tenant::new();
    let (definition, one) = t.plan_custom_kind();
    t.install(&definition.with("/spec/versions/0/deprecated", true));
    let one = one.annotated("croft.sync/wave", "-2");
    t.commit(&[one.clone(), deployment("web", "app:1").annotated("croft.sync/wave", "-1"), canary()]);
    for report in reports(&t) {
        report.reported(&id(&one), &["is deprecated"]);
    }
}

#[test]
fn warning_that_quotes_a_secret_is_withheld() {
    const MARKER: &str = "m4rker-0f-the-secret";
    let t = Tenant::new();
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": t.name}});
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["secrets"]});
    let message = format!("'too weak: {MARKER}, stored as ' + string(object.data.key)");
    let policy = json!({"matchConstraints": {"namespaceSelector": selector, "resourceRules": [rule]},
                        "validations": [{"expression": "false", "messageExpression": message}]});
    let binding = json!({"policyName": t.name, "validationActions": ["Warn"]});
    for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)] {
        t.create(&object("admissionregistration.k8s.io/v1", kind, &t.name).with("/spec", spec));
    }
    wait_until("the policy quotes the value", || {
        let probe = secret("probe", MARKER).to_string();
        t.kubectl(&["create", "--dry-run=server", "--validate=false", "--filename", "-"], &probe)
            .stderr
            .contains(MARKER)
    });

    t.commit(&[secret("token", MARKER)]);
    let mut shown = String::new();
    for report in reports(&t) {
        report.reported("Secret/token", &["ValidatingAdmissionPolicy", "withheld"]);
        shown += &report.output();
    }
    shown += &t.get(STATE).to_string();
    assert!(!shown.contains(MARKER) && !shown.contains(BASE64_STANDARD.encode(MARKER).trim_end_matches('=')));
}
