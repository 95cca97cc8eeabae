//! The cache: bounded, shared, damaged and full.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use croft_test_git::{HttpServer, Repo};

use crate::support::*;

#[test]
fn a_damaged_file_is_never_used() {
    let server = FileServer::plain();
    let (archive, url) = (server.add_chart("db", "1.0.0", &[]), server.url());
    let client = Client::allowing(&[&url]);
    let pins = client.pins(|session| chart(session, &url, "db", ""));
    let files = client.files();
    assert_eq!(files.len(), 4);
    for path in files {
        let mut bytes = fs::read(&path).unwrap();
        let last = bytes.len() - 5;
        bytes[last] ^= 1;
        for known in [&pins[..], &[]] {
            fs::write(&path, &bytes).unwrap();
            assert_eq!(*chart(&client.session(known), &url, "db", "").unwrap().archive, archive);
        }
    }
}

#[test]
fn the_cache_stays_within_its_limit_and_spares_what_any_instance_retains() {
    let (server, repo) = (FileServer::plain(), Repo::new());
    repo.write("a", noise(9, 200_000)).commit("First");
    let (kept, dropped) = (HttpServer::plain(&repo), HttpServer::plain(&repo));
    let mut client = Client::allowing(&[&server.url(), &kept.url(), &dropped.url()]);
    let url = server.put("kept", noise(0, 200_000));
    let retained = client.pins(|session| repository(session, &kept.url(), "").and(file(session, &url)));
    client.fetcher.retain(&retained);
    let other = client.pins(|session| repository(session, &dropped.url(), ""));

    client.fetcher = fetcher(client.home.path(), "another").with_cache_limit(1 << 20);
    for number in 1..8 {
        file(&client.session(&[]), &server.put("next", noise(number, 200_000))).unwrap();
        assert!(client.files().iter().map(|file| file.metadata().unwrap().len()).sum::<u64>() <= 1 << 20);
    }
    [&*server, &*kept, &*dropped].iter().for_each(|port| port.set_fault(Fault::Down));
    let session = client.session(&[retained, other].concat());
    repository(&session, &kept.url(), "").and(file(&session, &url)).unwrap();
    fails(repository(&session, &dropped.url(), ""), Unavailable, "cannot talk");
}

#[test]
fn a_session_that_hangs_does_not_block_one_that_reads_the_cache() {
    let (server, repo) = (FileServer::plain(), Repo::new());
    repo.write("a", "one").commit("First");
    let (git, url) = (HttpServer::plain(&repo), server.put("a.yaml", "a"));
    let mut client = Client::allowing(&[&server.url(), &git.url()]);
    let pins = client.pins(|session| repository(session, &git.url(), "").and(file(session, &url)));
    let next = repo.write("a", noise(0, 100_000)).commit("Second");
    server.set_fault(Fault::SilentAfter(0));
    git.set_fault(Fault::SilentAfter(20_000));
    client.policy.timeout = Duration::from_secs(300);

    let (first, second, urls) = (client.session(&[]), client.session(&[]), (url.clone(), git.url()));
    // Both end with the test's process.
    let hanging = [
        thread::spawn(move || file(&first, &urls.0).is_ok()),
        thread::spawn(move || repository(&second, &urls.1, &next).is_ok()),
    ];
    croft_tests::wait_until("both hang", || server.stalls() + git.stalls() == 2);
    let session = client.session(&pins);
    repository(&session, &git.url(), "").and(file(&session, &url)).unwrap();
    assert!(!hanging.iter().any(thread::JoinHandle::is_finished));
}

#[test]
fn on_a_full_disk_old_files_make_room_and_nothing_fails() {
    let Some(disk) = inner_value() else {
        let disk = tempfile::tempdir().unwrap();
        let mount = "mount -t tmpfs -o size=1m small \"$CROFT_TEST_INNER\" && exec \"$@\"";
        let wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"];
        run_alone(
            &wrapper,
            "cache::on_a_full_disk_old_files_make_room_and_nothing_fails",
            disk.path().to_str().unwrap(),
        );
        return;
    };
    let (server, disk) = (FileServer::plain(), Path::new(&disk));
    let (archive, url) = (server.add_chart("db", "1.0.0", &[]), server.url());
    let client = Client { fetcher: fetcher(disk, "test"), ..Client::allowing(&[&url]) };
    for number in 0..3 {
        let url = server.put("a", noise(number, 600_000));
        file(&client.session(&client.pins(|session| file(session, &url))), &url).unwrap();
        assert_eq!(server.take_requests(), ["200 a"]);
    }

    fs::remove_dir_all(disk.join("cache")).unwrap();
    fs::write(disk.join("filler"), vec![1; 2 << 20]).unwrap_err();
    let session = client.session(&[]);
    for version in ["1.0.0", "^1"] {
        assert_eq!(*chart(&session, &url, "db", version).unwrap().archive, archive);
    }
}
