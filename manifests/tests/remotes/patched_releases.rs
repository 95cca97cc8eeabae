//! What is known of a release's objects is still known once Kustomize has changed them.

use croft_manifests::release::*;

use super::*;

/// Holds nothing but the record of each release.
#[derive(Default)]
pub struct Cluster(BTreeMap<ReleaseId, Vec<u8>>);

impl Host for Cluster {
    fn history(&self, release: &ReleaseId, _: &BTreeMap<ReleaseId, String>) -> Result<History, String> {
        let progress = Progress { is_installed: Some(true), deployed_as: None, is_retry: false };
        let recorded = |record: &Vec<u8>| History::Recorded { revisions: read_record(record).unwrap(), progress };
        Ok(self.0.get(release).map_or(History::New, recorded))
    }

    fn has_another_version(&self, _: &Object) -> Result<bool, String> {
        Ok(false)
    }

    fn look_up(&self, _: &Query) -> Result<Answer, String> {
        Ok(Answer::Nothing)
    }

    fn allows_lookup(&self) -> bool {
        true
    }

    fn applies_definitions(&self) -> bool {
        false
    }
}

impl Cluster {
    #[track_caller]
    pub fn release(&mut self, tree: &Files, options: &Options, servers: &Servers) -> Contents {
        let (contents, errors) = Loader::default().with_remotes(tree, options, Some(self), servers);
        assert!(errors.is_empty(), "{}", shown(&errors));
        let record = |it: &Released| (it.id.clone(), write_record(std::slice::from_ref(&it.release)).unwrap());
        self.0.extend(contents.releases.iter().map(record));
        contents
    }

    /// Gives the revision's number too.
    #[track_caller]
    fn patch(&mut self, template: &str, settings: &str, rest: &str) -> (Loaded, u32) {
        let tree = files(&[
            ("kustomization.yaml", &format!("helmCharts: [{{name: db, releaseName: db, {settings}}}]\n{rest}")),
            ("charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}"),
            ("charts/db/templates/all.yaml", template),
        ]);
        let Contents { objects, skipped, warnings, releases, .. } =
            self.release(&tree, &rendering(&[]), &Servers::default());
        assert!(objects.iter().filter(|it| it.from_chart()).all(|it| *it.release_origin() == releases[0].origin));
        (Loaded { objects, skipped, warnings }, releases[0].release.revision().number)
    }
}

fn hook(name: &str, events: &str) -> String {
    format!(
        "---\napiVersion: batch/v1\nkind: Job\nmetadata:\n  name: {name}\n  annotations: {{helm.sh/hook: '{events}'}}\n\
         spec: {{template: {{spec: {{containers: [{{name: c, image: '{name}:1'}}]}}}}}}\n"
    )
}

/// The hooks that run, in their order, and then those that are left alone.
fn hooks(loaded: &Loaded) -> Vec<String> {
    let show = |it: &Object| {
        it.hook_step()
            .map_or(format!("{:?} {}", it.role(), it.name()), |step| format!("{:?} {}", step.phase, it.name()))
    };
    loaded.objects.iter().filter(|object| object.kind() == "Job").map(show).collect()
}

#[test]
fn a_password_is_kept_and_hidden_wherever_kustomize_puts_it_unless_a_patch_sets_it() {
    let template = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n\
                    stringData: {a: '{{ randAlphaNum 20 }}', b: '{{ randAlphaNum 20 }}', host: '{{ .Values.host }}'}";
    let rest = "namePrefix: p-\nconfigMapGenerator: [{name: copy, literals: [a=, c=plain], options: {disableNameSuffixHash: true}}]\n\
                patches: [{target: {kind: Secret}, patch: '- {op: replace, path: /stringData/b, value: set}'}]\n\
                replacements: [{source: {kind: Secret, fieldPath: stringData.a}, targets: [{select: {name: copy}, fieldPaths: [data.a]}]}]";
    let mut cluster = Cluster::default();
    let [first, second] =
        ["one", "two"].map(|host| cluster.patch(template, &format!("valuesInline: {{host: {host}}}"), rest).0);
    let (secret, copy) = (object(&second, "Secret/p-db"), object(&second, "ConfigMap/p-copy"));
    assert_eq!(secret.value()["data"]["a"], object(&first, "Secret").value()["data"]["a"]);
    assert_eq!((&secret.value()["data"]["host"], &secret.value()["data"]["b"]), (&"dHdv".into(), &"c2V0".into()));
    assert_eq!(secret.generated_paths(), ["/data/a"]);
    assert_eq!(
        (secret.secret_paths(), copy.secret_paths()),
        (&["/data/a".to_owned()][..], &["/data/a".to_owned()][..])
    );
    assert_eq!(secret.annotations().count(), 0);

    let bare = "patches: [{patch: '{apiVersion: v1, kind: Secret, metadata: {name: db, annotations: null}}'}]";
    let (third, _) = cluster.patch(template, "valuesInline: {host: two}", bare);
    assert_eq!(third.objects[0].generated_paths(), ["/data/a", "/data/b"]);
}

#[test]
fn hooks_are_ordered_after_patches_and_a_patch_that_changes_one_is_an_upgrade() {
    let hooks_of = [("a", "pre-install"), ("b", "pre-install,pre-upgrade"), ("c", "post-install"), ("t", "test")];
    let template = hooks_of.map(|(name, events)| hook(name, events)).concat() + "---\n" + &config_map("m");
    let rest = "nameSuffix: -x\npatches:\n\
        - patch: '{apiVersion: batch/v1, kind: Job, metadata: {name: a, annotations: {helm.sh/hook-weight: \"5\"}}}'\n\
        - patch: '{$patch: delete, apiVersion: batch/v1, kind: Job, metadata: {name: c}}'\n\
        - patch: '{$patch: delete, apiVersion: batch/v1, kind: Job, metadata: {name: t}}'\n";
    let mut cluster = Cluster::default();
    let mut patch = |more: &str| {
        let (loaded, revision) = cluster.patch(&template, "", &format!("{rest}{more}"));
        (hooks(&loaded).join(", "), revision)
    };
    assert_eq!(patch(""), ("Pre b-x, Pre a-x".into(), 1));
    assert_eq!(patch("- patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: m}, data: {a: b}}'").1, 1);
    for _ in 0..2 {
        assert_eq!(patch("images: [{name: b, newTag: '2'}]"), ("Pre b-x, Dormant a-x".into(), 2));
    }
    assert_eq!(hooks(&Cluster::default().patch(&template, "skipHooks: true", "").0), [""; 0]);
    assert_eq!(Cluster::default().patch(&template, "", "").0.skipped.len(), 1);
    assert_eq!(Cluster::default().patch(&template, "skipTests: true", "").0.skipped.len(), 0);
}

#[test]
fn the_job_of_an_old_revision_keeps_its_new_name_and_never_stops_a_patch() {
    let mut cluster = Cluster::default();
    cluster.patch(&hook("old", "pre-install"), "", "namePrefix: p-");
    let new = hook("new", "pre-upgrade").replace("name: c,", "name: c, args: [a],");
    assert_eq!(hooks(&cluster.patch(&new, "", "namePrefix: p-").0), ["Pre p-new", "Dormant p-old"]);
    let patch =
        "patches: [{target: {kind: Job}, patch: '- {op: remove, path: /spec/template/spec/containers/0/args}'}]";
    assert_eq!(hooks(&cluster.patch(&new, "", patch).0), ["Pre new"]);
}
