//! `MergedTree`, held against `git merge-tree`.

use std::collections::BTreeMap;
use std::process::Command;

use croft_manifests::{EntryKind, MemoryTree, MergeError, MergedTree, Tree};
use proptest::prelude::*;

use crate::support::output_of;

type Texts = BTreeMap<String, String>;

const PATHS: [&str; 6] = ["a", "b", "d/a", "d/e/b", "f/c", "f"];

fn tree_of(files: &Texts) -> MemoryTree {
    let mut tree = MemoryTree::default();
    files.iter().for_each(|(path, text)| tree.insert(path, text.as_bytes().into()));
    tree
}

fn merged(ancestor: &Texts, base: &Texts, head: &Texts) -> Result<Texts, Vec<String>> {
    let [ancestor, base, head] = [ancestor, base, head].map(tree_of);
    let tree = match MergedTree::new(&ancestor, &base, &head) {
        Err(MergeError::Conflict(paths)) => return Err(paths),
        other => other.unwrap(),
    };
    let (mut files, mut waiting) = (Texts::new(), tree.list(&tree.root()).unwrap());
    while let Some(entry) = waiting.pop() {
        if entry.kind == EntryKind::Folder {
            let inside = tree.list(&entry).unwrap();
            assert!(!inside.is_empty(), "{} is empty", entry.path);
            waiting.extend(inside);
        } else {
            let bytes = tree.read(&entry).unwrap();
            assert_eq!(tree.size(&entry).unwrap(), bytes.len() as u64);
            files.insert(entry.path, String::from_utf8(bytes).unwrap());
        }
    }
    Ok(files)
}

/// Absent for a conflict.
fn merged_by_git(ancestor: &Texts, base: &Texts, head: &Texts) -> Option<Texts> {
    let folder = tempfile::tempdir().unwrap();
    let git = |arguments: &[&str], stdin: &str| {
        let mut git = Command::new(croft_test_tools::program("git"));
        git.current_dir(folder.path()).args(["-c", "merge.directoryRenames=false"]).args(arguments);
        output_of(&mut git, stdin.as_bytes()).map(|output| String::from_utf8(output).unwrap())
    };
    let commit = |(branch, files): (&str, &Texts)| {
        let from = if branch == "ancestor" { "" } else { "from refs/heads/ancestor\n" };
        let files: String =
            files.iter().map(|(path, text)| format!("M 644 inline {path}\ndata {}\n{text}", text.len())).collect();
        format!(
            "commit refs/heads/{branch}\ncommitter a <a> 0 +0000\ndata {}\n{branch}\n{from}deleteall\n{files}\n",
            branch.len()
        )
    };
    git(&["init", "--quiet", "--template="], "").unwrap();
    git(&["fast-import", "--quiet"], &[("ancestor", ancestor), ("base", base), ("topic", head)].map(commit).concat())
        .unwrap();
    let tree = git(&["merge-tree", "--write-tree", "base", "topic"], "").ok()?;
    let mut files = Texts::new();
    for line in git(&["grep", "-e", "", tree.trim()], "").unwrap_or_default().lines() {
        let [_, path, text] = Vec::from_iter(line.splitn(3, ':')).try_into().unwrap();
        *files.entry(path.to_owned()).or_default() += &format!("{text}\n");
    }
    Some(files)
}

/// No two files are alike, so git finds no move but those that leave a file as it was.
fn lines_of(name: &str) -> String {
    (0..9).map(|line| format!("{name} {name} {name} {line}\n")).collect()
}

fn ancestor() -> Texts {
    PATHS[..4].iter().map(|path| (path.to_string(), lines_of(path))).collect()
}

/// Each step edits, removes, moves or adds a file that no earlier one has touched.
fn changed(side: &str, steps: &[(u8, usize, usize)]) -> Texts {
    let (mut files, mut touched) = (ancestor(), Vec::new());
    for &(action, file, other) in steps {
        let (path, place) = (PATHS[file], PATHS[4 + other % 2]);
        let has_room = !files.keys().any(|path| path.starts_with('f'));
        match (action, files.get(path).cloned().filter(|_| !touched.contains(&file))) {
            (0..=2, Some(text)) => {
                drop(files.insert(path.into(), text.replace(&format!(" {other}\n"), &format!(" {side}\n"))))
            }
            (3, Some(_)) => drop(files.remove(path)),
            (4, Some(text)) if has_room => drop((files.remove(path), files.insert(place.into(), text))),
            (5, _) if has_room => drop(files.insert(place.into(), lines_of(&format!("new by {side}")))),
            _ => {}
        }
        touched.push(file);
    }
    files
}

#[test]
fn a_change_follows_a_file_that_the_other_side_has_moved() {
    let (moved, edited) = (changed("x", &[(4, 2, 0)]), changed("y", &[(0, 2, 4)]));
    for (base, head) in [(&moved, &edited), (&edited, &moved)] {
        let files = merged(&ancestor(), base, head).unwrap();
        assert_eq!((files.get("d/a"), &files["f/c"]), (None, &edited["d/a"]));
    }
}

#[test]
fn a_conflict_names_its_files() {
    let (base, head) =
        (changed("x", &[(0, 0, 4), (3, 1, 0), (5, 2, 0)]), changed("y", &[(0, 0, 4), (0, 1, 1), (5, 2, 1)]));
    assert_eq!(merged(&ancestor(), &base, &head).unwrap_err(), ["a", "b", "f"]);
}

#[test]
fn an_edited_folder_has_another_id_for_each_edit() {
    let (ancestor, [one, two]) = (tree_of(&ancestor()), [1, 2].map(|line| tree_of(&changed("x", &[(0, 3, line)]))));
    let id = |head| MergedTree::new(&ancestor, &ancestor, head).unwrap().root().id;
    assert!(id(&one) == id(&one) && id(&one) != id(&two));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
    #[test]
    fn the_result_is_gits(
        ours in prop::collection::vec((0..6u8, 0..4usize, 0..9usize), 1..4),
        theirs in prop::collection::vec((0..6u8, 0..4usize, 0..9usize), 1..4),
    ) {
        let (base, head) = (changed("x", &ours), changed("y", &theirs));
        prop_assert_eq!(merged(&ancestor(), &base, &head).ok(), merged_by_git(&ancestor(), &base, &head));
    }
}
