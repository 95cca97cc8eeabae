//! Values that gave a valid pod and Service under Flux v1's chart.

use super::*;

const TENANT: &str = "git: {url: 'git@git.example:r'}\nclusterRole: {create: false}\n";

/// Upgrades a release of Flux as its tenant, so that the API server judges the result.
fn upgraded(values: &str) -> Tenant {
    let t = Tenant::new();
    let (helm, values) = (Helm::of(&t, "flux"), format!("{TENANT}{values}"));
    helm.install_flux(&values, &[]);
    helm.deploy(&values, &[]);
    t
}

fn volume<'a>(pod: &'a Value, name: &str) -> &'a Value {
    let found = pod["spec"]["volumes"].as_array().unwrap().iter().find(|volume| volume["name"] == name);
    found.unwrap_or(&Value::Null)
}

fn sidecar(volume: &str) -> String {
    format!("extraContainers: [{{name: side, image: x, volumeMounts: [{{name: {volume}, mountPath: /v}}]}}]\n")
}

#[test]
fn the_volumes_of_fluxs_pod_are_there_for_whatever_mounts_them() {
    let t = upgraded(
        "
ssh: {known_hosts: 'git.example ssh-rsa AAAA'}
gpgKeys: {secretName: private, configMapName: public}
registry: {dockercfg: {enabled: true, secretName: logins}}
extraVolumeMounts: [{name: git-keygen, mountPath: /keygen}]
initContainers:
  first:
    image: x
    volumeMounts: [{name: gpg-keys, mountPath: /a}, {name: gpg-public-keys, mountPath: /b}, {name: git-key, mountPath: /c}]
extraContainers:
- name: side
  image: x
  volumeMounts: [{name: git-key, mountPath: /a}, {name: sshdir, mountPath: /b}, {name: docker-credentials, mountPath: /c}]
",
    );
    let pod = t.field("Deployment/flux-croft", "/spec/template");
    for (name, pointer, value) in [
        ("git-key", "/secret/secretName", "flux-git-deploy"),
        ("git-keygen", "/emptyDir/medium", "Memory"),
        ("docker-credentials", "/secret/secretName", "logins"),
        ("gpg-keys", "/secret/secretName", "private"),
        ("gpg-public-keys", "/configMap/name", "public"),
        ("sshdir", "/configMap/name", "flux-ssh-config"),
    ] {
        assert_eq!(volume(&pod, name).pointer(pointer), Some(&json!(value)), "{name}");
    }
    assert_eq!(t.field("ConfigMap/flux-ssh-config", "/data/known_hosts"), "git.example ssh-rsa AAAA\n");
}

#[test]
fn the_key_is_a_volume_only_if_it_is_mounted_and_not_defined() {
    let key = |values: &str| volume(template("flux", &format!("compat: flux-v1\n{values}")).pod(), "git-key").clone();
    let mounted = sidecar("git-key");
    assert_eq!(key(""), Value::Null);
    assert_eq!(key(&format!("{mounted}git: {{secretName: mine}}"))["secret"]["secretName"], "mine");
    assert_eq!(
        key(&format!("{mounted}extraVolumes: [{{name: git-key, emptyDir: {{}}}}]")),
        json!({"name": "git-key", "emptyDir": {}})
    );
}

#[test]
fn only_a_cluster_ip_service_is_headless() {
    let t = upgraded("service: {type: NodePort, createClusterIP: false}");
    assert_eq!(t.field("Service/flux", "/spec/type"), "NodePort");
    let balanced = template("flux", "service: {type: LoadBalancer, createClusterIP: false}");
    assert_eq!(balanced.one("Service")["spec"].get("clusterIP"), None);
}

#[test]
fn what_named_fluxs_container_or_relied_on_its_pod_still_fits() {
    let t = upgraded(
        "
annotations: {container.apparmor.security.beta.kubernetes.io/flux: runtime/default}
extraEnvs: [{name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
initContainers: {first: {image: x, securityContext: {runAsUser: 0}}}
extraContainers: [{name: side, image: x, securityContext: {runAsUser: 0}}, {name: other, image: x}]
",
    );
    let pod = t.field("Deployment/flux-croft", "/spec/template");
    let profile = &pod["metadata"]["annotations"]["container.apparmor.security.beta.kubernetes.io/croft"];
    assert_eq!(profile, "runtime/default");
    assert_eq!(pod["spec"]["containers"][0]["env"].as_array().unwrap().len(), 1);
    // The kubelet would not start a container as root under the pod's `runAsNonRoot`.
    let non_root = |container| pod.pointer(&format!("/spec/{container}/securityContext/runAsNonRoot"));
    let (no, containers) = (json!(false), ["initContainers/0", "containers/1", "containers/2"]);
    assert_eq!(containers.map(non_root), [Some(&no), Some(&no), None]);
}

#[test]
fn a_pod_that_would_be_invalid_is_refused_with_the_cause() {
    for (values, words) in [
        (format!("compat: flux-v1\n{}", sidecar("kubedir")), ["side", "kubedir", "extraVolumes"]),
        (sidecar("git-key"), ["side", "git-key", "compat"]),
        ("extraVolumes: [{name: croft-tmp, emptyDir: {}}]".into(), ["extraVolumes", "croft-tmp", "rename"]),
        ("extraContainers: [{name: croft, image: x}]".into(), ["extraContainers", "croft", "rename"]),
        (
            "extraVolumeMounts: [{name: croft-tmp, mountPath: /etc/croft}]".into(),
            ["extraVolumeMounts", "/etc/croft", "another path"],
        ),
    ] {
        try_template("flux", &values).exited(1).mentions(&words);
    }
}

#[test]
fn such_a_refusal_comes_before_anything_changes() {
    let t = Tenant::new();
    let (helm, values) = (Helm::of(&t, "flux"), format!("{TENANT}{}", sidecar("kubedir")));
    helm.install_flux(&values, &[]);
    let mut audit = t.audit();
    helm.chart("upgrade", &values, &[]).exited(1).mentions(&["kubedir"]);
    assert_eq!(audit.take().object_writes().lines(), [""; 0]);
}
