//! Public URLs, served from elsewhere. A name under `.invalid` never resolves.

use croft_test_git::Repo;

use crate::support::*;

const CHARTS: &str = "https://charts.invalid/stable";

#[test]
fn a_mirror_serves_the_index_and_the_archives_that_it_names_in_full() {
    let (server, releases) = (FileServer::plain(), FileServer::plain());
    let archive = server.add_chart("db", "1.0.0", &[]);
    releases.put("v1/db-1.0.0.tgz", &archive);
    let on_disk = |server: &FileServer| format!("file://{}", server.path().display());
    for base in ["", CHARTS, "https://releases.invalid/v1"] {
        server.index(&["--url", base]);
        for place in [FileServer::url, on_disk] {
            let client = Client::with(vec![
                mirrored(CHARTS, &place(&server)),
                mirrored("https://releases.invalid", &place(&releases)),
            ]);
            let session = client.session(&[]);
            assert_eq!(*chart(&session, CHARTS, "db", "").unwrap().archive, archive);
            assert_eq!(client.refresh(&session.pins())[0].url, format!("{CHARTS}/db"));
        }
    }
    assert_eq!(releases.take_requests(), ["200 v1/db-1.0.0.tgz"]);
}

#[test]
fn a_mirror_on_disk_serves_files_and_repositories_and_nothing_beside_it() {
    let (folder, repo) = (FileServer::plain(), Repo::new());
    let id = repo.write("a", "base").commit("First");
    folder.put("mirror/raw/a b.yaml", "file");
    folder.put("mirror/index.yaml", "apiVersion: v1\nentries:\n  db:\n  - urls: [../outside]\n    version: 1.0.0\n");
    folder.put("outside", "marker");
    std::os::unix::fs::symlink(repo.path(), folder.path().join("mirror/base")).unwrap();
    let client =
        Client::with(vec![mirrored("https://h.invalid/org", &format!("file://{}/mirror/", folder.path().display()))]);

    let session = client.session(&[]);
    assert_eq!(file(&session, "https://h.invalid/org/raw/a%20b.yaml?raw=true").unwrap(), "file");
    assert_eq!(repository(&session, "https://h.invalid/org/base.git", "").unwrap(), (id, "base".into()));
    fails(file(&session, "https://h.invalid/org/raw/none"), Missing, "does not exist");
    fails(file(&session, "https://h.invalid/org/base"), Missing, "is not a file");
    fails(file(&session, "https://h.invalid/org/..%2Foutside"), Refused, "..");
    fails(chart(&session, "https://h.invalid/org", "db", ""), Refused, "does not follow");

    folder.put("mirror/raw/a b.yaml", "next");
    assert_eq!(
        file(&client.session(&client.refresh(&session.pins())), "https://h.invalid/org/raw/a%20b.yaml?raw=true")
            .unwrap(),
        "next"
    );
}
