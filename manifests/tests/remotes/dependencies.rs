//! Dependencies that are not in `charts/`, held against `helm dependency update`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::patched_releases::Cluster;
use super::*;

const TEMPLATE: &str =
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Chart.Name }}'}, data: {v: '{{ .Chart.Version }}'}}";

fn servers() -> Servers {
    let with = |servers: Servers, version| servers.with_chart("db", version, &[("templates/a.yaml", TEMPLATE)]);
    ["1.0.0", "1.1.0"].into_iter().fold(Servers::default(), with)
}

fn chart(dependencies: &str) -> Files {
    files(&[("Chart.yaml", &format!("apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies:\n{dependencies}"))])
}

/// Serves the files of `folder` on loopback, and gives the URL.
fn serve(folder: &Path) -> String {
    let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), folder.to_owned());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head =
                Vec::from_iter(BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
            let name = head.first().and_then(|line| line.split(['/', ' ']).nth(2)).unwrap_or_default();
            let body = std::fs::read(folder.join(name)).unwrap_or_default();
            let head = format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    url
}

#[test]
fn helms_lock_is_obeyed_and_gives_the_same_release_as_committing_the_archives() {
    let (servers, folder) = (servers(), tempfile::tempdir().unwrap());
    let archive = &servers.charts[&("db".into(), "1.0.0".into())];
    std::fs::write(folder.path().join("db-1.0.0.tgz"), archive).unwrap();
    output_of(&mut run("helm", folder.path(), &["repo", "index", "."]), b"").unwrap();
    let url = serve(folder.path());
    let listed = format!(
        "- {{name: db, version: '>=1.0.0 <2', repository: '{url}', alias: first, tags: [a&b], enabled: true}}\n\
         - {{name: db, version: ^1, repository: '{url}', condition: db.on, import-values: [x, {{parent: p, child: c}}]}}"
    );
    let unlocked = chart(&listed).with("values.yaml", "db: {'on': false}");
    unlocked.write_to(&folder.path().join("app"));
    output_of(&mut run("helm", folder.path(), &["dependency", "update", "app"]), b"").unwrap();
    let lock = std::fs::read_to_string(folder.path().join("app/Chart.lock")).unwrap();
    let (locked, options) = (unlocked.clone().with("Chart.lock", lock.replace('\n', "\r\n")), rendering(&[]));

    let mut cluster = Cluster::default();
    let vendored = cluster.release(&locked.clone().with("charts/db-1.0.0.tgz", archive), &options, &servers);
    assert_eq!(servers.take_asked(), [""; 0]);
    let fetched = cluster.release(&locked, &options, &servers);
    assert_eq!(servers.take_asked(), ["chart db 1.0.0"; 2]);
    assert_eq!(fetched.releases[0].release.revision(), vendored.releases[0].release.revision());
    assert_eq!(Vec::from_iter(fetched.objects.iter().map(Object::name)), ["first"]);

    let newest = cluster.release(&unlocked, &options, &servers);
    assert_eq!(newest.objects[0].value()["data"]["v"], "1.1.0");
    assert_eq!(newest.releases[0].release.revision().number, 2);
    let changed = chart(&listed.replace("^1", "^1.1")).with("Chart.lock", lock);
    servers.refuse(&changed, &no_programs(), &["Chart.lock: the lock is out of step", "helm dependency update"]);
}

#[test]
fn a_local_dependency_has_its_own_fetched_and_a_digest_keeps_its_alias() {
    let requirements = format!("dependencies: [{{name: db, version: 1.0.0, repository: '{CHARTS}', alias: inner}}]");
    let tree = chart(
        "- {name: lib, version: 1.0.0, repository: 'file://lib'}\n\
         - {name: db, version: 'sha256:00', repository: 'oci://registry.invalid/charts', alias: pinned}",
    );
    let tree = tree.with("lib/Chart.yaml", "{apiVersion: v1, name: lib, version: 1.0.0}");
    let loaded = servers().load(&tree.with("lib/requirements.yaml", requirements), &rendering(&[]));
    assert_eq!(names(&loaded), ["ConfigMap/inner", "ConfigMap/pinned"]);
}

#[test]
fn a_dependency_that_cannot_be_fetched_is_an_error_at_its_line() {
    let cases = [
        ("version: 1.0.0, repository: '@stable'", "helm repo list"),
        ("version: 1.0.0, repository: 'alias:stable'", "helm repo list"),
        ("version: 1.0.0, repository: 's3://bucket'", "is not an https://"),
        ("repository: 'https://a.invalid'", "has no `version`"),
        ("version: 9.0.0, repository: 'https://a.invalid'", "chart db 9.0.0 is not there; wait"),
    ];
    for (fields, cause) in cases {
        let tree = chart(&format!("- {{name: db, {fields}}}"));
        Servers::default().refuse(&tree, &no_programs(), &["Chart.yaml:5", cause]);
    }
}
